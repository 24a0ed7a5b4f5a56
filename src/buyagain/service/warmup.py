"""Load a model and use it once, so that no request pays for compiling or for a first look-up."""

import numpy as np
import pyarrow as pa

from buyagain.models.registry import SIMPLE
from buyagain.numeric.kernels import Kernel
from buyagain.ranking.rules import NO_RULES
from buyagain.recommender import Recommender, load
from buyagain.recommender.answering.due import DueSettings
from buyagain.recommender.answering.lookup import NO_FACTS
from buyagain.service.settings import ServiceSettings


def load_warm(settings: ServiceSettings) -> Recommender:
    Kernel.patience = 0
    recommender = load(settings.model, settings.database, verify=True)
    day, ledger = recommender.day, recommender.ledger
    products = recommender.catalogue.ids[:2].to_pylist()
    history = recommender.history_from(
        products * 2, np.repeat([day - 9, day - 2], len(products)).tolist()
    )
    for mode in recommender.models:
        recommender.answer(history, day, mode)
    if "basket" in recommender.models:
        recommender.answer(history, day, "discover")
    # Any of these can become an experiment's arm at any moment.
    for name in SIMPLE:
        recommender.answer(history, day, model=name)
    recommender.partners(products[:1], 1, NO_RULES)
    if recommender.timing is not None:
        recommender.due_for(pa.array([""]), history, day, DueSettings(), NO_RULES)
    lookup = recommender.lookup_in(None)
    for index in range(len(ledger)):
        for customer in ledger.lookup(index).customers[:1].to_pylist():
            lookup.history(customer, NO_FACTS)
    return recommender
