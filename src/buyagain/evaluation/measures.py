"""What a backtest records about each tested customer."""

import numpy as np

from buyagain.ledger.histories import Histories
from buyagain.models.base import Model
from buyagain.models.two_stage import TwoStage
from buyagain.numeric.arrays import FloatArray, owners_of
from buyagain.ranking.candidates import blend
from buyagain.ranking.metrics import DEPTH, Hits
from buyagain.ranking.selection import Ranking, Selector
from buyagain.ranking.targets import Split, bought
from buyagain.statistics.products import ProductStatistics

RANKS = (1, 2, 3, 4, 5, 10)
# A listed product comes too early before this share of its usual interval has passed.
TOO_EARLY_SHARE = 0.25
TOO_EARLY_RANK = 3


def measure(model: Model, selector: Selector, split: Split) -> dict[str, FloatArray]:
    """Return each metric for each customer, NaN where it does not apply to them."""
    ranking = model.rank(selector, split.past, split.day, DEPTH[selector.mode])
    found = measure_lists(ranking, selector, split)
    if selector.mode == "basket" and isinstance(model, TwoStage) and model.trained:
        found |= source_recall(model, selector.statistics, split)
    return found


def measure_lists(ranking: Ranking, selector: Selector, split: Split) -> dict[str, FloatArray]:
    statistics, mode, past, day = selector.statistics, selector.mode, split.past, split.day
    hits = Hits.of(ranking, split.future, DEPTH[mode])
    found = {
        f"{metric.__name__}@{k}": metric(k)
        for metric in (hits.precision, hits.recall, hits.ndcg)
        for k in RANKS
    }
    found["listed"] = np.diff(ranking.starts).astype(float)
    found["too_early"] = too_early(ranking, past, statistics, day)
    if mode == "basket":
        found |= {"mnap@30": hits.mnap(), "recall@30": hits.recall(30), "ndcg@30": hits.ndcg(30)}
        repeats = split.repeats()
        for part, rows in (("repeat", repeats), ("new", ~repeats)):
            apart = Hits.of(ranking, split.future.where(rows), DEPTH[mode])
            with np.errstate(invalid="ignore"):
                own = {
                    "recall@10": apart.recall(10),
                    "ndcg@10": apart.ndcg(10),
                    "mnap@30": apart.mnap(),
                }
            found |= {f"{part}_{k}": np.where(apart.wanted, v, np.nan) for k, v in own.items()}
    return {name: values.astype(np.float32) for name, values in found.items()}


def too_early(
    ranking: Ranking, past: Histories, statistics: ProductStatistics, day: int
) -> FloatArray:
    """The share of each list's top products that were bought only just now.

    The usual interval is the customer's own, or the product's if they bought it once.
    """
    owners, pairs = owners_of(ranking.starts), past.pairs
    top = np.arange(len(owners)) - ranking.starts[owners] < TOO_EARLY_RANK
    known = top & (ranking.pairs >= 0)
    listed = ranking.pairs[known]
    last, usual = pairs.last[listed], statistics.usual_intervals(pairs)[listed]
    early = np.bincount(owners[known], day - last < TOO_EARLY_SHARE * usual, len(past))
    with np.errstate(invalid="ignore"):
        return early / np.bincount(owners[top], minlength=len(past))


def source_recall(
    model: TwoStage, statistics: ProductStatistics, split: Split
) -> dict[str, FloatArray]:
    """The share of each basket that each source of candidates proposed, and all together."""
    past, future = split.past, split.future
    sources = dict(model.sources(past, statistics))
    sources["all"] = blend(past, list(sources.values()), len(statistics))
    found: dict[str, FloatArray] = {}
    for name, source in sources.items():
        hits = bought(future, source.starts, source.products)
        proposed = np.bincount(owners_of(source.starts), hits, len(past))
        found[f"source_recall:{name}"] = (proposed / np.diff(future.pairs.starts)).astype("f4")
    return found
