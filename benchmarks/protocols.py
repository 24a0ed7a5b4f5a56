"""Mode `basket` on Ta-Feng under two published protocols: TAIW and the Reality Check.

Neither has a global cutoff, so they serve only for comparison with the papers.
"""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import buyagain
from benchmarks.tables import arguments, publish
from buyagain.learners.examples import Examples
from buyagain.ledger.histories import Histories
from buyagain.models.base import Model
from buyagain.models.registry import create
from buyagain.numeric.arrays import owners_of
from buyagain.ranking.metrics import Hits
from buyagain.ranking.selection import Selector
from buyagain.ranking.targets import Split
from buyagain.recommender.lifecycle.builder import LedgerBuilder
from buyagain.settings import Settings
from buyagain.statistics.products import ProductStatistics
from buyagain.statistics.sums import add_sums, empty_sums
from buyagain.statistics.training_data import TrainingData

K = 10
# Training customers are answered in this many groups, each from the others' last baskets.
GROUPS = 5


def shop_of(orders: pd.DataFrame, products: Path | None = None) -> TrainingData:
    return LedgerBuilder.of(buyagain.read_orders(orders), products).training_data(Settings())


def held_out(histories: Histories) -> tuple[Histories, Histories]:
    """Split each customer's last basket from the rest."""
    baskets = histories.baskets
    last = baskets.of_row == baskets.starts[owners_of(histories.starts) + 1] - 1
    return histories.where(~last), histories.where(last)


def answered(model: Model, statistics: ProductStatistics, asked: Split) -> Hits:
    ranking = model.rank(Selector(statistics, "basket"), asked.past, asked.day, K)
    return Hits.of(ranking, asked.future, K)


def figures(parts: Iterable[Hits]) -> np.ndarray:
    """Recall, and NDCG as these papers have it: with its ideal over the whole basket."""
    hits, wanted = map(np.concatenate, zip(*parts, strict=True))
    gains = 1 / np.log2(np.arange(max(wanted.max(), K)) + 2)
    ndcg = hits @ gains[:K] / np.cumsum(gains)[wanted - 1]
    return np.array([(hits.sum(axis=1) / wanted).mean(), ndcg.mean()])


def without_last(orders: pd.DataFrame, by: str) -> pd.DataFrame:
    return orders[orders[by] < orders.groupby("customer")[by].transform("max")]


def taiw(
    data: Path, names: list[str], validation: bool, **options: object
) -> dict[str, np.ndarray]:
    """Last baskets enter no statistic and no training row. Each is asked for on its own day."""
    orders = pd.read_parquet(data / "ta_feng" / "taiw_orders.parquet")
    orders["date"] = pd.to_datetime(orders["date"])
    orders = without_last(orders, "date") if validation else orders
    products = data / "ta_feng" / "products.parquet"
    whole, known = shop_of(orders, products), shop_of(without_last(orders, "date"), products)
    assert whole.catalogue.ids == known.catalogue.ids
    past, future = held_out(whole.sample)
    days = future.days[future.starts[:-1]]
    models = {name: create(name, options) for name in names}
    for model in models.values():
        model.fit(known, "basket")
    found: dict[str, list[Hits]] = {name: [] for name in names}
    for day in np.unique(days).tolist():
        asked = Split(day, past, future).take(np.flatnonzero(days == day))
        statistics = known.statistics(min(day, known.day))
        for name, model in models.items():
            found[name].append(answered(model, statistics, asked))
    return {name: figures(parts) for name, parts in found.items()}


def reality_check(data: Path, validation: bool, **options: object) -> dict[str, np.ndarray]:
    baskets = pd.read_parquet(data / "ta_feng" / "reality_check_baskets.parquet")
    splits = pd.read_parquet(data / "ta_feng" / "reality_check_folds.parquet")
    baskets = without_last(baskets, "basket") if validation else baskets
    baskets["position"] = baskets.groupby("customer")["basket"].rank("dense", ascending=False)
    found, seen = [], {}
    for _, split in splits.groupby("fold"):
        train, test = (frozenset(split["customer"][split["split"] == s]) for s in ("train", "test"))
        if (train, test) not in seen:  # two of the published folds repeat two others
            own = [baskets[baskets["customer"].isin(ids)] for ids in (train, test)]
            seen[train, test] = counted(*own) | learned(*own, options)
        found.append(seen[train, test])
        if validation:
            break
    return {name: np.mean([fold[name] for fold in found], axis=0) for name in found[0]}


