"""The best of a list of scores, one after another, ties going to the lower product number.

Entries meet in pairs and winners move up a tree: node n holds the winner of nodes 2n and 2n + 1.
Unlike a heap's, every step is of fixed length, so the processor has no branch to mispredict.
"""

from typing import NamedTuple

import numpy as np

from buyagain.numeric.arrays import FloatArray, IntArray
from buyagain.numeric.kernels import kernel

# A node holds a score as a whole number of the same order, and a product above its entry's place.
KEY, TAG = 0, 1
PLACE = (1 << 32) - 1
MAGNITUDE = (1 << 63) - 1
OUT = int(np.float64(-np.inf).view(np.int64)) ^ MAGNITUDE


class Scored(NamedTuple):
    """Customer c has products[starts[c]:starts[c + 1]], each once. A score of -inf hides one."""

    starts: IntArray  # int64
    products: IntArray  # int32
    scores: FloatArray


@kernel
def new_tournament(limit: int) -> IntArray:
    """Return room for `limit` entries."""
    return np.empty((2 * limit + 2, 2), np.int64)


@kernel
def enter(tree: IntArray, size: int, place: int, score: float, product: int) -> None:
    """Put in one of `size` entries. A score of -inf never wins."""
    bits = int(np.float64(score + 0.0).view(np.int64))  # the sum makes -0 into 0
    tree[np.uintp(size + place), KEY] = _flipped(bits)
    tree[np.uintp(size + place), TAG] = int(product) << 32 | place


@kernel
def play(tree: IntArray, size: int) -> None:
    """Find the first winner, once all entries are in."""
    if not size:
        tree[1, KEY] = OUT
    for node in range(size - 1, 0, -1):
        own, left, right = np.uintp(node), np.uintp(2 * node), np.uintp(2 * node + 1)
        tree[own, KEY], tree[own, TAG] = _match(
            tree[left, KEY], tree[left, TAG], tree[right, KEY], tree[right, TAG]
        )


@kernel
def take_winner(tree: IntArray, size: int) -> tuple[float, int, int]:
    """Return the best remaining score, product and place; after the last, a score of -inf."""
    best, winner = tree[1, KEY], tree[1, TAG]
    if best > OUT:
        node, key, tag = np.uintp(size + (winner & PLACE)), OUT, winner
        tree[node, KEY] = key
        while node > 1:
            rival = node ^ np.uintp(1)
            key, tag = _match(key, tag, tree[rival, KEY], tree[rival, TAG])
            node >>= np.uintp(1)
            tree[node, KEY], tree[node, TAG] = key, tag
    return float(np.int64(_flipped(best)).view(np.float64)), winner >> 32, winner & PLACE


@kernel
def _flipped(bits: int) -> int:
    """As whole numbers, the bits of negative floats run backwards. Turn them round, or back."""
    return bits ^ (bits >> 63 & MAGNITUDE)


@kernel
def _match(key: int, tag: int, rival_key: int, rival_tag: int) -> tuple[int, int]:
    all_ones_if_lost = -int(rival_key + (rival_tag < tag) > key)
    return max(key, rival_key), tag ^ (tag ^ rival_tag) & all_ones_if_lost
