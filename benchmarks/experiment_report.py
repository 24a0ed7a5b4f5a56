"""How long `buyagain experiment report` takes over ten million events."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

import buyagain
from benchmarks.tables import arguments, publish
from buyagain import experiments
from buyagain.state import open_state

CUSTOMERS = 200_000
EVENTS = 10_000_000

# Each customer has ten page views, each with four cards seen; in one view in ten, one is clicked.
FILL = """
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :events)
INSERT INTO widget_events (experiment, customer, view, kind, product, day)
SELECT 'test', 'C' || substr(CAST(1000001 + n / 50 AS TEXT), 2), 1000000000000000 + n / 5,
    CASE WHEN n % 5 = 0 THEN 0 WHEN n % 5 = 4 AND n % 97 < 10 THEN 2 ELSE 1 END,
    CASE WHEN n % 5 = 0 THEN '' ELSE 'P0000' || (n % 5) END, :day + n % 50 / 5
FROM numbers
"""


def main():
    parser = arguments(__doc__, data=False)
    parser.add_argument("--database", help="an empty PostgreSQL database to use instead of SQLite")
    options = parser.parse_args()
    shop = buyagain.simulate(customers=CUSTOMERS, products=2000, days=60, sparse=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        model = buyagain.fit(shop.orders(), model="frequency", out=folder, due=False)
        with open_state(folder, options.database) as state:
            experiments.create(state, "test", "atd", "mpg", model.day - 14)
            with state.writing() as connection:
                connection.execute(sa.text(FILL), {"events": EVENTS, "day": model.day - 14})
        command = [sys.executable, "-m", "buyagain", "experiment", "report", folder, "test"]
        command += ["--json", *(["--database", options.database] if options.database else [])]
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
            seconds.append(time.perf_counter() - start)
    arms = report["control"], report["treatment"]
    events = sum(arm[count] for arm in arms for count in ("views", "impressions", "clicks"))
    customers = sum(arm["customers"] for arm in arms)
    row = [f"{events:,}", f"{customers:,}", f"{model.ledger.line_count:,}", f"{min(seconds):.1f} s"]
    header = ["Events", "Customers", "Order lines", "Whole command"]
    publish("experiment_report", header, [row], options.write)


if __name__ == "__main__":
    main()
