"""From a history to an answer: the scorer, customer look-up, and lists and tables."""
