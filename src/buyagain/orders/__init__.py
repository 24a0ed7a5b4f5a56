"""Orders: reading them, the ledger of their lines, and customers' histories."""
