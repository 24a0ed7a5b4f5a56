"""Logistic regression, a small network and boosted trees, on rows of features."""
