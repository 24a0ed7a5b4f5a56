"""What reading and writing the live database costs, on SQLite and on PostgreSQL."""

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import buyagain
from benchmarks.tables import arguments, publish
from buyagain.ledger.records import Kind
from buyagain.recommender import recording
from buyagain.recommender.answering.lookup import CustomerLookup
from buyagain.state import Event, Line, open_state
from tests.live import record
from tests.postgres import find_programs, running_server

STORED = 20_000
TIMED = 500


def microseconds(work: Callable[[str], object], customers: Sequence[str]) -> str:
    started = time.perf_counter()
    for customer in customers:
        work(customer)
    return f"{(time.perf_counter() - started) / len(customers) * 1e6:,.0f} µs"


def measure(model: buyagain.Recommender, database: str | None) -> dict[str, str]:
    customers = model.ledger.shard(0).customers.to_pylist()
    quiet, buyers, refunded = (customers[n * TIMED : (n + 1) * TIMED] for n in range(3))
    basket = [Line(product, 1, 2.5) for product in model.catalogue.values("product")[:5]]
    # In the working directory, since a temporary one may be in memory, where syncing is free.
    with (
        tempfile.TemporaryDirectory(dir=Path.cwd()) as folder,
        open_state(folder, database) as state,
    ):
        record(state, [Event(f"other {n}", str(n), model.day, basket) for n in range(STORED)])
        record(
            state, [Event(one, f"R{one}", model.day, basket[:1], Kind.RETURN) for one in refunded]
        )
        live = CustomerLookup(model.contents, state)

        def history(customer: str) -> object:
            return live.history(customer, live.facts(customer))

        history(refunded.pop())
        return {
            "Store one order": microseconds(
                lambda customer: recording.record(
                    live, [Event(customer, f"L{customer}", model.day, basket)]
                ),
                buyers,
            ),
            "Ask for a customer's live facts": microseconds(live.facts, quiet),
            "The same, and build their history": microseconds(history, quiet),
            "The same, with a new order": microseconds(history, buyers),
            "The same, with a refund: first time": microseconds(history, refunded),
            "The same, with a refund: later": microseconds(history, refunded),
        }


def main() -> None:
    write = arguments(__doc__, data=False).parse_args().write
    programs = find_programs()
    if programs is None:
        raise SystemExit("This needs PostgreSQL's server programs: initdb was not found.")
    orders = buyagain.simulate(customers=2000, products=2000, days=120).orders()
    model = buyagain.fit(orders, model="frequency", due=False)
    with running_server(programs) as server:
        sqlite, postgres = measure(model, None), measure(model, server.create_database())
    rows = [(name, sqlite[name], postgres[name]) for name in sqlite]
    publish("live-state", ["Mean time", "SQLite", "PostgreSQL"], rows, write)


if __name__ == "__main__":
    main()
