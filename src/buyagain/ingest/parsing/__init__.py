"""Cells as people write them: text, dates, numbers, statuses and baskets."""
