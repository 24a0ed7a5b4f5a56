"""A shop of creatures of habit, so that who is due can be worked out by hand.

Customer n buys coffee every 30 days, last on the day `1 + n % 30` days before TODAY. Even
customers buy filters with it. Everyone has an address and has consented.
"""

from datetime import date, timedelta

import pyarrow as pa

import buyagain

TODAY = date(2025, 9, 1)
CUSTOMERS = 120
CATALOGUE = pa.table(
    {
        "product": ["coffee", "filters", "mug", "decaf"],
        "name": ["House blend", "=Filters", "Mug", "Decaf"],
        "category": ["beans", "paper", "crockery", "beans"],
        "variant_id": ["111", "gid://shopify/ProductVariant/222", None, None],
        "url": ["https://shop.example/coffee", "javascript:alert(1)", None, None],
    }
)


def day(offset):
    return TODAY + timedelta(offset)


def orders_of(customer, days_ago, products=("coffee",), times=6, **cells):
    return [
        {
            "customer": customer,
            "product": product,
            "date": day(-days_ago - 30 * earlier),
            "quantity": 2.0 if product == "coffee" else 1.0,
            "amount": 10.0,
            "order": f"{customer}/{days_ago + 30 * earlier}",
            "email": f"{customer}@example.com",
            "consent": True,
            "subscription": False,
            **cells,
        }
        for earlier in range(times)
        for product in products
    ]


def regulars():
    baskets = ("coffee", "filters"), ("coffee",)
    return [r for n in range(CUSTOMERS) for r in orders_of(f"c{n}", 1 + n % 30, baskets[n % 2])]


def fitted(rows, out, database=None, **options):
    options = {"model": "frequency", "products": CATALOGUE, **options}
    return buyagain.fit(pa.Table.from_pylist(rows), out=out, database=database, **options)
