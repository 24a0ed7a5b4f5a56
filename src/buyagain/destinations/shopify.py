"""Shopify: each customer's list in a metafield, which buy-it-again.liquid shows in the theme."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from buyagain.destinations.destination import Person, Publisher
from buyagain.errors import RejectedError, ServiceError, UsageError
from buyagain.ingest.connectors.shopify_api import AdminApi

SECTION = Path(__file__).with_name("buy-it-again.liquid")
METAFIELD = {"namespace": "buyagain", "key": "list"}
SET = """mutation ($metafields: [MetafieldsSetInput!]!) {
  metafieldsSet(metafields: $metafields) { userErrors { code message } }
}"""
DELETE = """mutation ($metafields: [MetafieldIdentifierInput!]!) {
  metafieldsDelete(metafields: $metafields) { userErrors { message } }
}"""


class ShopifyShelf(Publisher):
    name, content, batch_size = "Shopify", "shelf", 25

    def __init__(self, target: str) -> None:
        if "://" not in target:
            raise UsageError(
                "The model is not connected to Shopify, so it lacks Shopify's numbers for "
                "customers and variants. Connect it with: buyagain update MODEL shopify://SHOP"
            )
        self.api = AdminApi(target.partition("://")[2])

    def check_publishing(self) -> None:
        self.api.require("write_customers")

    def address(self, person: Person) -> str | None:
        return None if person.shop_id is None else f"gid://shopify/Customer/{person.shop_id}"

    def write(self, values: Mapping[str, Any]) -> None:
        self.check_publishing()
        metafields = [
            METAFIELD | {"ownerId": owner, "type": "json", "value": _encoded(shelf)}
            for owner, shelf in values.items()
        ]
        for error in self.api.query(SET, metafields=metafields)["metafieldsSet"]["userErrors"]:
            said = f"Shopify answered: {self.api.http.quoted(error['message'])}"
            is_ours = error["code"] not in ("APP_NOT_AUTHORIZED", "INTERNAL_ERROR")
            raise RejectedError(said) if is_ours else ServiceError(f"{said}. Try again later.")

    def remove(self, addresses: Sequence[str]) -> None:
        self.check_publishing()
        metafields = [METAFIELD | {"ownerId": owner} for owner in addresses]
        for error in self.api.query(DELETE, metafields=metafields)["metafieldsDelete"][
            "userErrors"
        ]:
            raise RejectedError(f"Shopify answered: {self.api.http.quoted(error['message'])}")


def _encoded(shelf: Mapping[str, Any]) -> str:
    """A theme finds a product by its handle, and takes price and stock from the shop itself."""
    items = [
        {"handle": unquote(page[1]), "variant": int(item["variant_id"])}
        for item in shelf["items"]
        if (page := re.search(r"/products/([^/?#]+)", item["url"] or ""))
        and (item["variant_id"] or "").isdecimal()
    ]
    return msgspec.json.encode({"last_order": shelf["last_order"], "items": items}).decode()
