"""Shrinkage: a product's estimate towards its category's, that towards the shop's, and the shop's
towards a guess. Each estimate has an entry for every product, and a last one for the shop."""

from typing import NamedTuple

import numpy as np

from buyagain.numeric.arrays import BoolArray, FloatArray, IntArray

# The observations that a wider estimate is worth: unless it is fitted, and at the most.
SHRINKAGE, MAX_SHRINKAGE = 5.0, 30.0
# Before any evidence: the variance of ln gaps within a product, and between products.
GUESSED_WITHIN, GUESSED_BETWEEN = 0.2, 0.5


class Pool(NamedTuple):
    categories: IntArray  # each product's, 0 for none

    def sums(self, products: IntArray, terms: FloatArray | BoolArray | None = None) -> FloatArray:
        return np.bincount(products, terms, len(self.categories)).astype(float)

    def mean(
        self, products: IntArray, terms: FloatArray, weights: FloatArray | None, guess: FloatArray
    ) -> FloatArray:
        return self.ratio(self.sums(products, terms), self.sums(products, weights), guess)

    def ratio(
        self,
        totals: FloatArray,
        counts: FloatArray,
        guess: FloatArray,
        shrinkage: float = SHRINKAGE,
    ) -> FloatArray:
        weight = min(shrinkage, 1.0)
        shop = (totals.sum() + weight * guess) / (counts.sum() + weight)
        category_totals = np.bincount(self.categories, totals) + shrinkage * shop
        category = category_totals / (np.bincount(self.categories, counts) + shrinkage)
        product_totals = totals + shrinkage * category[self.categories]
        return np.append(product_totals / (counts + shrinkage), shop)

    def fitted_shrinkage(
        self, products: IntArray, values: FloatArray, weights: FloatArray
    ) -> float:
        """Return the variance within products over that between them, by the method of moments."""
        counts, totals = self.sums(products, weights), self.sums(products, weights * values)
        means, count = totals / np.maximum(counts, 1e-9), counts.sum() + 1
        fitted = (self.sums(products, weights**2) / np.maximum(counts, 1e-9)).sum()
        squares = (weights * (values - means[products]) ** 2).sum()
        within = (squares + GUESSED_WITHIN) / (count - fitted)
        apart = (counts * (means - totals.sum() / max(count - 1, 1e-9)) ** 2).sum()
        between = (max(apart - within * fitted, 0) + GUESSED_BETWEEN) / count
        return float(min(within / between, MAX_SHRINKAGE))
