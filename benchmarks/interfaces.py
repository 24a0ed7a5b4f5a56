"""Every command, Python call and route: on a small shop from cold, and warm on three shops."""

import os
import statistics
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq

import buyagain
from benchmarks.processes import cost_of
from benchmarks.tables import arguments, publish
from buyagain.days import to_date
from tests.service.running import serving

CALLS = 200


def commands(
    orders: Path, products: Path, model: Path, environment: dict[str, str]
) -> dict[str, str]:
    def cost(*words: object) -> str:
        spent = cost_of([sys.executable, "-m", "buyagain", *map(str, words)], environment)
        return f"{spent.seconds:.1f} s" + (f", {spent.gigabytes:.1f} GB" * (spent.seconds > 20))

    found = {"`--help`": cost("--help")}
    found["`fit`"] = cost("fit", orders, "--products", products, "--out", model)
    loaded, out = buyagain.load(model), model.parent / "out.parquet"
    customer, day = loaded.ledger.shard(0).customers[0].as_py(), to_date(loaded.day)
    remind = "--dry-run", "--consent-checked-elsewhere", "--at", day, "--out", out
    return found | {
        "`inspect`": cost("inspect", orders),
        "`recommend`, one customer": cost("recommend", model, "--customer", customer),
        "`recommend`, everyone": cost("recommend", model, "--out", out),
        "`due`": cost("due", model, "--out", out),
        "`together`": cost("together", model, "--out", out),
        "`update`": cost("update", model, orders),
        "`evaluate`, one week": cost("evaluate", orders, "--folds", 1, "--no-due"),
        "`remind`": cost("remind", model, *remind),
        "`experiment plan`": cost("experiment", "plan", model, "--at", day),
        "`forget`": cost("forget", model, "--customer", customer),
    }


def median(call, subjects) -> str:
    call(subjects[0])
    times = []
    for subject in subjects:
        start = time.perf_counter()
        call(subject)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times) * 1000:.2f} ms"


def calls_and_routes(folder: Path) -> dict[str, str]:
    model, orders = buyagain.load(folder), count()
    ids, day = model.ledger.shard(0).customers.to_pylist()[:CALLS], str(to_date(model.day))
    products = model.catalogue.ids.take(model.statistics.bestsellers[:CALLS]).to_pylist()
    found = {
        "`load()`": median(buyagain.load, [folder] * 3),
        "`answer()`": median(lambda one: model.answer(model.history(one), model.day), ids),
        "`recommend()`": median(model.recommend, ids),
        '`recommend(mode="basket")`': median(lambda one: model.recommend(one, mode="basket"), ids),
        "`due()`": median(model.due, ids),
        "`bought_together()`": median(model.bought_together, products),
    }
    with serving(folder, "--at", day) as server:
        routes = {
            "recommendations": lambda one: {"customer": one},
            "due": lambda one: {"customer": one},
            "widget": lambda one: {"customer": one, "view": next(orders)},
            "bought-together": lambda _: {"product": products[0]},
            "tokens": lambda one: {"customer": one},
            "orders": lambda one: {
                "customer": one,
                "order": f"new-{next(orders)}",
                "lines": [{"product": products[0]}],
            },
        }
        for route, body in routes.items():

            def post(one, route=route, body=body):
                server.client.post(f"/v1/{route}", json=body(one)).raise_for_status()

            found[f"`POST /v1/{route}`"] = median(post, ids)
        found["`GET /ready`, the client's own cost"] = median(server.client.get, ["/ready"] * CALLS)
    return found


def main() -> None:
    asked, columns = arguments(__doc__).parse_args(), {}
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)

        def written(name: str, **shape: object) -> Path:
            shop = buyagain.simulate(**shape)
            (work / name).mkdir()
            pq.write_table(shop.orders(), work / name / "orders.parquet")
            pq.write_table(shop.catalogue(), work / name / "products.parquet")
            return work / name

        small = written("small", customers=200, seed=21)
        web = written(
            "web",
            customers=80_000,
            products=20_000,
            days=900,
            sparse=True,
            seed=22,
            start="2023-01-01",
        )
        shops = {
            "200 customers, first use": small,
            "200 customers": small,
            "Complete Journey": asked.data / "complete_journey",
            "Web shop, 80,000 customers": web,
        }
        environment["NUMBA_CACHE_DIR"] = str(work / "compiled")
        for number, (name, shop) in enumerate(shops.items()):
            files, model = (shop / "orders.parquet", shop / "products.parquet"), work / str(number)
            columns[name] = commands(*files, model, environment)
            if number:
                columns[name] |= calls_and_routes(model)
            print(name, columns[name], flush=True)
    rows = [
        [interface, *(own.get(interface, "") for own in columns.values())]
        for interface in columns[name]
    ]
    publish("interfaces", ["", *columns], rows, asked.write)


if __name__ == "__main__":
    main()
