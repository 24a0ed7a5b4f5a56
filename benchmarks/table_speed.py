"""How long `products`, `customers` and `remind --plan` take, beside `due` for everyone."""

import tempfile
import time
from pathlib import Path

import buyagain
from benchmarks.spend import catalogue_in
from benchmarks.tables import arguments, publish
from buyagain.reminders import Policy, reminder_plan

REPEATS = 3


def least_seconds(work):
    """Return processor time, which other programs disturb less than the clock's."""
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def row(label, orders, catalogue):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "model")
        buyagain.fit(orders, products=catalogue, model="frequency", modes=["again"], out=out)
        model = buyagain.load(out)
        best = model.products()["product"][0].as_py()
        due = least_seconds(model.due)
        others = (
            model.products,
            model.customers,
            lambda: model.customers(product=best),
            lambda: reminder_plan(model, 0.1, Policy(consent_checked_elsewhere=True)),
        )
        times = map(least_seconds, others)
        return [label, f"{due:.2f}", *(f"{own:.2f} ({own / due:.1f}×)" for own in times)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--customers", type=int, default=100_000)
    asked = parser.parse_args()
    shop = buyagain.simulate(web_shop=True, customers=asked.customers)
    rows = [row(f"Web shop of {asked.customers:,} customers", shop.orders(), shop.catalogue())]
    for name in "pet_food", "amazon", "complete_journey":
        folder = asked.data / name
        rows.append(row(f"`{name}`", folder / "orders.parquet", catalogue_in(folder)))
    header = ["Processor seconds", "`due`", "`products`", "`customers`", "`--product`", "`--plan`"]
    publish("table_speed", header, rows, asked.write)


if __name__ == "__main__":
    main()
