"""Candidates, training targets, selection, rules and metrics."""
