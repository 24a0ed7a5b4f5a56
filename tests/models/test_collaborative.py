import pyarrow as pa
import pytest

import buyagain
from buyagain.errors import UsageError


def orders_of(histories):
    lines = [
        {"customer": f"c{number}", "product": product, "date": f"2025-01-{day:02}"}
        for number, history in enumerate(histories)
        for day, product in enumerate(history.split(), 1)
    ]
    return pa.Table.from_pylist(lines)


def scores(model, history, mode):
    table = model.recommend(history=orders_of([history]), mode=mode, at="2025-02-01")
    return dict(zip(table["product"].to_pylist(), table["score"].to_pylist(), strict=True))


def test_itemknn_scores_worked_by_hand():
    # Each column holds two halves, and any two columns share one customer: every cosine is 1/2.
    model = buyagain.fit(orders_of(["tea jam", "jam bun", "bun tea"]), model="itemknn", due=False)
    own = {"tea": 3 / 4 + 1 / 8, "jam": 1 / 4 + 3 / 8}

    assert scores(model, "tea tea tea jam", "again") == pytest.approx(own)
    assert scores(model, "tea tea tea jam", "basket") == pytest.approx(own | {"bun": 1 / 2})


def test_als_finds_the_rarer_taste_behind_the_bestsellers():
    histories = ["tea jam bun"] * 60 + ["nail saw glue"] * 30
    model = buyagain.fit(orders_of(histories), model="als", factors=2, due=False)

    assert next(iter(scores(model, "nail saw", "discover"))) == "glue"


@pytest.mark.parametrize(
    ("model", "setting", "value"),
    [("itemknn", "similarity", "bm25"), ("als", "factors", 0), ("tifuknn", "own_share", "nan")],
)
def test_a_bad_setting_is_named_with_its_value(model, setting, value):
    with pytest.raises(UsageError, match=f"{setting}.*{value}"):
        buyagain.fit(orders_of(["tea jam"]), model=model, **{setting: value})
