"""Report events to a live database, as the service does."""

from functools import cache

from buyagain.recommender import recording
from buyagain.recommender.answering.lookup import CustomerLookup
from tests.shops import fitted


@cache
def _unrelated_model():
    return fitted({("someone else", "something else"): [-9000, -8990]})


def record(state, events, model=None, today=None):
    """Without a model, no ledger has heard of these orders."""
    lookup = CustomerLookup((model or _unrelated_model()).contents, state)
    return recording.record(lookup, events, today)
