"""However a shop's facts are delivered, the model ends up with its true purchases and consent.

For a long run, set BUYAGAIN_TIMELINES to the number of shops to make up.
"""

import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pyarrow as pa
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import buyagain
from buyagain.days import to_date, to_day
from buyagain.ledger.records import Kind
from buyagain.recommender import recording
from buyagain.service import shopify_orders
from buyagain.service.clock import Clock
from buyagain.state import Event, Line, open_state
from buyagain.state.events import choose
from tests.connect.checks import consents

PEOPLE = [f"{name}@example.com" for name in ("ann", "bo", "cy", "di")]
REGULAR = "regular@example.com"  # keeps the shop from being empty
PRODUCTS = ["tea", "jam", "oil"]
PICK = st.integers(0, 20)


@dataclass
class Order:
    id: str
    customer: str
    placed: datetime
    updated: datetime
    lines: dict[str, int]
    cancelled: bool = False
    refunds: list[tuple[int, date, str]] = field(default_factory=list)  # of one unit each
    owners: set[str] = field(default_factory=set)
    # Refunds that only a net export has shown can no longer be told from an edit.
    exports_only: bool = False

    def kept(self):
        return Counter(self.lines) - Counter(product for _, _, product in self.refunds)


def plain_rows(order):
    shared = {"order": order.id, "email": order.customer}
    shared["status"] = "cancelled" if order.cancelled else "paid"
    sold = [
        {"product": p, "quantity": n, "date": f"{order.placed:%F %T}"}
        for p, n in order.lines.items()
    ]
    back = [{"product": p, "quantity": -1, "date": str(day)} for _, day, p in order.refunds]
    return [shared | row for row in sold + back]


def woocommerce_rows(order):
    shared = {
        "Order Number": order.id,
        "Email (Billing)": order.customer,
        "Order Date": f"{order.placed:%F %R}",
    }
    shared["Order Status"] = "Cancelled" if order.cancelled else "Completed"
    return [shared | {"SKU": p, "Quantity (- Refund)": order.kept()[p]} for p in order.lines]


def posted(order, dated):
    lines = [Line(*line) for line in order.lines.items()]
    kind, stamp = Kind.VOID if order.cancelled else Kind.SALE, order.updated if dated else None
    events = [Event(order.customer, order.id, to_day(order.placed), lines, kind, updated_at=stamp)]
    for id, day, product in order.refunds:
        back = [Line(product, 1)]
        events.append(Event(order.customer, str(id), to_day(day), back, Kind.RETURN, order.id))
    return events


def webhook(order, model):
    items = [
        {"id": PRODUCTS.index(p), "sku": p, "name": p, "quantity": n}
        for p, n in order.lines.items()
    ]
    refunds = [
        {
            "id": id,
            "created_at": str(day),
            "refund_line_items": [{"line_item_id": PRODUCTS.index(p), "quantity": 1}],
        }
        for id, day, p in order.refunds
    ]
    payload = {"name": order.id, "email": order.customer, "line_items": items, "refunds": refunds}
    payload |= {"created_at": order.placed.isoformat(), "updated_at": order.updated.isoformat()}
    payload["cancelled_at"] = order.updated.isoformat() if order.cancelled else None
    context = SimpleNamespace(recommender=model, clock=Clock(None, None))
    context.lookup = lambda: model.lookup
    return shopify_orders.events_of(msgspec.convert(payload, shopify_orders.Order), context)


