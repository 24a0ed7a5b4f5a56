"""The tournament against sorting."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from buyagain.numeric.top_k import enter, new_tournament, play, take_winner

scores = st.floats(allow_nan=False) | st.sampled_from([-np.inf, -0.0, 0.0, 5e-324, -5e-324, 1.0])


@given(st.dictionaries(st.integers(0, 2**31 - 1), scores, max_size=20))
def test_winners_come_in_order_of_score_and_then_of_product(entries):
    size, tree = len(entries), new_tournament(20)
    for place, (product, score) in enumerate(entries.items()):
        enter(tree, size, place, score, product)
    play(tree, size)

    listed = [(s, product, place) for place, (product, s) in enumerate(entries.items())]
    expected = sorted((one for one in listed if one[0] > -np.inf), key=lambda e: (-e[0], e[1]))
    assert [take_winner(tree, size) for _ in expected] == expected
    assert take_winner(tree, size)[0] == -np.inf
