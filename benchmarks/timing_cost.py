"""Processor time of the default fit, and of `due` for everyone, beside another checkout's."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.datasets import SETS, WEB_SHOPS
from benchmarks.tables import arguments, publish

# A small fit comes first, so that imports and loading machine code are not counted.
PROGRAM = """
import sys, time, pathlib, buyagain
folder = pathlib.Path(sys.argv[1])
products = folder / "products.parquet"
buyagain.fit(buyagain.simulate(300).orders()).due()
started = time.process_time()
model = buyagain.fit(folder / "orders.parquet", products=products if products.exists() else None)
fitted = time.process_time()
model.due(frame="arrow")
print(fitted - started, time.process_time() - fitted)
"""


def seconds(folder, source=None):
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, folder], env=environment)
    return [float(word) for word in printed.split()]


def main():
    parser, rows, folders = arguments(__doc__), [], SETS | WEB_SHOPS
    parser.add_argument("release", type=Path, help="the src folder of release 1.0")
    parser.add_argument("--only", choices=folders.values(), action="append")
    asked = parser.parse_args()
    for name, folder in folders.items():
        if not asked.only or folder in asked.only:
            new, old = (seconds(asked.data / folder, source) for source in (None, asked.release))
            pairs = zip(new, old, strict=True)
            rows.append([name, *(f"{now:.2f} / {then:.2f}" for now, then in pairs)])
    header = ["CPU seconds, now / 1.0", "default fit", "`due` for everyone"]
    publish("timing_cost", header, rows, asked.write)


if __name__ == "__main__":
    main()
