"""What a first pull, a quiet night and a first `publish` cost, against the tests' stand-ins.

The stand-ins repeat a small shop under new ids. They answer at once and never throttle, so the
times are buyagain's own share. Shopify's needs the schema that .ci/fetch-shopify gets.
"""

import os
import sys
import tempfile
from contextlib import chdir
from datetime import timedelta

from benchmarks.processes import cost_of
from benchmarks.tables import arguments, publish
from tests.standins.mailers import Klaviyo
from tests.standins.shop import TODAY, coffee_shop
from tests.standins.shopify import Shopify
from tests.standins.woocommerce import WooCommerce

CUSTOMERS, LINES = 250, 1_500  # of the small shop


class LargeShopify(Shopify):
    copies = 1

    def bulk_result(self, document):
        count, body = super().bulk_result(document)

        def copy(number):
            text = body().replace(b'"#', b'"#%d-' % number).replace(b"@", b".%d@" % number)
            for kind in (b"/Order/", b"/LineItem/", b"/Customer/"):
                text = text.replace(kind, b"%s%d" % (kind, number + 1))
            return text

        return count * self.copies, lambda: map(copy, range(self.copies))

    def metafieldsSet(self, info, metafields):
        return {"userErrors": []}


class LargeWooCommerce(WooCommerce):
    copies = 1

    def _orders(self, asked):
        orders, view = super()._orders(asked)
        if "modified_after" in asked:
            return orders, view

        def copy(place):
            order = view(orders[place % len(orders)])
            email = order["billing"]["email"].replace("@", f".{place // len(orders)}@")
            return order | {"id": place + 1, "number": str(place), "billing": {"email": email}}

        return range(len(orders) * self.copies), copy


def measured(label, words, *services):
    environment = dict(os.environ)
    for service in services:
        environment |= service.environment
        service.requests.clear()
    seconds, gigabytes = cost_of([sys.executable, "-m", "buyagain", *words.split()], environment)
    calls = sum(len(service.requests) for service in services)
    return label, f"{calls:,}", f"{seconds:.1f}", f"{gigabytes:.2f}"


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--lines", type=int, default=1_000_000)
    options = parser.parse_args()
    rows = []
    for name, kind in (("Shopify", LargeShopify), ("WooCommerce", LargeWooCommerce)):
        shop = coffee_shop(CUSTOMERS)
        with kind(shop) as platform, tempfile.TemporaryDirectory() as folder, chdir(folder):
            for lines in (options.lines // 4, options.lines):
                platform.copies = -(-lines // LINES)
                label = f"{name}: `inspect` of {lines:,} lines"
                rows.append(measured(label, f"inspect {platform.url}", platform))
            rows.append(measured("`fit` on them", f"fit {platform.url} --out model", platform))
            shop.now += timedelta(1)
            rows.append(measured("`update` on a quiet night", "update model", platform))
            with Klaviyo() as klaviyo:
                for to, service in {"shopify": platform, "klaviyo": klaviyo}.items():
                    for when in ("first", "again") if kind is LargeShopify else ():
                        words = f"publish model --to {to} --at {TODAY}"
                        rows.append(measured(f"`publish --to {to}`, {when}", words, service))
    publish("connectors", ["", "Calls", "Seconds", "Peak GB"], rows, options.write)


if __name__ == "__main__":
    main()
