"""From a table's rows to order lines."""
