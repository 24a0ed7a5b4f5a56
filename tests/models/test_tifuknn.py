from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from buyagain.ledger.histories import Histories
from buyagain.models.tifuknn import TIFUKNN
from buyagain.ranking.targets import bought
from buyagain.similarity.sparse import best_of
from tests.baskets import dense, histories_of, random_customers


def fitted(sample, products, **settings):
    model = TIFUKNN(**settings)
    model.fit(SimpleNamespace(sample=sample, catalogue=range(products)), "basket")
    return model


def published_vector(baskets, groups):
    rows = [np.isin(range(25), basket) * 0.9**age for age, basket in enumerate(reversed(baskets))]
    # Counted from the newest, the longer groups come first.
    parts = np.array_split(np.array(rows), min(groups, len(rows)))[::-1]
    return sum(p.mean(axis=0) * 0.7 ** (groups - 1 - g) for g, p in enumerate(parts)) / len(parts)


@pytest.mark.parametrize(("groups", "neighbours"), [(1, 1), (3, 5), (7, 300)])
def test_scores_follow_the_published_definition(groups, neighbours):
    known, strangers = random_customers(4, baskets=20), random_customers(5, baskets=20)
    model = fitted(histories_of(known), 25, groups=groups, neighbours=neighbours)
    scores = dense(model.score(histories_of([*strangers, []]), None, 30, "basket"), 25)

    others = np.array([published_vector(baskets, groups) for baskets in known])
    for baskets, found in zip(strangers, scores, strict=False):
        own = published_vector(baskets, groups)
        nearest = np.argsort(np.linalg.norm(others - own, axis=1))[:neighbours]
        np.testing.assert_allclose(found, 0.7 * own + 0.3 * others[nearest].mean(axis=0), 1e-5)
    assert not scores[-1].any()


def test_the_reality_check_figure_is_reproduced(shared_data):
    lines = pd.read_parquet(shared_data / "ta_feng" / "reality_check_baskets.parquet")
    folds = pd.read_parquet(shared_data / "ta_feng" / "reality_check_folds.parquet")
    lines, folds = lines.astype(int), folds.astype({"customer": int})

    def histories(rows):
        ones, blank = np.ones(len(rows)), Histories.blank(lines["customer"].max() + 1)
        return blank.with_lines(rows["customer"], rows["product"], rows["basket"], ones, ones)

    past, last = (histories(lines[lines["is_target"] == target]) for target in (0, 1))
    recalls = {}
    for fold in (0, 1, 2):
        split = folds[folds["fold"] == fold].groupby("split")["customer"].unique()
        model = fitted(past.take(split["train"]), lines["product"].max() + 1)
        asked, wanted = past.take(split["test"]), last.take(split["test"])
        top = best_of(model.score(asked, None, 0, "basket"), 10)
        hits = bought(wanted, top.starts, top.products).reshape(-1, 10).sum(axis=1)
        recalls[fold] = (hits / np.diff(wanted.starts)).mean()
    # As published, the last two of the five folds repeat the first two.
    assert np.mean([recalls[fold % 3] for fold in range(5)]) == pytest.approx(0.1251, abs=0.002)
