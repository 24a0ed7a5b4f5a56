"""The public object, which `fit` and `load` return."""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from buyagain.output import notebook
from buyagain.output.frames import FrameKind, as_frame
from buyagain.progress import log
from buyagain.recommender import describing
from buyagain.recommender.answering.answers import Answers
from buyagain.recommender.lifecycle import saving
from buyagain.recommender.lifecycle.builder import LedgerBuilder, read_changes, reading_options
from buyagain.recommender.lifecycle.forgetting import forget
from buyagain.recommender.lifecycle.off_sale import note_off_sale, successor_table
from buyagain.recommender.lifecycle.pickling import Erasures, Pickled
from buyagain.recommender.lifecycle.promotions import promotion_days
from buyagain.statistics.availability import with_listing
from buyagain.storage.version import read_version


class Recommender(Answers):
    """A fitted model with its ledger. Beside answering, it updates, forgets and saves."""

    @cached_property
    def _forgotten(self) -> Erasures:
        return Erasures()

    def __repr__(self) -> str:
        models = ", ".join(f"{mode}={model.name}" for mode, model in self.models.items())
        return f"<Recommender {models}, {self.ledger.line_count:,} order lines>"

    def _repr_html_(self) -> str:
        overview = describing.overview(self.contents, self.path)
        return notebook.html_of([overview, describing.most_reordered(self.contents)], 2)

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("path", "version", "database", "frame_kind")}

    def __getstate__(self) -> Pickled:
        self._catch_up_on_erasures()
        return Pickled.of(self.contents, self._forgotten, self._options())

    def __setstate__(self, pickled: Pickled) -> None:
        contents, options = pickled.restored()
        Recommender.__init__(self, contents, **options)
        self._forgotten = pickled.erasures

    def __deepcopy__(self, memo: dict[int, Any]) -> "Recommender":
        """Unlike a pickle, a copy stays in this process, and so keeps the database's password."""
        twin = Recommender(copy.deepcopy(self.contents, memo), **self._options())
        twin._forgotten = copy.deepcopy(self._forgotten)
        return twin

    def _catch_up_on_erasures(self) -> None:
        """Drop whom the folder has forgotten since it was read, before the orders go elsewhere."""
        if self.state and (gone := saving.forgotten_in(self.ledger, self.state.forgotten())):
            self._forgotten.ids.update(gone)
            self.hold(saving.without(self.contents, gone))

    def update(
        self,
        orders: Any = None,
        *,
        products: Any = None,
        promotions: Any = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Self:
        """Take in new orders and live events, and renew the sums. Fitted parts stay as they are.

        Without `orders`, the shops that the model came from are asked what has changed.
        `promotions` replaces the calendar of promotion days.
        """
        days = None if promotions is None else promotion_days(promotions, reading)
        orders = read_changes(self.contents, orders, reading)
        if orders is not None:
            self._forgotten.recognise(orders)
        builder = LedgerBuilder.of(
            orders,
            products,
            self.state,
            old=self.contents,
            without=self._forgotten.ids,
            reading=reading_options(self.contents, reading),
        )
        contents = builder.renewed(self.contents)
        contents.statistics = with_listing(contents.statistics)
        self.hold(contents)
        if (timing := self.timing) and days is not None:
            self._timing = contents.timing = timing.with_promotions(days)
        note_off_sale(contents)
        return self

    def successors(self, *, frame: FrameKind | None = None) -> Any:
        """Return a frame of old, new and name, for SKUs that seem renamed. It is a `sku_map`."""
        return as_frame(successor_table(self.contents), frame or self.frame_kind)

    def forget(self, customers: str | Iterable[str]) -> Self:
        """Remove customers for good: from this object, and at once from its folder and database."""
        ids = [customers] if isinstance(customers, str) else list(map(str, customers))
        if self.path is None:
            self._forgotten.ids.update(ids)
        else:
            done = forget(self.path, ids, self.database)
            ids += done.removed
            if done.unknown:
                log.warning(
                    "Nothing was held under %d of the ids, which are barred all the same. If one "
                    "was mistyped, `buyagain forget --undo` takes that back.", len(done.unknown),
                )  # fmt: skip
        self.hold(saving.without(self.contents, ids))
        return self

    def save(self, path: str | Path, *, replace: bool = False) -> Self:
        """Make this the live version of a model folder, less anyone whom that has forgotten.

        Orders that only the folder has are kept, unless `replace` is set.
        """
        if self.path not in (None, Path(path)):
            self._catch_up_on_erasures()
        self._forgotten.recognise_in_folder(Path(path))
        saved = saving.save(self.contents, Path(path), self.database, self._forgotten.ids, replace)
        self.hold(saved.contents)
        self.path, self.version, self._state = Path(path), saved.version, None
        return self


def load(path: str | Path, database: str | None = None, *, verify: bool = False) -> Recommender:
    """Open a model folder. `verify` tests the whole ledger for damage now, not on first use."""
    contents, version = read_version(Path(path), verify=verify)
    return Recommender(contents, path=Path(path), version=version, database=database)
