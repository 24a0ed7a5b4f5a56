"""Candidates, features, training and the evaluation of trees."""