class Shop(RuleBasedStateMachine):
    """Rules either change the truth or deliver some of it, as it then stands."""

    @initialize(
        rows_of=st.sampled_from([plain_rows, woocommerce_rows]),
        live=st.sampled_from(["webhook", "dated", "undated"]),
    )
    def open(self, rows_of, live):
        self.rows_of, self.live = rows_of, live
        self.folder = Path(tempfile.mkdtemp()) / "model"
        self.now, self.serial = datetime(2025, 3, 1, 9, tzinfo=UTC), 1
        self.orders = [Order("#0", REGULAR, self.now, self.now, {"tea": 1})]
        self.choices, self.erased = {}, set()
        self.unsent, self.unsent_choices, self.sent, self.exports = set(), set(), [], []
        self.refit(None)
        self.state = open_state(self.folder)

    def tick(self, days=0):
        self.now += timedelta(days, minutes=1)
        self.serial += 1

    def changed(self, pick, days, at_once):
        """Yield an open order to change, if there is one, and perhaps report the change."""
        self.tick(days)
        if choices := [
            order
            for order in self.orders[1:]
            if not order.cancelled and order.customer not in self.erased
        ]:
            order = choices[pick % len(choices)]
            yield order
            order.updated = self.now
            self.unsent.add(order.id)
            if at_once:
                self.report(order)

    @rule(
        who=st.sampled_from(PEOPLE),
        what=st.lists(st.sampled_from(PRODUCTS), min_size=1, max_size=2),
        days=st.integers(0, 2),
        at_once=st.booleans(),
    )
    def place(self, who, what, days, at_once):
        self.tick(days)
        order = Order(
            f"#{self.serial}", who, self.now, self.now, dict.fromkeys(what, 2), owners={who}
        )
        self.orders.append(order)
        self.unsent.add(order.id)
        if at_once:
            self.report(order)

    @rule(pick=PICK, days=st.integers(0, 2), at_once=st.booleans(), extra=st.sampled_from(PRODUCTS))
    def edit(self, pick, days, at_once, extra):
        for order in self.changed(pick, days, at_once):
            first, refunded = next(iter(order.lines)), {product for _, _, product in order.refunds}
            order.lines[first] = 100 * (self.serial if self.serial % 2 else 500 - self.serial)
            if extra not in (first, *refunded) and not order.lines.pop(extra, None):
                order.lines[extra] = 2

    @rule(pick=PICK, days=st.integers(0, 2), at_once=st.booleans(), to=st.sampled_from(PEOPLE))
    def move(self, pick, days, at_once, to):
        for order in self.changed(pick, days, at_once):
            if to not in order.owners | self.erased:
                order.customer = to
                order.owners.add(to)

    @rule(pick=PICK, days=st.integers(0, 2), at_once=st.booleans())
    def refund(self, pick, days, at_once):
        for order in self.changed(pick, days, at_once):
            if order.kept().total() > 1:
                order.refunds.append((self.serial, self.now.date(), next(iter(order.kept()))))
                order.exports_only |= self.rows_of is woocommerce_rows and not at_once

    @rule(pick=PICK, days=st.integers(0, 2), at_once=st.booleans())
    def cancel(self, pick, days, at_once):
        for order in self.changed(pick, days, at_once):
            order.cancelled = True

    @rule(who=st.sampled_from(PEOPLE), subscribed=st.booleans(), at_once=st.booleans())
    def choose(self, who, subscribed, at_once):
        self.tick()
        self.choices[who] = subscribed, self.now
        self.unsent_choices.add(who)
        if at_once:
            self.deliver(partial(choose, self.state, who, subscribed, self.now))
            self.unsent_choices.remove(who)

    @rule(who=st.sampled_from(PEOPLE))
    def erase(self, who):
        self.export_changes()  # else an order that has just moved to them would stay behind
        buyagain.load(self.folder).forget(who)
        self.erased.add(who)

    def deliver(self, action, repeatable=True):
        action()
        self.sent += [action] * repeatable

    def report(self, order):
        if order.exports_only:
            return
        model = buyagain.load(self.folder)
        events = (
            webhook(order, model) if self.live == "webhook" else posted(order, self.live == "dated")
        )

        def send():
            lookup = buyagain.load(self.folder).lookup
            recording.record(lookup, events, to_day(self.now))

        # An undated copy that comes again is, by the manual, a change back.
        self.deliver(send, repeatable=self.live != "undated")
        self.unsent.discard(order.id)

    def export(self, orders):
        self.unsent -= {order.id for order in orders}
        self.exports.append(
            pa.Table.from_pylist([r for order in orders for r in self.rows_of(order)])
        )
        return self.exports[-1]

    def update(self, table):
        self.deliver(lambda: buyagain.load(self.folder).update(table).save(self.folder))

    @precondition(lambda self: self.unsent)
    @rule(pick=PICK)
    def report_late(self, pick):
        late = [order for order in self.orders if order.id in self.unsent]
        self.report(late[pick % len(late)])

    @rule(pick=PICK)
    def export_latest(self, pick):
        self.update(self.export(self.orders[pick % len(self.orders) :]))

    @rule()
    def export_changes(self):
        if self.unsent:
            self.update(self.export([order for order in self.orders if order.id in self.unsent]))

    @rule()
    def export_customers(self):
        if self.choices:
            rows = [
                {
                    "Email": who,
                    "Accepts Email Marketing": "yes" if yes else "no",
                    "consent_updated_at": at.isoformat(),
                }
                for who, (yes, at) in self.choices.items()
            ]
            self.update(pa.Table.from_pylist(rows))
            self.unsent_choices.clear()

    @rule()
    def fold_in_events(self):
        buyagain.load(self.folder).update().save(self.folder)

    @precondition(lambda self: self.sent)
    @rule(pick=PICK)
    def deliver_again(self, pick):
        self.sent[pick % len(self.sent)]()

    @rule(pick=st.none() | PICK)
    def refit(self, pick):
        whole = [table for table in self.exports if table.column(0)[0].as_py() == "#0"]
        table = self.export(self.orders) if pick is None else whole[pick % len(whole)]
        buyagain.fit(table, model="frequency", modes=["again"], due=False, out=self.folder)

    def teardown(self):
        if not hasattr(self, "state"):
            return
        try:
            self.export_changes()
            if self.unsent_choices:
                self.export_customers()
            self.fold_in_events()
            self.compare(buyagain.load(self.folder))
        finally:
            self.state.close()
            shutil.rmtree(self.folder.parent)

    def compare(self, model):
        true = Counter()
        for order in self.orders:
            if not order.cancelled and order.customer not in self.erased:
                true.update(
                    {(order.customer, p, order.placed.date()): n for p, n in order.kept().items()}
                )
        found, ids, said = {}, model.catalogue.values("product"), consents(model)
        for shard in model.ledger.shards():
            for who in shard.customers.to_pylist():
                assert who not in self.erased
                assert (
                    said[who]
                    == {True: "yes", False: "unsubscribed", None: "no"}[
                        self.choices.get(who, [None])[0]
                    ]
                )
                own = model.history(who)
                keys = (
                    (who, ids[n], to_date(day))
                    for n, day in zip(own.products, own.days, strict=True)
                )
                found.update(zip(keys, own.quantities.tolist(), strict=True))
        assert found == dict(true)
        assert to_date(model.day - 1) == max(day for _, _, day in true)


