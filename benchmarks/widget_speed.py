"""A worker's processor time for the routes that shoppers wait for, beside recommendations."""

import itertools
import tempfile
import time
from pathlib import Path

import psutil

import buyagain
from benchmarks.tables import arguments, publish
from buyagain import feedback
from buyagain.days import to_date
from buyagain.service.widget.log import FLUSH_SECONDS
from buyagain.state import open_state, widget_log
from buyagain.state.widget_log import Action, Interaction, LoggedCard, ServedList
from tests.service.running import ORIGIN, serving

CUSTOMERS, ROUNDS = 1000, 3
ROUTES = "widget", "due"
# Each customer came twice a week for eight weeks, and saw six cards each time.
PAST_VISITS, CARDS_SEEN = 16, 6


def fill_log(model: buyagain.Recommender, customers: list[str]) -> None:
    """Log clicks on the last product, the more the higher it stands, and learn from them."""
    with open_state(model.path) as state:
        for number, customer in enumerate(customers):
            answer = model.answer(model.history(customer), model.day, k=CARDS_SEEN)
            cards = [LoggedCard(one.product, rank, one.score) for rank, one in enumerate(answer)]
            lists, interactions = [], []
            for visit in range(PAST_VISITS if cards else 0):
                where = customer, model.day - 1 - visit * 7 // 2, number * PAST_VISITS + visit
                served = ServedList(*where, arm="fitted", mode="again", cards=cards)
                lists.append(feedback.Policy(own_chance=0.1).arranged(served, model.catalogue))
                interactions += [Interaction(*where, Action.IMPRESSION, c.product) for c in cards]
                if visit % (1 + lists[-1].cards.index(cards[-1])) == 0:
                    interactions.append(Interaction(*where, Action.CLICK, cards[-1].product))
            widget_log.write(state, lists, interactions)
        feedback.learn(state, model.ledger, model.catalogue)
        assert feedback.load_policy(state).adopted


def costs(model: buyagain.Recommender, customers: list[str], views: itertools.count) -> list[str]:
    """Return each call's cost, with the writing of its log, in the best of some rounds."""
    with serving(model.path, "--at", to_date(model.day), "--origin", ORIGIN) as server:
        worker = psutil.Process(server.events("ready")[0]["process"])
        tokens = [{"Authorization": f"Bearer {server.token(one)}"} for one in customers]
        best: dict[tuple[str, bool], float] = {}
        for _, from_browser, route in itertools.product(
            range(ROUNDS), (False, True), ("recommendations", *ROUTES)
        ):
            before = sum(worker.cpu_times()[:2])
            for customer, token in zip(customers, tokens, strict=True):
                body = {"k": 12} | ({"view": next(views)} if route == "widget" else {})
                if from_browser:
                    sent = server.anonymous.post(
                        f"/v1/{route}", json=body, headers=token | {"Origin": ORIGIN}
                    )
                else:
                    sent = server.client.post(f"/v1/{route}", json=body | {"customer": customer})
                sent.raise_for_status()
            time.sleep(2 * FLUSH_SECONDS)
            spent = (sum(worker.cpu_times()[:2]) - before) / len(customers) * 1000
            best[route, from_browser] = min(spent, best.get((route, from_browser), spent))
    kinds = itertools.product(ROUTES, (False, True))
    pairs = ((best[route, kind], best["recommendations", kind]) for route, kind in kinds)
    return [f"{own:.2f} ms / {plain:.2f} ms = {own / plain:.1f}" for own, plain in pairs]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--no-badges", action="store_true", help="fit no due dates")
    options, views = parser.parse_args(), itertools.count(10**9)
    data = options.data / "complete_journey"
    with tempfile.TemporaryDirectory() as scratch:
        fitting = {"modes": ["again"], "due": not options.no_badges, "out": Path(scratch, "model")}
        buyagain.fit(data / "orders.parquet", products=data / "products.parquet", **fitting)
        model = buyagain.load(fitting["out"])
        customers = model.ledger.shard(0).customers.to_pylist()[:CUSTOMERS]
        rows = [["No feedback", *costs(model, customers, views)]]
        fill_log(model, customers)
        rows.append(["Eight weeks of feedback, correction in use", *costs(model, customers, views)])
    header = ["", *(f"`/v1/{route}`, {how}" for route in ROUTES for how in ("key", "browser"))]
    publish("widget_speed", header, rows, options.write)


if __name__ == "__main__":
    main()
