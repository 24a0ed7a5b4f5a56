"""RecTools' two stages: own, similar and trending products, ordered by LightGBM."""

import pandas as pd
from implicit.nearest_neighbours import CosineRecommender
from lightgbm import LGBMClassifier
from rectools import Columns
from rectools.dataset import Dataset
from rectools.model_selection import TimeRangeSplitter
from rectools.models import ImplicitItemKNNWrapperModel, PopularModel
from rectools.models.ranking import (
    CandidateFeatureCollector,
    CandidateGenerator,
    CandidateRankingModel,
    PerUserNegativeSampler,
    Reranker,
)

from benchmarks.peers.contest import Fitted, K, compete

USER, ITEM = Columns.UserItem


class CountsAndRecency(CandidateFeatureCollector):
    """The tables are made once for a data set, so that a request pays only for looking them up."""

    dataset = None

    def tables(self, dataset):
        if dataset is not self.dataset:
            lines = dataset.get_raw_interactions()
            lines["age"] = (lines[Columns.Datetime].max() - lines[Columns.Datetime]).dt.days
            self.users = lines.groupby(USER).agg(
                visits=("age", "nunique"), lines=("age", "size"), away=("age", "min")
            )
            recent = {f"sold_{days}": lines["age"] < days for days in (1, 7, 28, 10_000)}
            self.items = (
                pd.DataFrame(recent).groupby(lines[ITEM]).sum() / pd.DataFrame(recent).sum()
            )
            pairs = lines.groupby([USER, ITEM])["age"].agg(times="size", last="min", first="max")
            self.items["repeated"] = (pairs["times"] > 1).groupby(ITEM).mean()
            pairs["share"] = pairs["times"].div(self.users["visits"], level=USER)
            self.pairs, self.dataset = pairs.reset_index(ITEM), dataset
        return self

    def _get_user_features(self, users, dataset, fold_info):
        return self.tables(dataset).users.loc[users].reset_index()

    def _get_item_features(self, items, dataset, fold_info):
        return self.tables(dataset).items.loc[items].reset_index()

    def _get_user_item_features(self, useritem, dataset, fold_info):
        return self.tables(dataset).pairs.loc[useritem[USER].unique()].reset_index()


def fit(orders, day):
    names = {"customer": USER, "product": ITEM, "date": Columns.Datetime}
    dataset = Dataset.construct(orders[list(names)].rename(columns=names).assign(weight=1.0))
    sources = [
        # A product's one nearest neighbour is itself, so this source proposes repeats.
        ImplicitItemKNNWrapperModel(CosineRecommender(K=1)),
        ImplicitItemKNNWrapperModel(CosineRecommender(K=50)),
        PopularModel(period=pd.Timedelta(days=7)),
    ]
    model = CandidateRankingModel(
        [CandidateGenerator(source, 50, keep_ranks=True, keep_scores=True) for source in sources],
        TimeRangeSplitter("7D", filter_already_seen=False),
        Reranker(LGBMClassifier(n_estimators=150, learning_rate=0.05, random_state=0, verbose=-1)),
        PerUserNegativeSampler(n_negatives=30, random_state=0),
        CountsAndRecency(),
    ).fit(dataset)
    model.feature_collector.tables(dataset)

    def recommend(customers):
        lists = model.recommend(customers, dataset, k=K, filter_viewed=False)
        return lists.rename(columns={USER: "customer", ITEM: "product"})

    return Fitted(recommend)


compete(fit)