TestAnyDelivery = Shop.TestCase
TestAnyDelivery.settings = settings(
    max_examples=int(os.environ.get("BUYAGAIN_TIMELINES", 25)),
    stateful_step_count=20,
    suppress_health_check=list(HealthCheck),
)


def test_a_repeated_webhook_does_not_bring_back_an_order_that_moved_to_someone_erased():
    shop, (ann, _, cy, _) = Shop(), PEOPLE
    shop.open(rows_of=woocommerce_rows, live="webhook")
    shop.place(who=ann, what=["jam"], days=0, at_once=True)
    shop.move(pick=0, days=2, at_once=False, to=cy)
    shop.erase(who=cy)
    shop.deliver_again(pick=0)
    shop.fold_in_events()

    assert not len(buyagain.load(shop.folder).history(ann).days)
    shop.teardown()


def test_an_old_export_does_not_move_an_order_back_to_someone_erased():
    shop, (_, bo, cy, di) = Shop(), PEOPLE
    shop.open(rows_of=plain_rows, live="undated")
    shop.place(who=cy, what=["oil"], days=1, at_once=True)
    shop.move(pick=0, days=2, at_once=False, to=di)
    shop.export_changes()
    shop.move(pick=0, days=1, at_once=True, to=bo)
    shop.erase(who=di)
    shop.update(shop.exports[-1])

    assert buyagain.load(shop.folder).history(bo).quantities.tolist() == [2]
    shop.teardown()


def test_one_days_refunds_of_two_orders_both_count_when_one_is_live_and_one_exported():
    shop, ann = Shop(), PEOPLE[0]
    shop.open(rows_of=plain_rows, live="dated")
    for _ in range(2):
        shop.place(who=ann, what=["tea"], days=2, at_once=False)
    shop.refund(pick=1, days=0, at_once=False)
    shop.refund(pick=0, days=0, at_once=True)
    shop.export_changes()

    assert buyagain.load(shop.folder).history(ann).quantities.tolist() == [1, 1]
    shop.teardown()
