"""Every command, Python call and route, from a small shop to ten times `amazon`."""

import pickle
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import buyagain
from benchmarks.processes import cost_of
from benchmarks.tables import arguments, publish
from buyagain.days import to_date
from tests.service.running import serving

CALLS = 200


def commands(orders: Path, products: Path, model: Path) -> dict[str, str]:
    def cost(*words: object) -> str:
        spent = cost_of([sys.executable, "-m", "buyagain", *map(str, words)])
        print(*words[:1], spent, flush=True)
        return f"{spent.seconds:.1f} s" + (f", {spent.gigabytes:.1f} GB" * (spent.seconds > 20))

    found = {"`--help`": cost("--help")}
    found["`fit`"] = cost("fit", orders, "--products", products, "--out", model)
    loaded, out, lists = buyagain.load(model), *map(model.with_suffix, (".parquet", ".csv"))
    customer, day = loaded.ledger.shard(0).customers[0].as_py(), to_date(loaded.day)
    product = loaded.catalogue.ids[int(loaded.statistics.bestsellers[0])].as_py()
    today = "--consent-checked-elsewhere", "--at", day
    evaluate, database = ("evaluate", orders, "--folds", 1), model.with_suffix(".db")
    settings = model.with_suffix(".toml")
    settings.write_text(
        f"folder = '{model}'\norders = ['{orders}']\n[remind]\nconsent-checked-elsewhere = true\n"
    )
    return found | {
        "`inspect`": cost("inspect", orders),
        "`recommend`, one customer": cost("recommend", model, "--customer", customer),
        "`recommend`, everyone": cost("recommend", model, "--out", lists),
        "`due`": cost("due", model, "--out", out),
        "`due`, into SQLite": cost("due", model, "--out", f"sqlite:///{database}?table=due"),
        "`products`": cost("products", model, "--out", out),
        "`customers`": cost("customers", model, "--out", out),
        "`customers --product`": cost("customers", model, "--product", product, "--out", out),
        "`together`": cost("together", model, "--out", out),
        "`update`": cost("update", model, orders),
        "`evaluate`, one week": cost(*evaluate),
        "`evaluate --no-due --against`": cost(*evaluate, "--no-due", "--against", lists),
        "`remind`": cost("remind", model, "--dry-run", "--out", out, *today),
        "`remind --lift --plan`": cost("remind", model, "--lift", "--plan", 10, today[0]),
        "`nightly`, from a file": cost("--config", settings, "nightly", "--at", day),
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
    return f"{statistics.median(times) * 1000:,.2f} ms"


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
        "`customers()`, everyone": median(lambda _: model.customers(), range(1)),
        "`products()`": median(lambda _: model.products(), range(1)),
        "Pickling, and back": median(lambda _: pickle.loads(pickle.dumps(model)), range(1)),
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


def written(folder: Path, orders: pa.Table, products: pa.Table) -> Path:
    folder.mkdir()
    pq.write_table(orders, folder / "orders.parquet")
    pq.write_table(products, folder / "products.parquet")
    return folder


def ten_times(file: Path) -> pa.Table:
    """Repeat a table under new ids, for ten times the customers and the products."""
    table = pq.read_table(file).to_pandas()
    ids = table.columns.intersection(["customer", "product"])
    copies = [table.assign(**{name: table[name] + f"-{n}" for name in ids}) for n in range(10)]
    return pa.Table.from_pandas(pd.concat(copies), preserve_index=False)


def shop_folders(data: Path, work: Path) -> dict[str, Path]:
    grocer, web = buyagain.simulate(200, seed=21), buyagain.simulate(web_shop=True, seed=22)
    large = (ten_times(data / f"amazon/{name}.parquet") for name in ("orders", "products"))
    return {
        "200 customers": written(work / "grocer", grocer.orders(), grocer.catalogue()),
        "Web shop": written(work / "web", web.orders(), web.catalogue()),
        "Complete Journey": data / "complete_journey",
        "`amazon`": data / "amazon",
        "`amazon` × 10": written(work / "large", *large),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", help="the shops whose name holds this")
    asked, columns = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak memory starts from its parent's, so the shops are made in another process.
        with ProcessPoolExecutor(1) as child:
            shops = child.submit(shop_folders, asked.data, Path(scratch)).result()
        for number, (name, shop) in enumerate(shops.items()):
            if (asked.only or "") in name:
                model = Path(scratch, f"model-{number}")
                columns[name] = commands(shop / "orders.parquet", shop / "products.parquet", model)
                columns[name] |= calls_and_routes(model)
                print(name, columns[name], flush=True)
    names = next(iter(columns.values()))
    rows = [[name, *(own[name] for own in columns.values())] for name in names]
    publish("interfaces", ["", *columns], rows, asked.write)


if __name__ == "__main__":
    main()
