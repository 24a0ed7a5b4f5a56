"""A row for each product and a row for each customer, both read from the curves."""
