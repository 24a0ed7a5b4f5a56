"""What the simulated shop sells: categories, products, popularity and promotions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from buyagain.numeric.arrays import FloatArray, IntArray, starts_of

ORDERS = pa.schema(
    {
        "customer": pa.string(),
        "product": pa.string(),
        "date": pa.date32(),
        "quantity": pa.float64(),
        "amount": pa.float64(),
    }
)
# A category, the days that one regular pack lasts (0 for a durable), and its usual price.
# Popularity falls down the list, and a small shop stocks only the top of it.
KINDS = [
    ("Milk", 6, 1.4), ("Coffee", 21, 8.5), ("Dog food", 28, 19.0), ("Mugs", 0, 9.0),
    ("Bread", 5, 2.2), ("Detergent", 40, 11.0), ("Eggs", 11, 3.1), ("Toothpaste", 45, 3.4),
    ("Yoghurt", 8, 1.8), ("Frying pans", 0, 32.0), ("Cheese", 13, 4.6), ("Tea", 30, 3.9),
    ("Toilet paper", 24, 6.5), ("Apples", 9, 2.7), ("Pasta", 17, 1.6), ("Shampoo", 42, 5.2),
    ("Juice", 9, 2.9), ("Towels", 0, 14.0), ("Butter", 18, 3.3), ("Cereal", 16, 3.8),
    ("Chocolate", 12, 2.4), ("Cat litter", 20, 9.5), ("Rice", 32, 2.8), ("Nappies", 14, 13.0),
    ("Crisps", 11, 1.9), ("Washing-up liquid", 35, 2.3), ("Kettles", 0, 38.0), ("Beer", 12, 7.9),
    ("Chicken", 10, 6.4), ("Olive oil", 50, 8.9), ("Biscuits", 14, 2.1), ("Vitamins", 60, 12.0),
    ("Mineral water", 7, 3.0), ("Cat food", 15, 7.2), ("Knives", 0, 24.0), ("Soup", 19, 1.7),
    ("Bin bags", 48, 3.6), ("Jam", 38, 3.0), ("Soap", 30, 2.0), ("Flour", 55, 1.5),
    ("Salad", 7, 1.8), ("Deodorant", 52, 3.7), ("Lamps", 0, 29.0), ("Nuts", 23, 4.4),
    ("Ice cream", 20, 4.8), ("Razor blades", 65, 14.0), ("Honey", 62, 6.1), ("Wine", 15, 9.8),
    ("Paper towels", 22, 4.1), ("Umbrellas", 0, 17.0), ("Ketchup", 47, 2.6), ("Oats", 27, 2.0),
    ("Batteries", 90, 6.8), ("Sausages", 16, 4.3), ("Face cream", 70, 15.0), ("Sugar", 58, 1.6),
    ("Storage boxes", 0, 12.0), ("Tuna", 21, 2.5), ("Sponges", 44, 1.9), ("Water filters", 33, 7.5),
]  # fmt: skip
RANGES = ["", "Organic", "Budget", "Premium", "Family", "Imported", "Local", "Travel"]
BRANDS = [
    first + last
    for last in ("field", "brook", "wick", "mere", "holt")
    for first in ("Alder", "Bram", "Corn", "Dun", "Elm", "Fern", "Glen", "Haw")
]
STYLES = ["Classic", "Original", "Select", "Everyday", "Fine", "Simple", "Gold", "Pure"]
PACKS = [("regular", 1.0), ("large", 2.0), ("regular", 1.0), ("small", 0.6)]
PROMOTED_SHARE = 0.15


class Shelves(NamedTuple):
    """Category c owns products starts[c]:starts[c + 1], the most popular first."""

    starts: IntArray
    category_of: IntArray
    cumulative_popularity: FloatArray  # one entry more than products, from 0
    lasts_days: FloatArray  # of one pack; 0 for a durable
    prices: FloatArray
    promoted: IntArray  # by week and category: the product on offer, or -1


@dataclass(frozen=True)
class Goods:
    shelves: Shelves
    catalogue: pa.Table


def stock_shop(products: int, days: int, seed: int) -> Goods:
    """Draw a catalogue with long-tailed popularity, and each week's promotions."""
    random = np.random.default_rng([seed, 0])
    categories = min(max(1, products // 3), len(KINDS) * min(len(RANGES), 1 + products // 4000))
    appeal = (np.arange(categories) + 4.0) ** -0.8
    sizes = 1 + random.multinomial(products - categories, appeal**0.5 / (appeal**0.5).sum())
    starts = starts_of(sizes)
    category = np.repeat(np.arange(categories), sizes)
    place = np.arange(products) - starts[category]
    share = (place + 1.5) ** -1.1
    popularity = appeal[category] * share / np.bincount(category, share)[category]

    _, kind_days, kind_prices = (np.array(column) for column in zip(*KINDS, strict=True))
    kind = category % len(KINDS)
    pack = np.array([size for _, size in PACKS])[place % len(PACKS)]
    prices = np.round(kind_prices[kind] * pack**0.85 * random.lognormal(0, 0.25, products), 2)

    # Its own stream, so that a longer run keeps the promotions of a shorter one.
    draws = np.random.default_rng([seed, 1]).random((days // 7 + 1, categories, 2))
    on_offer = starts[:-1] + (sizes * draws[..., 1] ** 2).astype(np.int64)
    shelves = Shelves(
        starts,
        category,
        np.concatenate([[0.0], np.cumsum(popularity)]),
        kind_days[kind] * pack,
        prices,
        np.where(draws[..., 0] < PROMOTED_SHARE, on_offer, -1),
    )
    return Goods(shelves, _catalogue(category.tolist(), place.tolist(), prices))


def _catalogue(categories: list[int], places: list[int], prices: FloatArray) -> pa.Table:
    rows = []
    for number, (category, place) in enumerate(zip(categories, places, strict=True), 1):
        range_number, kind = divmod(category, len(KINDS))
        label = f"{RANGES[range_number]} {KINDS[kind][0]}".strip().capitalize()
        # Neighbouring products share a brand, so that each has another size beside it.
        round_number, brand_number = divmod(place // 2, len(BRANDS))
        brand = BRANDS[(brand_number + 7 * category) % len(BRANDS)]
        style = STYLES[(brand_number + round_number) % len(STYLES)]
        name = f"{brand} {style} {label.lower()}, {PACKS[place % len(PACKS)][0]}"
        rows.append({"product": f"P{number:05}", "name": name, "category": label, "brand": brand})
    return pa.Table.from_pylist(rows).append_column("price", pa.array(prices))
