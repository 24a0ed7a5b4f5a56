"""What every contestant's process does. It imports only pandas, which all environments have."""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

K = 10
SINGLE_CALLS = 40


class Fitted(NamedTuple):
    # Customers to a pandas frame with customer and product, K rows a customer at most.
    recommend: Callable
    # One customer's list without a frame, where the library has such a call.
    quickest: Callable | None = None
    note: str = ""


def compete(fit, most_customers=None):
    """Measure `fit(orders, day, *options)`, which returns a `Fitted`.

    The command line gives the orders' file, the day, the file for the results, and any options.
    """
    source, day, target, *options = sys.argv[1:]
    orders = pd.read_parquet(source)
    everyone = orders["customer"].drop_duplicates().sort_values().sample(frac=1, random_state=0)
    asked = everyone.tolist()[:most_customers]

    (recommend, quickest, note), fitting = timed(fit, orders, pd.Timestamp(day), *options)
    recommend(asked[:1])
    lists, answering = timed(recommend, asked)
    some = asked[:SINGLE_CALLS]
    one = statistics.median(timed(recommend, [customer])[1] for customer in some)
    quick = (
        statistics.median(timed(quickest, customer)[1] for customer in some) if quickest else one
    )
    # Unlike ru_maxrss, this does not start from the size of the parent process.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    result = {
        "fit": fitting,
        "all": answering * len(everyone) / len(asked),
        "one": one,
        "quickest": quick,
        "memory": int(peak[1]) * 1024,
        "note": note,
        "asked": asked,
        "lists": lists[["customer", "product"]].astype(int).to_numpy().tolist(),
    }
    Path(target).write_text(json.dumps(result))


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def as_lists(customers, products):
    """Turn K products for each customer into the frame that `recommend` returns."""
    return pd.DataFrame({"customer": pd.Index(customers).repeat(K), "product": products.ravel()})
