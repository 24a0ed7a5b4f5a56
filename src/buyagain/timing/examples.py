"""Training examples: for a pair on a past morning, did its next purchase fall in a span?

Every customer counts, whether or not they came back. A pair gives an example for each span that
it reached without a purchase and that ended before the fit's day, so a wait still open is never
taken for a refusal.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from buyagain.arrays import BoolArray, FloatArray, IntArray, owners_of
from buyagain.days import WEEK
from buyagain.ledger.histories import Histories
from buyagain.timing.signals import Signals

NEVER = np.iinfo(np.int32).max
# A day with under this share of its usual orders was a closure, or a hole in the export.
SHUT_BELOW = 0.4
MIN_USUAL_ORDERS = 10
WEEKS_AROUND = 4


class Chosen(NamedTuple):
    spans: IntArray
    pairs: IntArray
    bought: BoolArray
    # Log odds from the rhythm, moved by as much as sampling and closures moved the true ones.
    offsets: FloatArray


def days_to_next(past: Histories, later: Histories, day: int) -> IntArray:
    """Return each past pair's days from `day` to its next purchase in `later`, or NEVER."""
    future = later.since(day).pairs
    wanted, known = (
        owners_of(pairs.starts).astype(np.int64) << 32 | pairs.products
        for pairs in (past.pairs, future)
    )
    place = np.searchsorted(known, wanted)
    found = np.append(known, -1)[place] == wanted
    return np.where(found, np.append(future.first - day, 0)[place], NEVER)


def openness(histories: Histories, day: int, days: int) -> FloatArray:
    """Return, for each of the `days` before `day`, 1 or else the share of its usual orders."""
    weeks = days // WEEK + 1 + WEEKS_AROUND
    ago = day - 1 - histories.baskets.days
    orders = np.bincount(ago[ago < weeks * WEEK], minlength=weeks * WEEK).reshape(weeks, WEEK)
    around = np.pad(orders, [(WEEKS_AROUND, WEEKS_AROUND), (0, 0)], "reflect")
    usual = np.median(sliding_window_view(around, 2 * WEEKS_AROUND + 1, axis=0), axis=-1)
    shut = (usual >= MIN_USUAL_ORDERS) & (orders < SHUT_BELOW * usual)
    return np.where(shut, (orders + 0.1) / np.maximum(usual, 1), 1.0).ravel()[days - 1 :: -1]


def choose(signals: Signals, waited: IntArray, opened: FloatArray, most: int) -> Chosen:
    """Draw about `most` examples. `opened` is the openness of each day seen since the morning."""
    edges = signals.edges[signals.edges <= len(opened)]
    odds, reached = signals.odds[: len(edges) - 1], waited >= edges[:-1, None]
    bought = reached & (waited < edges[1:, None])
    refused = reached & ~bought
    count = int(np.count_nonzero(bought))
    purchases = min(1.0, most / 3 / max(count, 1))
    room = most - purchases * count
    # Most refusals teach little, so they are kept by how much they go against the rhythm.
    surprise = np.sqrt(1 / (1 + np.exp(-odds)) + 0.002)
    refusals = np.minimum(surprise * np.float32(room / max(surprise[refused].sum(), 1e-9)), 1)
    if np.count_nonzero(refused) <= room:
        refusals[:] = 1
    draws = np.random.default_rng(len(opened)).random(odds.shape, np.float32)
    spans, pairs = np.nonzero(bought & (draws < purchases) | refused & (draws < refusals))
    open_share = np.add.reduceat(opened[: edges[-1]], edges[:-1]) / np.diff(edges)
    offsets = odds[spans, pairs] + np.log(open_share[spans] * purchases / refusals[spans, pairs])
    return Chosen(spans, pairs, bought[spans, pairs], offsets)
