"""Fit and answer on a Spark cluster, with the code that runs locally.

Executors read pieces of the orders (pieces.py), shuffle them into shards of whole customers
(orders.py), write those into a model folder and add up their sums (fitting.py), and answer for
them (answers.py). The driver holds the catalogue, the sums and a bounded sample of customers.
"""

from importlib.util import find_spec

from buyagain.errors import MissingExtraError

if find_spec("pyspark") is None:
    raise MissingExtraError("The Spark engine", "spark")

from buyagain.spark.answers import SparkRecommender, load
from buyagain.spark.fitting import fit

__all__ = ["SparkRecommender", "fit", "load"]
