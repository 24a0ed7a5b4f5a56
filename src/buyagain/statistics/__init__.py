"""Sums over customers, and the statistics that are drawn from them."""