def counted(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, np.ndarray]:
    """The paper's three counting baselines. Own counts tie by first occurrence."""
    past = test[test["position"] > 1]
    popular = pd.concat([train[train["position"] > 1], past])["product"].value_counts().index[:K]
    own = past.groupby("customer")["product"].agg(
        lambda s: [p for p, _ in Counter(s).most_common(K)]
    )
    truth = test[test["position"] == 1].groupby("customer")["product"].agg(set)[own.index]
    lists = {
        "popular": [list(popular)] * len(own),
        "own counts": [[*products, *[None] * K] for products in own],
        "own, then popular": [list(dict.fromkeys([*products, *popular])) for products in own],
    }
    wanted = np.array([len(basket) for basket in truth])
    return {
        name: figures(
            [
                Hits(
                    np.array(
                        [[p in t for p in row[:K]] for row, t in zip(rows, truth, strict=True)]
                    ),
                    wanted,
                )
            ]
        )
        for name, rows in lists.items()
    }


def learned(
    train: pd.DataFrame, test: pd.DataFrame, options: dict[str, object]
) -> dict[str, np.ndarray]:
    """A basket's position stands for its day, with each customer's newest known one on day 0."""
    both = pd.concat([train, test])
    both["date"] = pd.Timestamp(2001, 1, 1) - pd.to_timedelta(both["position"], "D")
    whole = shop_of(both[["customer", "product", "date"]])
    shard_ids = [(s.histories.keys, s.customers.to_pylist()) for s in whole.ledger.shards()]
    tested = set(test["customer"])
    test_keys = [
        key for keys, ids in shard_ids for key, one in zip(keys, ids, strict=True) if one in tested
    ]
    everyone, day = whole.sample, whole.day
    past, future = held_out(everyone)
    past = past.with_lines(
        owners_of(past.starts), past.products, past.days + 1, past.quantities, past.amounts
    )
    usable = np.diff(past.starts) > 0
    groups = np.where(np.isin(everyone.keys, test_keys), GROUPS, everyone.keys % GROUPS)

    def seen_by(group: int) -> tuple[Histories, ProductStatistics, Split]:
        """Everything but the last baskets of the test customers and of one group."""
        hidden = (groups == group) | (groups == GROUPS)
        known = Histories.joined(
            [everyone.take(np.flatnonzero(~hidden)), past.take(np.flatnonzero(hidden))]
        )
        sums = empty_sums(len(whole.catalogue))
        add_sums(sums, known, day)
        asked = Split(day, past, future).take(np.flatnonzero((groups == group) & usable))
        return known, ProductStatistics(day, sums, whole.catalogue), asked

    boosted, examples = create("boosted", options), []
    for group in range(GROUPS + 1):
        known, statistics, asked = seen_by(group)
        boosted.fit_item_models(known, statistics, "basket")
        if group < GROUPS:
            examples += boosted.examples_on([asked], statistics, "basket")
    boosted.learn(Examples.joined(examples), "basket")
    found = {"boosted": figures([answered(boosted, statistics, asked)])}
    if not options:
        # As published, its neighbours are training customers without their last baskets.
        tifuknn, neighbours = create("tifuknn"), TrainingData(whole.ledger, whole.catalogue, day)
        neighbours.sample = past.take(np.flatnonzero((groups < GROUPS) & usable))
        tifuknn.fit(neighbours, "basket")
        found["tifuknn"] = figures([answered(tifuknn, statistics, asked)])
    return found


PUBLISHED = {
    "taiw": {"frequency": "0.1308", "tifuknn": "0.1360", "best published (TAIWI)": "0.1642"},
    "reality-check": {
        "popular": "0.0831",
        "own counts": "0.1069",
        "own, then popular": "0.1211",
        "tifuknn": "0.1251",
        "best published (DNNTSP)": "0.1526",
    },
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--validation", action="store_true", help="use second-last baskets")
    asked = parser.parse_args()
    names = ["frequency", "popular", "tifuknn", "logistic", "boosted"]
    for protocol, found in {
        "taiw": taiw(asked.data, names, asked.validation),
        "reality-check": reality_check(asked.data, asked.validation),
    }.items():
        published = PUBLISHED[protocol]
        rows = [
            [
                name,
                *([f"{x:.4f}" for x in found[name]] if name in found else ["", ""]),
                published.get(name, ""),
            ]
            for name in {**published, **found}
        ]
        publish(protocol, ["", "Recall@10", "NDCG@10", "published Recall@10"], rows, asked.write)


if __name__ == "__main__":
    main()
