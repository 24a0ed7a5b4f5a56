"""Sorting by counting, against Python's own stable sort."""

import numpy as np
import pytest

from buyagain.numeric.arrays import FEW_ROWS, order_by


@pytest.mark.parametrize("rows", [0, 1, FEW_ROWS, FEW_ROWS + 1, 5 * FEW_ROWS])
def test_rows_are_sorted_by_each_key_in_turn_and_ties_keep_their_order(rows):
    random = np.random.default_rng(rows)
    keys = [
        random.integers(0, 30, rows, np.int32),
        random.random(rows) < 0.5,
        np.full(rows, 7),
        random.integers(-3, 4, rows) * 1000,
    ]

    expected = sorted(range(rows), key=lambda row: [key[row] for key in keys])
    assert order_by(*keys).tolist() == expected
