"""A shop's own records and clock, which either platform's stand-in serves, and its exports."""

import csv
import itertools
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import buyagain

ZONE = ZoneInfo("America/New_York")
TODAY = date(2025, 9, 1)
_ids = itertools.count(7_000_000_001)


def moment(day, hour=12.0):
    """Return a time on the shop's clock, so many days from TODAY."""
    local = datetime.combine(TODAY + timedelta(day), time(), ZONE) + timedelta(hours=hour)
    return local.astimezone(UTC).replace(microsecond=0)


@dataclass(eq=False)
class Record:
    id: int = field(default_factory=_ids.__next__, kw_only=True)


@dataclass(eq=False)
class Variant(Record):
    sku: str | None
    title: str
    option: str | None = None
    price: float = 10.0
    category: str = ""
    in_stock: bool = True
    listed: bool = True
    gift_card: bool = False

    @property
    def name(self):
        return f"{self.title} - {self.option}" if self.option else self.title

    @property
    def handle(self):
        return "-".join(self.title.lower().split())


@dataclass(eq=False)
class Customer(Record):
    email: str | None
    phone: str | None = None
    state: str = "SUBSCRIBED"
    chosen: datetime | None = None
    updated: datetime | None = None


@dataclass(eq=False)
class Line(Record):
    variant: Variant
    quantity: int
    removed: int = 0  # by an edit
    refunded: int = 0
    discount: float = 0.0
    plan: bool = False


@dataclass(eq=False)
class Refund(Record):
    at: datetime
    lines: list[tuple[Line, int]]


@dataclass(eq=False)
class Order(Record):
    number: int
    customer: Customer | None
    email: str | None
    at: datetime
    updated: datetime
    lines: list[Line]
    ticked: bool
    status: str = "paid"  # or refunded, cancelled, failed
    cancelled: datetime | None = None
    refunds: list[Refund] = field(default_factory=list)
    test: bool = False


class Shop:
    def __init__(self):
        self.now = moment(0, 6)
        self.variants, self.customers, self.orders = {}, {}, []
        self.deleted = []  # (when, the order or customer)
        self._numbers = itertools.count(1001)

    def stock(self, key, *arguments, **facts):
        self.variants[key] = Variant(*arguments, **facts)

    def join(self, key, email=None, phone=None, state="SUBSCRIBED"):
        chosen = None if state == "NOT_SUBSCRIBED" else moment(-900)
        email = email or (None if phone else f"{key}@example.com")
        self.customers[key] = Customer(email, phone, state, chosen, moment(-900))
        return self.customers[key]

    def choose(self, key, state):
        customer = self.customers[key]
        customer.state, customer.chosen, customer.updated = state, self.now, self.now

    def sell(self, key, units, at=None, **facts):
        at = at or self.now
        customer = key and (self.customers.get(key) or self.join(key))
        lines = [Line(self.variants[product], count) for product, count in units.items()]
        ticked = bool(customer and customer.state == "SUBSCRIBED")
        email = customer and customer.email
        order = Order(next(self._numbers), customer, email, at, at, lines, ticked, **facts)
        if customer:
            customer.updated = max(customer.updated, at)
        self.orders.append(order)
        return order

    def edit(self, order, remove=0, add=None):
        """Take units off the first line, or add a line."""
        order.lines[0].removed += remove
        order.lines += [Line(self.variants[product], n) for product, n in (add or {}).items()]
        order.updated = self.now

    def refund(self, order, units=None):
        """Take back some units of the first line, or else everything."""
        left = [(line, line.quantity - line.removed - line.refunded) for line in order.lines]
        lines = [(order.lines[0], units)] if units else left
        for line, count in lines:
            line.refunded += count
        order.refunds.append(Refund(self.now, lines))
        order.status, order.updated = order.status if units else "refunded", self.now

    def cancel(self, order):
        order.status, order.cancelled, order.updated = "cancelled", self.now, self.now

    def delete(self, order):
        self.orders.remove(order)
        order.updated = self.now
        self.deleted.append((self.now, order))

    def purchases(self):
        """Return the truth: the units kept, by customer, product and day."""
        kept = Counter()
        for order in self.orders:
            who = order.email or (order.customer and order.customer.phone)
            for line in order.lines if who and order.status == "paid" and not order.test else ():
                if not line.variant.gift_card and line.variant.title != "Tip":
                    day = order.at.astimezone(ZONE).date()
                    key = who.lower(), line.variant.sku or line.variant.name, day
                    kept[key] += line.quantity - line.removed - line.refunded
        return dict(+kept)

    def shopify_export(self, path):
        """An order's own cells stand on its first row, and a refund's lines nowhere."""
        rows = []
        for order in (order for order in self.orders if not order.test):
            first = {
                "Financial Status": financial_status(order).lower(),
                "Accepts Marketing": "yes" if order.ticked else "no",
                "Cancelled at": order.cancelled and _stamp(order.cancelled),
                "Phone": order.customer and order.customer.phone,
                "Id": order.id,
            }
            for place, line in enumerate(order.lines):
                row = {"Name": f"#{order.number}", "Email": order.email}
                row |= dict.fromkeys(first) if place else first
                row |= {
                    "Created at": _stamp(order.at),
                    "Lineitem quantity": line.quantity - line.removed,
                    "Lineitem name": line.variant.name,
                    "Lineitem price": line.variant.price,
                    "Lineitem sku": line.variant.sku,
                    "Lineitem discount": line.discount,
                }
                rows.append(row)
        return _written(rows, path)

    def woocommerce_export(self, path):
        rows = [
            {
                "Order Number": order.number,
                "Order Status": woocommerce_status(order).title(),
                "Order Date": f"{order.at.astimezone(ZONE):%Y-%m-%d %H:%M}",
                "Email (Billing)": order.email,
                "Phone (Billing)": order.customer and order.customer.phone,
                "SKU": line.variant.sku,
                "Item Name": line.variant.name,
                "Quantity (- Refund)": line.quantity - line.removed - line.refunded,
                "Item Cost": line.variant.price,
            }
            for order in self.orders
            for line in order.lines
        ]
        return _written(rows, path)


