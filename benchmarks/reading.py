"""Time reading a large CSV file against DuckDB loading and grouping it."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import Cost, cost_of
from benchmarks.tables import arguments, publish

LINES_PER_CUSTOMER = 115

GROUPING = """create table purchases as
    select customer, product, date, sum(quantity) as quantity, sum(amount) as amount
    from read_csv(?) group by all"""

# Each runs in a process of its own, with the file as its argument. Imports count.
CONTENDERS = {
    "DuckDB: load and group": f"import duckdb; duckdb.execute({GROUPING!r}, [path])",
    "`read_orders`": "import buyagain; buyagain.read_orders(path)",
    "`read_orders`, then net and group": "import buyagain; buyagain.read_orders(path).summary()",
}


def measure(code: str, path: Path) -> Cost:
    return cost_of([sys.executable, "-c", f"import sys; path = sys.argv[1]; {code}", str(path)])


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--lines", type=int, default=10_000_000, help="roughly how many lines")
    parser.add_argument("--runs", type=int, default=3, help="the fastest is reported")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.csv")
        shop = f"--customers {options.lines // LINES_PER_CUSTOMER} --products 43000 --seed 1"
        simulate = [sys.executable, "-m", "buyagain", "simulate", *shop.split(), "--out", path]
        subprocess.run(simulate, check=True)
        with path.open("rb") as file:
            lines = sum(1 for _ in file) - 1
        runs = [[measure(code, path) for code in CONTENDERS.values()] for _ in range(options.runs)]

    rows = []
    for name, own in zip(CONTENDERS, zip(*runs, strict=True), strict=True):
        seconds, memory = min(run.seconds for run in own), max(run.gigabytes for run in own)
        baseline = min(run[0].seconds for run in runs)
        rows.append([name, f"{seconds:.1f}", f"{seconds / baseline:.2f}×", f"{memory:.2f}"])
    header = [f"{lines:,} lines", "Seconds", "Against DuckDB", "Peak memory (GB)"]
    publish("reading", header, rows, options.write)


if __name__ == "__main__":
    main()
