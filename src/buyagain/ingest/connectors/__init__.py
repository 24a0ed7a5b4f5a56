"""Shops that are read through their own API. A new one is a `Connector` and a line here."""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from buyagain.ingest.connectors.connector import Connector

# By the scheme of a shop's URL. They are imported on first use, as files need no HTTP client.
CONNECTORS = {
    "shopify": "shopify.Shopify",
    "woocommerce": "woocommerce.WooCommerce",
}


def is_shop(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(
        tuple(f"{scheme}://" for scheme in CONNECTORS)
    )


def connect(url: str, known: Mapping[str, Mapping[str, Any]] | None = None) -> "Connector":
    """Return a shop's connector. `known` has, by URL, what earlier pulls left to remember."""
    scheme, _, address = url.partition("://")
    module, _, name = CONNECTORS[scheme.lower()].partition(".")
    connector: Connector = getattr(importlib.import_module(f"{__name__}.{module}"), name)(address)
    connector.memory = dict((known or {}).get(connector.url, {}))
    return connector
