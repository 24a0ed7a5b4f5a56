"""Backtests: how the models would have done on the shop's own latest weeks."""
