"""One way out. Each kind proposes candidates, one gate decides, and one outbox records and sends.

Nothing here needs a `Recommender`, so the tables and the backtest read the same decisions.
"""
