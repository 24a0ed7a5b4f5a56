"""What may be listed. Python, the command line and HTTP all go through these rules."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from buyagain.errors import UsageError
from buyagain.keys import key

if TYPE_CHECKING:  # the command line reads its flags from here, before it loads any of this
    from buyagain.numeric.arrays import BoolArray
    from buyagain.statistics.products import ProductStatistics

ID_SETS = ("unavailable", "available", "exclude", "categories", "exclude_categories")


@dataclass(frozen=True)
class Rules:
    """Rules apply before the cut to k, so the next best products move up.

    Equal rules share their working, so a service pays for a long stock list once.
    """

    unavailable: Collection[str] = key(frozenset(), "This product is out of stock.", "ID")
    # Back in stock, although the catalogue or its sales say otherwise.
    available: Collection[str] = frozenset()
    exclude: Collection[str] = key(frozenset(), "Never list this product.", "ID")
    categories: Collection[str] = key(frozenset(), "List only this category.", "NAME", "category")
    exclude_categories: Collection[str] = key(
        frozenset(), "Never list this category.", "NAME", "exclude-category"
    )
    per_category: int | None = key(None, "At most so many from a category.")
    # Each customer's "don't show this again".
    hidden: Mapping[str, Collection[str]] = field(default_factory=dict, compare=False)
    # Lets mode `again` show what the customer bought on the day itself.
    include_today: bool = False

    def __post_init__(self) -> None:
        for name in ID_SETS:
            value: Any = getattr(self, name)
            if not isinstance(value, frozenset):
                values = [value] if isinstance(value, str) else value
                object.__setattr__(self, name, frozenset(map(str, values)))
        if self.per_category is not None and self.per_category < 1:
            raise UsageError(f"The cap per category is {self.per_category}. Give 1 or more.")

    def within(self, shop: "Rules") -> "Rules":
        """Return these rules, narrowed so that they allow nothing that the shop's forbid."""
        if self is NO_RULES or shop == NO_RULES:
            return self if shop == NO_RULES else shop
        ours, theirs = ({name.lower() for name in own.categories} for own in (self, shop))
        return replace(
            self,
            unavailable={*self.unavailable, *shop.unavailable},
            exclude={*self.exclude, *shop.exclude},
            categories=ours or theirs,
            exclude_categories={*self.exclude_categories, *shop.exclude_categories}
            | (ours - theirs if theirs else set()),
            per_category=min(filter(None, [self.per_category, shop.per_category]), default=None),
        )

    def allowed(self, statistics: "ProductStatistics") -> "BoolArray":
        """Mark the products that anyone may be shown."""
        from buyagain.statistics.availability import on_sale

        catalogue, allowed = statistics.catalogue, statistics.derived(on_sale).copy()
        allowed[catalogue.known(self.available)] = True
        allowed[catalogue.known(self.unavailable)] = False
        allowed[catalogue.known(self.exclude)] = False
        if self.categories:
            allowed &= catalogue.in_categories(self.categories)
        if self.exclude_categories:
            allowed &= ~catalogue.in_categories(self.exclude_categories)
        return allowed


NO_RULES = Rules()
