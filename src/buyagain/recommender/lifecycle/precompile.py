"""Run as a program: find the kernels of a fit by fitting a toy shop, and compile them backwards."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa

from buyagain.numeric.kernels import Kernel
from buyagain.recommender.lifecycle.fitting import fit


def compile_kernels(model: str) -> None:
    customers, products, days = np.random.default_rng(0).integers(0, [4, 6, 30], (60, 3)).T
    orders = {"customer": customers, "product": products, "date": days.astype("datetime64[D]")}
    catalogue = pa.table({"product": range(6), "category": list("aabbcc")})
    settings: dict[str, Any] = {"trees": 0} if model == "boosted" else {}
    fit(pa.table(orders), products=catalogue, model=model, **settings)
    for kernel, types in reversed(Kernel.interpreted):
        kernel.compile(types)


if __name__ == "__main__":
    compile_kernels(sys.argv[1])
