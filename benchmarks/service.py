"""The service under load on loopback, with Ta-Feng's real histories. Needs wrk."""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq

import buyagain
from benchmarks.tables import arguments, publish
from buyagain.days import to_date
from buyagain.service.keys import load_keys
from tests.postgres import find_programs, running_server
from tests.service.running import serving

CUSTOMERS = 3000
SHARE_WITH_LIVE_ORDER = 0.1
CONNECTIONS = 8
SECONDS = 3
MEGABYTE = 1e6


class Load(NamedTuple):
    rate: float
    p99_ms: float
    cpu_ms: float


def lightgbm_ms():
    """Time `predict` on one thread for 191 rows and 500 trees of 31 leaves."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(5000, 60))
    labels = rows[:, :10].sum(axis=1) + random.normal(size=len(rows))
    settings = {"num_leaves": 31, "max_bin": 63, "verbose": -1, "num_threads": 1}
    trees = lightgbm.train(settings, lightgbm.Dataset(rows, labels), 500)
    assert {tree["num_leaves"] for tree in trees.dump_model()["tree_info"]} == {31}
    times = []
    for first in range(0, 4000, 40):
        started = time.thread_time()
        trees.predict(rows[first : first + 191], num_threads=1)
        times.append(time.thread_time() - started)
    return statistics.median(times) * 1000


def queries_of(orders, day):
    """Return a RetailHero request for each of a random sample of customers."""
    everyone = sorted(pc.unique(orders["customer"]).to_pylist())
    chosen = np.random.default_rng(0).choice(everyone, CUSTOMERS, replace=False).tolist()
    baskets = defaultdict(lambda: defaultdict(list))
    for line in orders.filter(pc.field("customer").isin(chosen)).to_pylist():
        baskets[line["customer"]][line["date"]].append(line)

    def transaction(date, lines):
        return {
            "datetime": f"{date:%Y-%m-%d}T12:00:00",
            "purchase_sum": sum(line["amount"] for line in lines),
            "products": [
                {"product_id": one["product"], "quantity": one["quantity"]} for one in lines
            ],
        }

    return {
        customer: {
            "client_id": customer,
            "query_time": f"{day}T09:00:00",
            "transaction_history": [transaction(*basket) for basket in baskets[customer].items()],
        }
        for customer in chosen
    }


def workers_of(server):
    return [psutil.Process(entry["process"]) for entry in server.events("ready")]


def load(server, requests, connections):
    """Run wrk. Each request is (path, key or token, body)."""

    def cpu_seconds():
        return sum(sum(worker.cpu_times()[:2]) for worker in workers_of(server))

    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines("\t".join(request) + "\n" for request in requests)
        file.flush()
        script, before = Path(__file__).with_suffix(".lua"), cpu_seconds()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "-s", script, server.url]
        output = subprocess.check_output([*command, "--", file.name], text=True)
    count, microseconds, _, p99, failed = map(float, output.splitlines()[-1].split())
    if failed:
        raise SystemExit(f"{failed:.0f} requests failed:\n{output}")
    return Load(count / microseconds * 1e6, p99 / 1000, (cpu_seconds() - before) / count * 1000)


def row(name, server, requests, reference_ms):
    # One connection has one request under way at a time, so its rate gives the mean round trip.
    whole_ms, busy = 1000 / load(server, requests, 1).rate, load(server, requests, CONNECTIONS)
    share = whole_ms / reference_ms
    return [
        name,
        f"{whole_ms:.2f}",
        f"{share:.2f}",
        f"{busy.rate:,.0f}",
        f"{busy.p99_ms:.1f}",
        f"{busy.cpu_ms:.2f}",
    ]


def send_live_orders(server, queries):
    for customer, query in list(queries.items())[:: round(1 / SHARE_WITH_LIVE_ORDER)]:
        products = [item["product_id"] for item in query["transaction_history"][0]["products"]]
        server.order(f"live-{customer}", customer, *products).raise_for_status()


def start_row(name, folder, query, environment=None):
    started = time.perf_counter()
    with serving(folder, workers=2, environment=environment) as server:
        ready = time.perf_counter() - started
        first = server.anonymous.post("/recommend", json=query).raise_for_status().elapsed
        worker = workers_of(server)[0]
        shared = sum(
            one.size
            for one in worker.memory_maps()
            if one.path.startswith(str(folder / "versions"))
        )
        own = worker.memory_full_info().uss
    return [
        name,
        f"{ready:.1f}",
        f"{first.total_seconds() * 1000:.1f}",
        f"{own / MEGABYTE:.0f}",
        f"{shared / MEGABYTE:.0f}",
    ]


def measure(folder, orders, scratch, write):
    day = to_date(buyagain.load(folder).day)
    queries, reference = queries_of(orders, day), lightgbm_ms()
    keys, path = load_keys(folder), "/v1/recommendations?mode=basket&k=30"
    posted = [("/recommend", "", json.dumps(query)) for query in queries.values()]
    keyed = [(f"{path}&customer={one}", keys.accepted[0].decode(), "") for one in queries]
    signed = [(path, keys.token_for(customer)[0], "") for customer in queries]
    replica = shutil.copytree(folder, scratch / "replica")

    rows = [["LightGBM's `predict` alone", f"{reference:.2f}", "1", "", "", ""]]
    with serving(folder, "--at", day, workers=2) as server:
        rows.append(row("`POST /recommend`", server, posted, reference))
        send_live_orders(server, queries)
        rows.append(row("By customer, API key, SQLite", server, keyed, reference))
        rows.append(row("By customer, token, SQLite", server, signed, reference))
    if programs := find_programs():
        with running_server(programs) as postgres:
            database = {"BUYAGAIN_DATABASE": postgres.create_database()}
            with serving(replica, "--at", day, workers=2, environment=database) as server:
                send_live_orders(server, queries)
                rows.append(row("By customer, API key, PostgreSQL", server, keyed, reference))
    header = [
        "Request",
        "Alone, ms",
        "Share of LightGBM's",
        "Requests/s",
        "p99, ms",
        "Workers' CPU, ms",
    ]
    publish("service", header, rows, write)

    query, no_kernels = next(iter(queries.values())), {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
    rows = [
        start_row("Usual", folder, query),
        start_row("First on a new machine", folder, query, no_kernels),
    ]
    header = [
        "Start",
        "Ready after, s",
        "First request, ms",
        "A worker's own memory, MB",
        "Shared model, MB",
    ]
    publish("service-start", header, rows, write)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--model", type=Path, help="a default Ta-Feng model, to save fitting one")
    options = parser.parse_args()
    source = options.data / "ta_feng"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "model"
        if options.model:
            shutil.copytree(options.model, folder)
        else:
            buyagain.fit(
                source / "orders.parquet", products=source / "products.parquet", out=folder
            )
        measure(folder, pq.read_table(source / "orders.parquet"), Path(name), options.write)


if __name__ == "__main__":
    main()
