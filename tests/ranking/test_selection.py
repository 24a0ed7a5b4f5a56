"""Rules, ties and filling, through the public object."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from buyagain import Rules
from buyagain.errors import UsageError
from buyagain.numeric.top_k import Scored
from buyagain.ranking.selection import Selector
from tests.shops import fitted, histories_of, listed

# Ann bought a five times, b four times, and so on. Only Bob bought f and g.
SHOP = {("ann", product): range(times) for times, product in enumerate("edcba", 1)}
SHOP |= {("bob", "f"): [3, 4], ("bob", "g"): [4]}
CATALOGUE = pa.table(
    {
        "product": list("abcdefg"),
        "category": ["Tea", "Tea", "Tea", "Soap", None, "Soap", "Tea"],
        "available": [True, True, False, None, True, True, True],
    }
)


@pytest.fixture(scope="module")
def model():
    return fitted(SHOP, products=CATALOGUE)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (Rules(), "abd"),
        (Rules(available=["c"]), "abc"),
        (Rules(unavailable=["a", "never heard of"]), "bde"),
        (Rules(exclude="b"), "ade"),
        (Rules(categories=["tea"]), "ab"),
        (Rules(exclude_categories=["Tea"]), "de"),
        (Rules(per_category=1), "ade"),
        (Rules(hidden={"ann": ["a"], "bob": ["b"]}), "bde"),
    ],
)
def test_rules_apply_before_the_cut(model, rules, expected):
    assert "".join(listed(model, "ann", k=3, rules=rules)) == expected


def test_short_lists_are_filled_with_what_sells_within_the_rules(model):
    assert "".join(listed(model, "bob", mode="basket", k=4)) == "fgab"
    assert "".join(listed(model, "ann", mode="discover", k=4)) == "fg"
    assert "".join(listed(model, "bob", mode="basket", rules=Rules(per_category=1))) == "fge"


def test_a_cap_below_one_is_refused():
    with pytest.raises(UsageError, match="1 or more"):
        Rules(per_category=0)


@given(
    st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 2.5]), min_size=7, max_size=7), st.integers(1, 9)
)
def test_selection_is_a_sort_with_ties_by_product(model, scores, k):
    products = np.arange(7, dtype=np.int32)[::-1].copy()
    selector = Selector(model.statistics, "again", Rules(available=["c"]))
    scored = Scored(np.array([0, 7]), products, np.array(scores))

    ranking = selector.select(scored, histories_of({p: [0] for p in range(7)}), 5, k)
    ordered = sorted((-s, p) for s, p in zip(scores, products, strict=True) if s > -np.inf)
    assert ranking.products.tolist() == [product for _, product in ordered[:k]]
