"""What a named column adds, on a simulated shop where it tells much, and one that tells nothing."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

import buyagain
from benchmarks.tables import arguments, publish
from buyagain.ranking.metrics import paired_difference
from buyagain.settings import FITTED_MODES

SEGMENTS = ("home", "office", "cafe", "hotel")
PRODUCTS = 40


def segmented_shop(customers: int, seed: int = 0) -> tuple[pa.Table, pa.Table, pa.Table]:
    """Return orders, a customer list and a catalogue.

    A first order is four products at random, and up to three more orders follow. In those, a
    product is 6 times as likely if it suits the customer's segment, 6 times if it has the scent
    that they first chose most, and 8 times if they have had it. `lot` and `shelf` tell nothing.
    """
    random, rows = np.random.default_rng(seed), []
    suits, scents, shelves = (random.permutation(PRODUCTS) % kinds for kinds in (4, 8, 8))
    segments = random.integers(len(SEGMENTS), size=customers)
    for customer, segment in enumerate(segments):
        basket, day = random.choice(PRODUCTS, 4, replace=False), random.integers(-30, 180)
        odds = np.where(suits == segment, 6.0, 1.0)
        odds *= np.where(scents == np.bincount(scents[basket]).argmax(), 6, 1)
        had = np.zeros(PRODUCTS, bool)
        for _ in range(random.integers(1, 5)):
            on = date(2025, 1, 1) + timedelta(int(day))
            rows += [(f"c{customer}", f"p{n:02}", on) for n in basket if day < 180]
            had[basket], day = True, day + random.integers(7, 35)
            now = odds * np.where(had, 8, 1)
            basket = random.choice(PRODUCTS, 2, replace=False, p=now / now.sum())
    listed = {
        "customer": [f"c{n}" for n in range(customers)],
        "Segment": np.array(SEGMENTS)[segments],
        "lot": random.integers(4, size=customers),
    }
    catalogue = {
        "product": [f"p{n:02}" for n in range(PRODUCTS)],
        "scent": scents,
        "shelf": shelves,
    }
    orders = pa.table(list(zip(*rows, strict=True)), ["customer", "product", "date"])
    return orders, pa.table(listed), pa.table(catalogue)


def main() -> None:
    asked, rows = arguments(__doc__, data=False).parse_args(), []
    orders, customers, catalogue = segmented_shop(6_000, seed=1)
    for mode in FITTED_MODES:
        without = None
        for features in ("", "segment", "scent", "lot,shelf"):
            found = buyagain.evaluate(
                [orders, customers], products=catalogue, models="auto", mode=mode, due=False,
                features=features,
            )  # fmt: skip
            scores = np.concatenate([fold.values["auto"][found.headline] for fold in found.folds])
            without = scores if without is None else without
            tested = np.concatenate([fold.customers for fold in found.folds])
            gain = paired_difference(scores - without, tested)
            interval = f"{gain.low:+.3f} to {gain.high:+.3f}" * bool(features)
            counting = found.metrics["frequency"][found.headline]
            means = f"{found.metrics['auto'][found.headline]:.3f}", interval, f"{counting:.3f}"
            rows.append([f"{mode}, {found.headline}", features or "none", *means])
    header = ["mode", "features", "auto", "gain over none (95%)", "frequency"]
    publish("named-features", header, rows, asked.write)


if __name__ == "__main__":
    main()