def financial_status(order):
    if order.status == "paid":
        return "PARTIALLY_REFUNDED" if order.refunds else "PAID"
    return {"refunded": "REFUNDED", "cancelled": "PAID", "failed": "EXPIRED"}[order.status]


def woocommerce_status(order):
    return "completed" if order.status == "paid" else order.status


def _stamp(at):
    return f"{at.astimezone(ZONE):%Y-%m-%d %H:%M:%S %z}"


def _written(rows, path):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def coffee_shop(customers=60, times=4):
    """Customer n buys coffee monthly, last `1 + n % 30` days ago, and filters if n is even."""
    shop = Shop()
    shop.stock("coffee", "COF-1", "House blend", "1 kg", 24.0, "Beans")
    shop.stock("small", "COF-2", "House blend", "250 g", 8.5, "Beans")
    shop.stock("filters", None, "Paper filters", None, 4.0, "Paper")
    shop.stock("mug", "00417", "Mug & saucer", None, 12.0, "Crockery")
    visits = [(-1 - n % 30 - 30 * ago, n) for n in range(customers) for ago in range(times)]
    for day, n in sorted(visits):
        shop.sell(f"c{n}", {"coffee": 2} | ({} if n % 2 else {"filters": 1}), moment(day))
    return shop


def simulated_shop(seed=0, customers=40, days=70, end=TODAY):
    """A simulated shop's orders at all hours, with the oddities that real ones have."""
    simulated = buyagain.simulate(customers, 70, days, seed, start=end - timedelta(days))
    shop, chance, baskets = Shop(), random.Random(seed), defaultdict(dict)
    for number, product in enumerate(simulated.catalogue().to_pylist()):
        sku, option = product["product"] if number % 7 else None, None if number % 3 else "2 kg"
        title = f"{product['name']} {number}"
        shop.stock(product["product"], sku, title, option, product["price"], product["category"])
    shop.stock("tip", None, "Tip")
    shop.stock("card", "GC", "Gift Card", "$25", gift_card=True)
    for line in simulated.orders().to_pylist():
        baskets[line["date"], line["customer"]][line["product"]] = max(round(line["quantity"]), 1)
    shop.join("C000001", phone="+447700900123")
    shop.join("C000002", email="Mixed.Case@Example.com")
    for (day, customer), units in sorted(baskets.items()):
        luck, at = chance.random(), moment((day - TODAY).days, chance.uniform(0, 23.9))
        extra = {"tip": 1} if luck > 0.95 else {"card": 1} if luck > 0.9 else {}
        order = shop.sell(None if luck < 0.02 else customer, units | extra, at)
        shop.now = min(at + timedelta(chance.choice([0, 3])), moment((end - TODAY).days, 0))
        if 0.02 < luck < 0.05:
            shop.cancel(order)
        elif 0.05 < luck < 0.08:
            shop.refund(order)
        elif 0.08 < luck < 0.1:
            order.status = "failed"
        elif 0.1 < luck < 0.15:
            shop.edit(order, remove=1)
        elif 0.15 < luck < 0.25:
            order.lines[0].discount = 0.25
    shop.now = moment((end - TODAY).days, 6)
    return shop
