"""Run as a program: find the kernels of a fit by fitting a toy shop, and compile them backwards."""

import numpy as np
import pyarrow as pa

from buyagain.kernels import Kernel
from buyagain.recommender.fitting import fit


def compile_kernels() -> None:
    customers, products, days = np.random.default_rng(0).integers(0, [4, 6, 30], (60, 3)).T
    orders = {"customer": customers, "product": products, "date": days.astype("datetime64[D]")}
    catalogue = pa.table({"product": range(6), "category": list("aabbcc")})
    fit(pa.table(orders), products=catalogue, model="boosted", trees=0).recommend()
    for kernel, types in reversed(Kernel.interpreted):
        kernel.compile(types)


if __name__ == "__main__":
    compile_kernels()
