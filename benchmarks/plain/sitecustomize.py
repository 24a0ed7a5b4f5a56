"""With this folder on PYTHONPATH, a process uses plain code in place of hand-tuned code."""

import os

import numpy as np

from buyagain.numeric import top_k
from buyagain.numeric.kernels import kernel


@kernel
def new_heap(limit):
    """Return the entries' scores and products, a heap of their places, and the heap's length."""
    return np.empty(limit), np.empty(limit, np.int32), np.empty(limit, np.int64), np.zeros(1, "i8")


@kernel
def enter(heap, size, place, score, product):
    scores, products, places, _ = heap
    scores[place], products[place], places[place] = score, product, place


@kernel
def heapify(heap, size):
    scores, products, places, length = heap
    length[0] = size
    for node in range(size // 2 - 1, -1, -1):
        sift_down(scores, products, places, size, node)


@kernel
def pop(heap, size):
    scores, products, places, length = heap
    if not length[0]:
        return -np.inf, 0, 0
    length[0] -= 1
    best, places[0] = places[0], places[length[0]]
    sift_down(scores, products, places, length[0], 0)
    return scores[best], int(products[best]), best


@kernel
def is_ahead(scores, products, one, other):
    tied = scores[one] == scores[other]
    return scores[one] > scores[other] or (tied and products[one] < products[other])


@kernel
def sift_down(scores, products, places, size, node):
    moving = places[node]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size and is_ahead(scores, products, places[child + 1], places[child]):
            child += 1
        if not is_ahead(scores, products, places[child], moving):
            break
        places[node], node = places[child], child
    places[node] = moving


if os.environ["PLAIN"] == "heap":  # before any module imports these names
    top_k.new_tournament, top_k.enter, top_k.play, top_k.take_winner = new_heap, enter, heapify, pop
elif os.environ["PLAIN"] == "trees":
    import plain_forest

    plain_forest.forest.Forest.predict = plain_forest.predict
else:
    from buyagain.service.fast_path import FAST_ROUTES

    FAST_ROUTES.clear()
