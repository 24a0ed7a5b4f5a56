"""A fitted model with its ledger: what `fit` and `load` return."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from buyagain.days import DateLike
from buyagain.frames import FrameKind, as_frame, kind_of
from buyagain.orders.histories import Histories
from buyagain.ranking.company.cooccurrence import BoughtTogether
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender.audience import Audience, Customers, audience, stored_history
from buyagain.recommender.due import DueAnswers
from buyagain.recommender.intake import Intake, read
from buyagain.recommender.lists import RECOMMENDATIONS
from buyagain.recommender.live import Barred, Live
from buyagain.recommender.ranker import Ranker
from buyagain.recommender.together import partner_table
from buyagain.settings import Mode
from buyagain.state import open_state
from buyagain.statistics.shop import Shop
from buyagain.storage import folder
from buyagain.storage.version import Contents, read_version, write_version

if TYPE_CHECKING:
    from buyagain.orders.reading import Orders
    from buyagain.state.store import State

LIGHT_K = 30


class Recommender(Ranker, DueAnswers):
    """Answers for the customers that it knows, and for any other history."""

    def __init__(
        self,
        contents: Contents,
        *,
        path: Path | None = None,
        version: str | None = None,
        database: str | None = None,
        frame_kind: FrameKind | None = None,
    ) -> None:
        self.path, self.version, self.database = path, version, database
        self.frame_kind = frame_kind
        self._state: State | None = None
        self._forgotten: set[str] = set()  # until there is a folder to remember them
        self._hold(contents)

    def _hold(self, contents: Contents) -> None:
        super().__init__(contents.statistics, contents.models)
        self.contents, self.ledger, self.timing = contents, contents.ledger, contents.timing
        self.choices, self.folded = contents.choices, contents.folded
        self._together = contents.together

    def __repr__(self) -> str:
        models = ", ".join(f"{mode}={model.name}" for mode, model in self.models.items())
        return f"<Recommender {models}, {self.ledger.line_count:,} order lines>"

    @property
    def state(self) -> "State | None":
        """The folder's live database, if it has one. It is opened when first needed."""
        if self._state is None and self.path is not None:
            self._state = open_state(self.path, self.database, create=False)
        return self._state

    @property
    def live(self) -> Live:
        return Live(self, self.state)

    def read(self, orders: Any, options: Mapping[str, Any] | None = None) -> "Orders":
        """Read more orders as the first were read, in the same time zone for one."""
        return read(orders, self.reading_options(options))

    def reading_options(self, options: Mapping[str, Any] | None) -> dict[str, Any]:
        known = {"known_products": self.catalogue.table}  # for lines with a name but no SKU
        return {**known, **self.contents.reading, **(options or {})}

    def history(self, customer: str) -> Histories:
        """Return a stored customer's purchases, live events included."""
        return stored_history(self.live, customer)[1]

    def audience(self, customers: Customers, history: Any, at: DateLike | None) -> Audience:
        """Find who is asked about. To answer, another engine replaces this and `gathered`."""
        return audience(self, customers, history, at)

    def gathered(
        self,
        batches: Iterator[pa.RecordBatch],
        schema: pa.Schema,
        frame: FrameKind | None,
        history: Any,
    ) -> Any:
        """Return answers as one frame: of the kind asked for, or else of the kind given."""
        table = pa.Table.from_batches(batches, schema)
        return as_frame(table, frame or kind_of(history) or self.frame_kind)

    def recommend(
        self,
        customers: Customers = None,
        *,
        history: Any = None,
        mode: Mode = "again",
        at: DateLike | None = None,
        k: int = 10,
        rules: Rules = NO_RULES,
        model: str | None = None,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame of customer, rank, product, score, name and reason.

        It covers `customers`, or else everyone; with `history`, those in these orders alone.
        `at` is the morning asked about. `model` names a simple model to use instead.
        """
        batches = self.recommendations(
            customers, history=history, mode=mode, at=at, k=k, rules=rules, model=model
        )
        return self.gathered(batches, RECOMMENDATIONS, frame, history)

    def recommendations(
        self,
        customers: Customers = None,
        *,
        history: Any = None,
        mode: Mode = "again",
        at: DateLike | None = None,
        k: int = 10,
        rules: Rules = NO_RULES,
        model: str | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """As `recommend`, a batch at a time, for more rows than memory holds."""
        light = not self.chosen(mode, k, model).learns and k <= LIGHT_K
        asked = self.audience(customers, history, at)
        rules = self.live.rules(rules, asked.named)
        return asked.map(
            lambda ids, histories: self.batch(ids, histories, asked.day, mode, k, rules, model),
            "Recommending",
            light,
        )

    def bought_together(
        self,
        products: str | int | Iterable[str] | None = None,
        k: int = 10,
        *,
        rules: Rules = NO_RULES,
        frame: FrameKind | None = None,
    ) -> Any:
        """Return a frame of product, rank, partner, score and name, for `products` or else all.

        A partner shared at least three baskets with the product, so a list may be short.
        """
        table = self.partners(products, k, self.live.rules(rules))
        return as_frame(table, frame or self.frame_kind)

    def partners(
        self, products: str | int | Iterable[str] | None, k: int, rules: Rules
    ) -> pa.Table:
        """As `bought_together`, under these rules alone: it does not ask the live database."""
        if self._together is None:
            shop = Shop(self.ledger, self.catalogue, self.day, self.statistics.settings)
            self._together = BoughtTogether.fit(shop.sample, len(self.catalogue))
        return partner_table(self._together, self.selector("basket", rules), products, k)

    def update(
        self, orders: Any = None, *, products: Any = None, reading: Mapping[str, Any] | None = None
    ) -> Self:
        """Take in new orders and live events, and renew the sums. Fitted parts stay as they are."""
        orders = None if orders is None else self.read(orders, reading)
        intake = Intake.of(
            orders,
            products,
            self.state,
            old=self.contents,
            without=self._forgotten,
            reading={**self.contents.reading, **(reading or {})},
        )
        contents = intake.renewed(self.contents)
        if orders is not None:
            contents.reading = {**contents.reading, **orders.lasting_options}
        self._hold(contents)
        return self

    def forget(self, customers: str | Iterable[str]) -> Self:
        """Remove customers for good: from this object, and at once from its folder and database."""
        ids = [customers] if isinstance(customers, str) else list(map(str, customers))
        if self.path is None:
            self._forgotten.update(ids)
        else:
            from buyagain.recommender.forgetting import forget

            ids += forget(self.path, ids, self.database).removed
        self._hold(self.without(ids).contents)
        return self

    def without(self, customers: Iterable[str]) -> "Recommender":
        """Return a copy in memory from which some customers are gone."""
        intake = Intake.of(None, old=self.contents, without=list(customers))
        contents = intake.renewed(self.contents)
        shop = Shop(contents.ledger, intake.catalogue, self.day, self.statistics.settings)
        for mode, model in contents.models.items():
            if model.keeps_customers:
                contents.models[mode] = replace(model)
                contents.models[mode].fit(shop, mode)
        return Recommender(contents, database=self.database, frame_kind=self.frame_kind)

    def save(self, path: str | Path) -> Self:
        """Make this the live version of a model folder, less anyone whom that has forgotten."""
        path = Path(path)
        with folder.writing(path):
            state = open_state(path, self.database, create=bool(self._forgotten))
            if state and self._forgotten:
                state.forget(sorted(self._forgotten))
            gone = Barred.of(state).among(self.ledger)
            if gone:
                self._hold(self.without(gone).contents)
            with folder.new_version(path) as directory:
                write_version(self.contents, directory)
            self.path, self.version, self._state = path, folder.current_version(path), state
        return self


def load(path: str | Path, database: str | None = None, *, verify: bool = False) -> Recommender:
    """Open a model folder. `verify` tests the whole ledger for damage now, not on first use."""
    contents, version = read_version(Path(path), verify=verify)
    return Recommender(contents, path=Path(path), version=version, database=database)
