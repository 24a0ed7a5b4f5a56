"""Time the commands, and take their peak memory, on simulated shops up to RetailHero's size."""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from pathlib import Path

from benchmarks.processes import Cost, cost_of
from benchmarks.tables import arguments, publish

# Customers and products. A simulated customer has about 115 lines in 120 days.
SHOPS = {"tenth": (40_000, 43_000), "full": (400_000, 43_000), "wide": (40_000, 1_000_000)}
DAYS = 120
FIRST_DAY = date(2025, 1, 1)
NEXT_DAY = FIRST_DAY + timedelta(DAYS)

RECOMMEND = "recommend {work}/auto -k 30 --out {work}/lists.parquet"
FIT = "fit {shop}/orders.parquet --products {shop}/products.parquet"
REMIND = f"remind {{work}}/auto --at {NEXT_DAY} --consent-checked-elsewhere --out {{work}}/list.csv"
SPARK = " --engine spark --master local[2]"
# A step's name, its label in the table, and its command. Each may need those above it.
STEPS = {
    "fit": ("`fit`", FIT + " --out {work}/auto"),
    "recommend": ("`recommend -k 30`", RECOMMEND),
    "one-thread": ("the same on one thread", RECOMMEND),
    "basket": ("`recommend -k 30 --mode basket`", RECOMMEND + " --mode basket"),
    "due": ("`due`", "due {work}/auto --out {work}/due.parquet"),
    "remind": ("`remind`", REMIND),
    "mpg": ("`fit --model mpg`", FIT + " --model mpg --out {work}/mpg"),
    "mpg-recommend": ("`recommend -k 30` from `mpg`", RECOMMEND.replace("/auto", "/mpg")),
    "update": ("`update` with one more day", "update {work}/mpg {shop}/next_day.parquet"),
    "evaluate": ("`evaluate --folds 1`", "evaluate {shop}/orders.parquet --folds 1"),
    "spark-mpg": ("`fit --model mpg` on Spark", FIT + " --model mpg --out {work}/spark" + SPARK),
    "spark-recommend": ("`recommend -k 30` on Spark", RECOMMEND.replace("lists", "parts") + SPARK),
}
# Not every step is worth its minutes on every shop.
TAKEN = {
    "tenth": list(STEPS),
    "full": [step for step in STEPS if not step.startswith("spark")],
    "wide": ["fit", "recommend", "basket", "mpg", "update"],
}


def generate(folder: Path, customers: int, products: int) -> int:
    """Write a shop's history, its next day and its catalogue if need be; count the history."""
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    from buyagain.simulation import ORDERS, simulate

    if not (folder / "products.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        shop = simulate(customers, products, DAYS + 1, seed=1, start=FIRST_DAY)
        with (
            pq.ParquetWriter(folder / "orders.parquet", ORDERS) as history,
            pq.ParquetWriter(folder / "next_day.parquet", ORDERS) as next_day,
        ):
            for lines in shop.batches():
                history.write(lines.filter(pc.field("date") < NEXT_DAY))
                next_day.write(lines.filter(pc.field("date") == NEXT_DAY))
        pq.write_table(shop.catalogue(), folder / "products.parquet")
    return pq.read_metadata(folder / "orders.parquet").num_rows


def run(step: str, shop: Path, work: Path) -> Cost:
    words = [word.format(shop=shop, work=work) for word in STEPS[step][1].split()]
    threads = {"BUYAGAIN_THREADS": "1" if step == "one-thread" else "2"}
    cost = cost_of([sys.executable, "-m", "buyagain", *words], os.environ | threads)
    print(f"{shop.name} {step}: {cost.seconds:.1f} s, {cost.gigabytes:.2f} GB", flush=True)
    return cost


def measure(cache: Path, name: str, size: tuple[int, int], steps: list[str]) -> tuple[int, dict]:
    """Return a shop's lines, and the cost of each step."""
    # A child's peak memory starts from its parent's, so this process must stay small.
    with ProcessPoolExecutor(1) as child:
        lines = child.submit(generate, cache / name, *size).result()
    work = Path(tempfile.mkdtemp(dir=cache))
    try:
        return lines, {step: run(step, cache / name, work) for step in steps}
    finally:
        shutil.rmtree(work)


def cell(step: str, costs: dict[str, Cost]) -> str:
    if step.startswith("spark") and step in costs:
        return f"{costs[step].seconds:.0f} s"  # most of Spark's memory is in other processes
    return str(costs.get(step, ""))


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--cache", type=Path, help="keep the generated orders in this folder")
    parser.add_argument("--shops", nargs="+", choices=SHOPS, default=list(SHOPS))
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--cold", action="store_true", help="do not compile the kernels first")
    options = parser.parse_args()
    steps = [step for step in STEPS if step in options.steps]

    lines, costs = {}, {}
    with tempfile.TemporaryDirectory() as temporary:
        cache = options.cache or Path(temporary)
        if not options.cold:
            measure(
                cache, "warm-up", (1_500, 300), [step for step in steps if step in TAKEN["full"]]
            )
        for name in options.shops:
            own = [step for step in steps if step in TAKEN[name]]
            lines[name], costs[name] = measure(cache, name, SHOPS[name], own)

    header = ["Command", *(f"{lines[n] / 1e6:.1f}M lines, {SHOPS[n][1]:,} products" for n in lines)]
    rows = [[STEPS[step][0], *(cell(step, own) for own in costs.values())] for step in steps]
    if {"tenth", "full"} <= costs.keys():
        header.append("Ten times the lines: time, memory")
        for step, row in zip(steps, rows, strict=True):
            growth = zip(costs["full"].get(step, ()), costs["tenth"][step], strict=False)
            row.append(", ".join(f"{large / small:.1f}×" for large, small in growth))
    publish("scale", header, rows, options.write)


if __name__ == "__main__":
    main()
