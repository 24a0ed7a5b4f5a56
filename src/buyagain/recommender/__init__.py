"""The public object, and fitting and loading it."""

from buyagain.recommender.core import Recommender, load
from buyagain.recommender.lifecycle.fitting import fit

__all__ = ["Recommender", "fit", "load"]
