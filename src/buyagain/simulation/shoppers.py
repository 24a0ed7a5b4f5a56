"""How simulated customers shop. Each has a random stream of their own."""

from typing import NamedTuple

import numpy as np

from buyagain.numeric.arrays import FloatArray
from buyagain.numeric.kernels import compiled_kernel, kernel
from buyagain.simulation.goods import Shelves

OFFER_PRICE = 0.75


class Habits(NamedTuple):
    visit_gap: float  # mean days between visits; 0 means coming only when something runs out
    needs: float  # mean number of consumables that a customer keeps at home, beyond the first
    impulses: float  # mean unplanned lines a visit
    dropout: float  # mean chance of never coming back after a visit
    newcomers: float  # share of customers who first come during the run


GROCER = Habits(visit_gap=6.0, needs=22.4, impulses=1.6, dropout=0.012, newcomers=0.15)
SPARSE = Habits(visit_gap=0.0, needs=0.5, impulses=0.3, dropout=0.5, newcomers=1.0)


@kernel
def _pick(cumulative: FloatArray, start: int, end: int) -> int:
    """Draw one of the products start:end by popularity."""
    target = cumulative[start] + np.random.random() * (cumulative[end] - cumulative[start])
    while end - start > 1:
        middle = (start + end) // 2
        start, end = (middle, end) if cumulative[middle] <= target else (start, middle)
    return start


@compiled_kernel
def shop(
    shelves: Shelves, habits: Habits, first: int, last: int, days: int, seed: int
) -> FloatArray:
    """Return rows of customer, product, day, quantity and amount for customers first:last."""
    starts, category_of, popularity, lasts_days, prices, promoted = shelves
    products = len(prices)
    # Slicing gives numba the type of an empty list.
    lines = [(0, 0, 0, 0, 0.0)][:0]
    basket_of = np.full(products, -1)
    baskets = 0
    for customer in range(first, last):
        # An odd multiplier gives every customer a different 32-bit seed.
        np.random.seed((seed + customer * 2654435761) % 2**32)
        gap = habits.visit_gap * np.exp(0.5 * np.random.standard_normal())
        appetite = np.exp(0.4 * np.random.standard_normal() - 0.08)
        dropout = habits.dropout * 2 * np.random.random()
        loyalty = 0.55 + 0.4 * np.random.random()
        weekday = int(7 * np.random.random() ** 0.7)
        is_new = np.random.random() < habits.newcomers
        day = int(np.random.random() * (days if is_new else min(gap, days)))

        # A need is a favourite product, the day it runs out, a pace and a usual quantity.
        favourites, runs_out, paces, usual = [0][:0], [0.0][:0], [0.0][:0], [0][:0]
        needs = 1 + int(habits.needs * appetite + np.random.random())
        for _ in range(8 * needs):
            product = _pick(popularity, 0, products)
            is_met = lasts_days[product] == 0
            for other in favourites:
                is_met |= category_of[other] == category_of[product]
            if not is_met and len(favourites) < needs:
                favourites.append(product)
                paces.append(np.exp(0.35 * np.random.standard_normal()))
                usual.append(1 + int(np.random.random() ** 6 * 3))
                in_stock = np.random.random() * lasts_days[product] * paces[-1] * usual[-1]
                runs_out.append(day + in_stock if gap else float(day))

        lines_before = len(lines)
        while day < days:
            baskets += 1
            offers = promoted[day // 7]
            impulses = int(2 * habits.impulses * np.random.random() + np.random.random())
            for turn in range(len(favourites) + impulses + 1):
                if turn < len(favourites):
                    product, quantity = favourites[turn], usual[turn]
                    category = category_of[product]
                    is_low = runs_out[turn] <= day + max(gap / 2, 4.0)
                    is_offered = offers[category] == product
                    if np.random.random() > (0.85 if is_low else 0.3 if is_offered else 0.015):
                        continue
                    if offers[category] >= 0 and np.random.random() < 0.3:
                        product = offers[category]
                    elif np.random.random() > loyalty:
                        product = _pick(popularity, starts[category], starts[category + 1])
                        if np.random.random() < 0.2:
                            favourites[turn] = product
                    if np.random.random() < (0.5 if offers[category] == product else 0.1):
                        quantity += 1 + int(2 * np.random.random())
                    supply = quantity * lasts_days[product] * paces[turn]
                    supply *= np.exp(0.2 * np.random.standard_normal())
                    runs_out[turn] = max(runs_out[turn], day) + supply
                elif turn < len(favourites) + impulses or len(lines) == lines_before:
                    # The spare last turn makes sure that every customer buys something.
                    product, quantity = _pick(popularity, 0, products), 1
                    category = category_of[product]
                    if offers[category] >= 0 and np.random.random() < 0.6:
                        product = offers[category]
                else:
                    continue
                if basket_of[product] != baskets:
                    basket_of[product] = baskets
                    price = prices[product] * (OFFER_PRICE if offers[category] == product else 1)
                    lines.append((customer, product, day, quantity, price * quantity))

            if np.random.random() < dropout:
                break
            if gap:
                day += 1 + int(gap * -np.log(np.random.random() * np.random.random()) / 2)
                if (weekday - day) % 7 <= 2 and np.random.random() < 0.6:
                    day += (weekday - day) % 7
            else:
                soonest = float(days)
                for run_out in runs_out:
                    soonest = min(soonest, run_out)
                day = max(day + 1, int(soonest - 5 * np.log(np.random.random()) - 3))

    table = np.empty((5, len(lines)))
    for row, line in enumerate(lines):
        table[0, row], table[1, row], table[2, row], table[3, row], table[4, row] = line
    return table
