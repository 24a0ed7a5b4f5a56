"""Who bought: ids, addresses and phones, and lists of customers."""
