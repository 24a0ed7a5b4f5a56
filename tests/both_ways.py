"""Fit and ask every model, running each kernel both compiled and as plain Python. Prints JSON."""

import copy
import json
from collections import Counter
from functools import cache

import numpy as np

import buyagain
from buyagain.models.registry import MODELS
from buyagain.numeric.kernels import Kernel

CALLS_COMPARED = 2  # of each kernel, in each fit and in its answers
calls, called, different = Counter(), set(), set()


def same_bits(one, other):
    if isinstance(one, tuple):
        return all(map(same_bits, one, other))
    if isinstance(one, np.ndarray):
        return one.dtype == other.dtype and np.array_equal(one, other, equal_nan=True)
    return one == other


@cache
def both_ways(kernel):
    """Machine code goes to a twin, so that the kernel itself keeps asking what to call."""
    twin, name = Kernel(kernel.py_func), f"{kernel.__module__}.{kernel.__name__}"

    def call(*args):
        machine_code = twin.compile(tuple(map(twin.typeof_pyval, args)))
        calls[name] += 1
        if calls[name] > CALLS_COMPARED or not kernel.patience:
            return machine_code(*args)
        copies = copy.deepcopy(args)
        with np.errstate(all="ignore"):
            plain, compiled = kernel.plain(*copies), machine_code(*args)
        if not (same_bits(plain, compiled) and same_bits(copies, args)):
            different.add(name)
        return compiled

    return call


if __name__ == "__main__":
    Kernel._compile_for_args = lambda kernel, *_: both_ways(kernel)
    shop = buyagain.simulate(customers=25, products=40, days=90, seed=3)
    for name in MODELS:
        due = name in ("mpg", "boosted")
        model = buyagain.fit(shop.orders(), products=shop.catalogue(), model=name, due=due)
        called |= calls.keys()
        calls.clear()
        for mode in ("again", "basket", "discover"):
            model.recommend(mode=mode)
        if due:
            model.due()
        called |= calls.keys()
        calls.clear()
    print(json.dumps({"called": sorted(called), "different": sorted(different)}))
