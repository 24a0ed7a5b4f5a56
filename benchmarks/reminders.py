"""How long `remind` and `forget` take on a large web shop, and in how much memory."""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.processes import Cost, cost_of
from benchmarks.tables import arguments, publish

REMIND = "remind model --consent-checked-elsewhere --out list.csv --at"
TIMED = {
    "`remind`, the first ever": f"{REMIND} 2026-01-01",
    "`remind`, the next day": f"{REMIND} 2026-01-02",
    "`forget`": "forget model --customer C000001",
}


def run(words: str) -> Cost:
    return cost_of([sys.executable, "-m", "buyagain", *words.split()])


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--customers", type=int, default=200_000)
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run(f"simulate --sparse --customers {options.customers} --days 365 --out orders.parquet")
        run("fit orders.parquet --out model")
        for label, words in TIMED.items():
            seconds, gigabytes = run(words)
            listed = len(Path("list.csv").read_text().splitlines()) - 1
            shown = f"{listed:,}" if words.startswith(REMIND) else ""
            rows.append((label, shown, f"{seconds:.1f}", f"{gigabytes:.2f}"))
    header = [f"{options.customers:,} customers", "Listed", "Seconds", "Peak GB"]
    publish("reminders", header, rows, options.write)


if __name__ == "__main__":
    main()
