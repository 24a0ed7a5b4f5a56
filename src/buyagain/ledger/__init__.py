"""The records of orders, their merge, the shards that hold them, and customers' histories."""
