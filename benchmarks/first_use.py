"""What the first commands after installing cost, with nothing compiled, beside later ones."""

import os
import sys
import tempfile
from pathlib import Path

import pyarrow.csv

import buyagain
from benchmarks.processes import cost_of
from benchmarks.tables import arguments, publish

SHOPS = {
    "Web shop, 12 customers": {"customers": 12, "web_shop": True},
    "Web shop, 200 customers": {"customers": 200, "web_shop": True},
    "Grocer, 200 customers": {"customers": 200},
}


def main() -> None:
    options, rows = arguments(__doc__, data=False).parse_args(), []
    for name, shape in SHOPS.items():
        with tempfile.TemporaryDirectory() as scratch:
            shop, folder = buyagain.simulate(**shape, seed=21), Path(scratch)
            orders, products, model = (f"{folder}/{n}" for n in ("o.csv", "p.csv", "model"))
            pyarrow.csv.write_csv(shop.orders(), orders)
            pyarrow.csv.write_csv(shop.catalogue(), products)
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/compiled"}
            fit = ["fit", orders, "--products", products, "--replace", "--out", model]
            first, later = (
                [
                    cost_of([sys.executable, "-m", "buyagain", *words], environment).seconds
                    for words in (fit, ["recommend", model], ["due", model])
                ]
                for _ in range(2)
            )
            times = (f"{a:.1f} s, then {b:.1f}" for a, b in zip(first, later, strict=True))
            rows.append([name, f"{len(shop.orders()):,}", *times])
    publish("first-use", ["", "Lines", "`fit`", "`recommend`", "`due`"], rows, options.write)


if __name__ == "__main__":
    main()
