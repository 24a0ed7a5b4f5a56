"""The pure scorer: answers for histories that the caller holds. Every interface ends here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain

import numpy as np
import pyarrow as pa

from buyagain.errors import UsageError
from buyagain.ledger.catalogue import Catalogue
from buyagain.ledger.histories import Histories
from buyagain.ledger.shard import gender_codes
from buyagain.models.base import Model
from buyagain.models.registry import AUTO, SIMPLE, create
from buyagain.numeric.arrays import AnyArray, FloatArray, IntArray
from buyagain.numeric.top_k import Scored
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.ranking.selection import Ranking, Selector
from buyagain.recommender.answering.due import DueProduct, DueSettings, as_due_products, due_batch
from buyagain.recommender.answering.lists import Recommendation, as_batch, as_recommendations
from buyagain.settings import Mode, checked_mode, column_key
from buyagain.statistics.products import ProductStatistics
from buyagain.timing import Due, Timing
from buyagain.timing.model import Unlearned

CACHED_RULES = 64
CACHED_FILTER_BYTES = 50_000


class Scorer:
    """Fitted models with one day's statistics. It holds no customer, so it is small to send."""

    def __init__(
        self,
        statistics: ProductStatistics,
        models: Mapping[Mode, Model],
        timing: Timing | Unlearned | None,
        renamed: Mapping[str, str],
    ) -> None:
        self.statistics, self.models, self.renamed = statistics, models, renamed
        self._timing = timing
        self._selectors = lru_cache(CACHED_RULES)(partial(Selector, statistics))

    @property
    def timing(self) -> Timing | None:
        return self._timing if isinstance(self._timing, Timing) else None

    def selector(self, mode: Mode, rules: Rules) -> Selector:
        """Return the rules worked out. Long filters are not kept, or callers could pin memory."""
        if rules is not NO_RULES:
            filters = chain(rules.exclude, rules.categories, rules.exclude_categories)
            if sum(len(text) + 50 for text in filters) > CACHED_FILTER_BYTES:
                return Selector(self.statistics, mode, rules)
        return self._selectors(mode, replace(rules, hidden={}) if rules.hidden else rules)

    @property
    def catalogue(self) -> Catalogue:
        return self.statistics.catalogue

    @property
    def day(self) -> int:
        """The day after the newest order, as a day number."""
        return self.statistics.day

    def model_for(self, mode: Mode, k: int = 1, name: str | None = None) -> Model:
        """Check a request, and return the mode's fitted model or a simple one by name."""
        if k < 1:
            raise UsageError(f"k is {k}. Ask for 1 or more products.")
        fitted = self.models.get("again" if checked_mode(mode) == "again" else "basket")
        if fitted and name in (None, AUTO, fitted.name):
            return fitted
        if name in SIMPLE:
            return create(name)
        if fitted is None:
            raise UsageError(f"The model was not fitted for mode {mode}. Fit it with all modes.")
        raise UsageError(
            f"Model {name!r} is not in this folder. Choose {fitted.name}, which is, or one that "
            f"needs no fit: {', '.join(SIMPLE)}."
        )

    def history_from(
        self,
        products: Sequence[str],
        days: Sequence[int],
        quantities: Sequence[float | None] | None = None,
        amounts: Sequence[float | None] | None = None,
        age: float | None = None,
        gender: str | None = None,
        attributes: Mapping[str, object] | None = None,
    ) -> Histories:
        """Make one history from lines in any order. Unknown products are left out.

        A quantity of 0 is no purchase. Only a basket's total matters, however its lines share it.
        `attributes` are the customer's values in the columns that were named as features.
        """
        known, renamed = self.catalogue.numbers, self.renamed
        if renamed:
            products = [renamed.get(product, product) for product in products]
        numbers = np.array([known.get(product, -1) for product in products], np.int32)
        units = np.ones(len(numbers)) if quantities is None else np.array(quantities, np.float64)
        units[np.isnan(units)] = 1
        paid = np.full(len(numbers), np.nan) if amounts is None else np.array(amounts, np.float64)
        lines: list[AnyArray] = [numbers, np.array(days, np.int32), units, paid]
        if (numbers < 0).any():
            lines = [column[numbers >= 0] for column in lines]
        person = Histories.blank(1)
        person.ages, person.genders = np.array([age], np.float32), gender_codes([gender])
        if attributes:
            person.attributes = dict(map(self._attribute, attributes.items()))
        return person.with_lines(np.zeros(len(lines[0]), np.int32), *lines)

    def _attribute(self, given: tuple[str, object]) -> tuple[str, AnyArray]:
        (name, value), features = given, self.statistics.settings.features
        if column_key(name) not in features:
            raise UsageError(
                f"The model has no feature {name[:60]!r}. It has: {', '.join(features) or 'none'}."
            )
        return column_key(name), np.array([None if value is None else str(value)], object)

    def rank(
        self,
        histories: Histories,
        day: int,
        mode: Mode = "again",
        k: int = 10,
        rules: Rules = NO_RULES,
        model: str | None = None,
        customers: Sequence[str] | pa.StringArray | None = None,
    ) -> Ranking:
        """Rank for purchases up to and on `day`. `customers` are ids to find in `rules.hidden`."""
        return self._rank(self.counted(histories, day), day, mode, k, rules, model, customers)

    def answer(
        self,
        history: Histories,
        day: int,
        mode: Mode = "again",
        k: int = 10,
        rules: Rules = NO_RULES,
        model: str | None = None,
        customer: str | None = None,
    ) -> list[Recommendation]:
        """As `rank` for one customer, with names and reasons."""
        history = self.counted(history, day)
        named = None if customer is None else [customer]
        ranking = self._rank(history, day, mode, k, rules, model, named)
        return as_recommendations(ranking, history, self.statistics, day)

    def recommendation_batch(
        self,
        customers: pa.StringArray,
        histories: Histories,
        day: int,
        mode: Mode = "again",
        k: int = 10,
        rules: Rules = NO_RULES,
        model: str | None = None,
    ) -> pa.RecordBatch:
        """As `rank`, as rows of RECOMMENDATIONS."""
        histories = self.counted(histories, day)
        ranking = self._rank(histories, day, mode, k, rules, model, customers)
        return as_batch(customers, ranking, histories, self.statistics, day)

    def fitted_timing(self) -> Timing:
        if self.timing is None:
            raise UsageError("This model was fitted without due dates. Fit it again with them.")
        return self.timing

    def due_for(
        self,
        customers: pa.StringArray,
        histories: Histories,
        day: int,
        settings: DueSettings,
        rules: Rules,
        k: int | None = None,
    ) -> pa.RecordBatch:
        """Return each customer's first k rows of DUE that the rules allow, or all of them."""
        histories = self.counted(histories, day)
        due = self._due(histories, day, settings, rules, k, customers)
        return due_batch(customers, due, histories, self.statistics, day)

    def due_answer(
        self,
        history: Histories,
        day: int,
        settings: DueSettings,
        rules: Rules = NO_RULES,
        k: int | None = None,
        customer: str | None = None,
    ) -> list[DueProduct]:
        """As `due_for` for one customer, as plain objects."""
        history, named = self.counted(history, day), None if customer is None else [customer]
        due = self._due(history, day, settings, rules, k, named)
        return as_due_products(due, history, self.statistics, day)

    def _due(
        self,
        histories: Histories,
        day: int,
        settings: DueSettings,
        rules: Rules,
        k: int | None,
        customers: Sequence[str] | pa.StringArray | None,
    ) -> Due:
        timing, pairs, hidden = self.fitted_timing(), histories.pairs, self.hidden(rules, customers)
        timing.check(*settings)

        def likeliest(chances: FloatArray) -> IntArray:
            scores = np.where(chances >= settings.min_probability, chances, -np.inf)
            scored, count = Scored(pairs.starts, pairs.products, scores), k or len(self.catalogue)
            selector = self.selector("basket", rules)
            return selector.select(scored, histories, day, count, hidden, fill=False).pairs

        forecasts = timing.of(histories, self.statistics)
        return forecasts.due(day, settings.within, settings.horizon, likeliest)

    def hidden(
        self, rules: Rules, customers: Sequence[str] | pa.StringArray | None
    ) -> list[IntArray] | None:
        """Return the products that each customer has hidden, if anyone has."""
        if not rules.hidden or customers is None:
            return None
        ids = customers.to_pylist() if isinstance(customers, pa.Array) else customers
        return [self.catalogue.known(rules.hidden.get(one, ())) for one in ids]

    def counted(self, histories: Histories, day: int) -> Histories:
        """Return the purchases up to and on `day`, within the look-back window."""
        counted, lookback = histories.days <= day, self.statistics.settings.lookback_days
        return histories.where(
            counted & (histories.days >= day - lookback) if lookback else counted
        )

    def _rank(
        self,
        histories: Histories,
        day: int,
        mode: Mode,
        k: int,
        rules: Rules,
        model: str | None,
        customers: Sequence[str] | pa.StringArray | None,
    ) -> Ranking:
        chosen, selector = self.model_for(mode, k, model), self.selector(mode, rules)
        return chosen.rank(selector, histories, day, k, self.hidden(rules, customers))
