"""Which products are off sale, and which products took their place."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import Histories
from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray, starts_of
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import GRID, SALES, SALES_DAYS

# The catalogue's columns that keep what is found here from one update to the next.
UNLISTED, STOPPED_AFTER = "_unlisted", "_stopped_after_days"
# Sales have plainly stopped after so many days, so many of the mean pause between a product's
# latest selling days, and so many of the longest.
MIN_PAUSE_DAYS, MEAN_PAUSES, LONGEST_PAUSES = 14, 10, 2
MIN_SELLING_DAYS, LATEST_SELLING_DAYS = 10, 40
# A catalogue is the whole shop's if it lists these shares of the products sold in the last
# quarter and week. For a shop system's own export, the first will do.
QUARTER_DAYS, QUARTER_LISTED, WEEK_DAYS, WEEK_LISTED = 90, 0.5, 7, 0.9
# A successor's first sale is at most this far from the last of the product that it replaces.
SUCCESSION_DAYS = 45


class OffSale(NamedTuple):
    unavailable: BoolArray  # by the catalogue's word
    unlisted: BoolArray
    stopped: BoolArray


def off_sale(statistics: ProductStatistics) -> OffSale:
    catalogue, silent = statistics.catalogue, silent_days(statistics)
    limits = catalogue.floats(STOPPED_AFTER)
    watched = silent[~np.isnan(limits)]
    # What most products share is a closure or a hole in the export.
    shared = np.quantile(watched, 0.25) if len(watched) else 0.0
    return OffSale(~catalogue.available, catalogue.floats(UNLISTED) == 1, silent - shared > limits)


def on_sale(statistics: ProductStatistics) -> BoolArray:
    return np.asarray(~np.any(off_sale(statistics), axis=0))


def silent_days(statistics: ProductStatistics) -> FloatArray:
    """Return a lower bound on the days since each product's last sale, from its decayed sales."""
    bounds = [
        -days * np.log(np.maximum(statistics.column(SALES + scale), GRID))
        for scale, days in enumerate(SALES_DAYS)
    ]
    return np.asarray(np.maximum(np.max(bounds, axis=0), 0))


def with_pauses(statistics: ProductStatistics, sample: Histories) -> ProductStatistics:
    """Note after how long a pause each product's sales have plainly stopped."""
    starts, days = _selling_days(sample, len(statistics))
    watched = np.flatnonzero(np.diff(starts) >= MIN_SELLING_DAYS)
    latest = starts[watched + 1, None] - np.arange(LATEST_SELLING_DAYS, 0, -1)
    pauses = np.diff(days[np.maximum(latest, starts[watched, None])], axis=1)
    mean = pauses.sum(axis=1) / np.count_nonzero(pauses, axis=1)
    limits = np.full(len(statistics), np.nan)
    limits[watched] = np.maximum(MEAN_PAUSES * mean, LONGEST_PAUSES * pauses.max(axis=1))
    limits = np.maximum(limits, MIN_PAUSE_DAYS)
    return _with_column(statistics, STOPPED_AFTER, pa.array(limits, from_pandas=True))


def with_listing(statistics: ProductStatistics) -> ProductStatistics:
    """Note what the catalogue that was just given lacks, if it is the whole shop's."""
    listing, silent = statistics.catalogue.listing, silent_days(statistics)
    if listing is None:
        return statistics

    def lists(days: int, share: float) -> bool:
        return bool(listing.products[silent < days].sum() >= share * (silent < days).sum())

    is_whole = lists(QUARTER_DAYS, QUARTER_LISTED) and (
        listing.is_export or lists(WEEK_DAYS, WEEK_LISTED)
    )
    unlisted = ~listing.products & (is_whole | off_sale(statistics).unlisted)
    return _with_column(statistics, UNLISTED, pa.array(unlisted))


def namesakes(statistics: ProductStatistics) -> dict[int, list[int]]:
    """Return, for products off sale, those on sale under the same name."""
    is_on_sale, by_name = statistics.derived(on_sale), defaultdict(list)
    if is_on_sale.all():
        return {}
    for number, name in enumerate(statistics.catalogue.values("name")):
        if name:
            by_name[" ".join(name.casefold().split())].append(number)
    return {
        old: current
        for alike in by_name.values()
        if (current := [number for number in alike if is_on_sale[number]])
        for old in alike
        if not is_on_sale[old]
    }


def successors(candidates: dict[int, list[int]], sample: Histories, size: int) -> dict[int, int]:
    """Keep the products of which just one candidate began to sell as they stopped."""
    starts, days = _selling_days(sample, size)
    has_sold, found = np.diff(starts) > 0, {}
    for old, current in candidates.items():
        if has_sold[old]:
            first, last, sold = days[starts[old]], days[starts[old + 1] - 1], np.array(current)
            sold = sold[has_sold[sold]]
            begun = days[starts[sold]]
            followers = sold[(begun > (first + last) / 2) & (abs(begun - last) <= SUCCESSION_DAYS)]
            if len(followers) == 1:
                found[old] = int(followers[0])
    return found


def _selling_days(histories: Histories, size: int) -> tuple[IntArray, IntArray]:
    """Product p sold on days[starts[p]:starts[p + 1]], counted from the histories' first."""
    days = histories.days - (histories.days.min() if len(histories.days) else 0)
    keys = np.sort(histories.products.astype(np.int64) << 32 | days)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return starts_of(np.bincount(keys >> 32, minlength=size)), keys & 0xFFFFFFFF


def _with_column(statistics: ProductStatistics, name: str, values: pa.Array) -> ProductStatistics:
    old = statistics.catalogue
    table = old.table.select([own for own in old.table.column_names if own != name])
    return replace(statistics, catalogue=Catalogue(table.append_column(name, values), old.listing))
