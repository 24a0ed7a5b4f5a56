"""Time reading a large CSV file against DuckDB loading and grouping it, and a Shopify export."""

import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.processes import Cost, cost_of
from benchmarks.tables import arguments, publish

LINES_PER_CUSTOMER = 115

GROUPING = """create table purchases as
    select customer, product, date, sum(quantity) as quantity, sum(amount) as amount
    from read_csv(?) group by all"""

# A tenth of the customers, as Shopify would export them, with an add-on in every fourth order.
SHOPIFY = """copy (
    with goods as (
        select customer, date, product, quantity, amount, hash(customer, date) as id
        from read_csv($orders, types = {'customer': 'text', 'product': 'text'})
        where hash(customer) % 10 = 0
    ), lines as (
        select *, row_number() over (partition by id) as line from (
            from goods union all
            select distinct customer, date, 'cover', 1, 2, id from goods where id % 4 = 0
        )
    )
    select '#' || id as "Name", 'buyer' || customer || '@example.com' as "Email",
        if(line = 1, 'paid', null) as "Financial Status",
        date || ' 1' || id % 10 || ':' || 10 + id % 49 || ':00 -0500' as "Created at",
        quantity as "Lineitem quantity", round(amount / quantity, 2) as "Lineitem price",
        if(product = 'cover', 'Package Protection', 'Tea ' || product) as "Lineitem name",
        product as "Lineitem sku", product != 'cover' as "Lineitem requires shipping",
        if(product = 'cover', 'Route', 'Shop') as "Vendor",
        if(line = 1, 'Buyer ' || customer, null) as "Billing Name",
        if(line = 1, '+1 202 ' || 2000000 + hash(customer) % 7000000, null) as "Billing Phone"
    from lines order by date, id, line
) to $export"""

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
        export = Path(folder, "shopify.csv")
        (exported,) = duckdb.execute(
            SHOPIFY, {"orders": str(path), "export": str(export)}
        ).fetchone()
        shopify = [measure(CONTENDERS["`read_orders`"], export) for _ in range(options.runs)]

    rows = []
    for name, own in zip(CONTENDERS, zip(*runs, strict=True), strict=True):
        seconds, memory = min(run.seconds for run in own), max(run.gigabytes for run in own)
        baseline = min(run[0].seconds for run in runs)
        rows.append([name, f"{seconds:.1f}", f"{seconds / baseline:.2f}×", f"{memory:.2f}"])
    seconds, memory = min(run.seconds for run in shopify), max(run.gigabytes for run in shopify)
    name = f"`read_orders`, a Shopify export of {exported:,} lines"
    rows.append([name, f"{seconds:.1f}", "", f"{memory:.2f}"])
    header = [f"{lines:,} lines", "Seconds", "Against DuckDB", "Peak memory (GB)"]
    publish("reading", header, rows, options.write)


if __name__ == "__main__":
    main()
