"""How long `remind` and `forget` take on a large web shop, and in how much memory."""

import tempfile
from pathlib import Path

from benchmarks.reading import measure
from benchmarks.tables import arguments, publish

DAY = "2026-01-01"


def command(words: str) -> str:
    """Return code that runs a command in the folder `path`."""
    return (
        f"import os; os.chdir(path); sys.argv[1:] = {words.split()}; "
        "from buyagain.cli.app import main; main()"
    )


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--customers", type=int, default=500_000)
    options = parser.parse_args()
    remind = f"remind model --consent-checked-elsewhere --out list.csv --at {DAY}"
    timed = {
        "`remind`, the first ever": remind,
        "`remind`, the next day": remind.replace(DAY, "2026-01-02"),
        "`forget`": "forget model --customer C000001",
    }
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shop = f"--sparse --customers {options.customers} --products 500 --days 365"
        measure(command(f"simulate {shop} --out orders.parquet"), folder)
        measure(command("fit orders.parquet --out model"), folder)
        for label, words in timed.items():
            seconds, gigabytes = measure(command(words), folder)
            listed = f"{(folder / 'list.csv').read_text().count(chr(10)) - 1:,}"
            rows.append((label, listed * ("remind" in label), f"{seconds:.1f}", f"{gigabytes:.2f}"))
    header = [f"{options.customers:,} customers", "Listed", "Seconds", "Peak GB"]
    publish("reminders", header, rows, options.write)


if __name__ == "__main__":
    main()
