"""Which copy of an order stands when several have arrived: the rule, on Python objects."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeAlias

from buyagain.ledger.records import Kind

# A row of LINES, with dates as numbers. Its `source` numbers the sources in the order of arrival.
# `is_piece` marks files that may have been cut in the middle of an order, and `is_forgotten`
# the lines of customers who will be left out after the merge.
Line: TypeAlias = dict[str, Any]

# The ledger comes first, then each live event, then the files.
LEDGER, FIRST_EVENT, FIRST_FILE = 0, 1, 1 << 30
# What an equal copy passes on to the one that is kept: the greater of the two values.
INHERITED = ("seen", "updated_at", "net_until", "live", "shop_id")


class Copy:
    """The lines of one order or refund, as one source has them."""

    def __init__(self, lines: list[Line]) -> None:
        first, self.lines = lines[0], lines
        self.source, self.order, self.minute = first["source"], first["order"], first["minute"]
        self.is_event, self.is_file = (
            FIRST_EVENT <= self.source < FIRST_FILE,
            self.source >= FIRST_FILE,
        )
        self.day = min(line["date"] for line in lines)
        self.is_refund = first["kind"] == Kind.RETURN
        self.is_void = all(line["kind"] == Kind.VOID for line in lines)
        self.products = {line["product"] for line in lines}

    def __getitem__(self, column: str) -> Any:
        return self.lines[0].get(column)

    def __setitem__(self, column: str, value: Any) -> None:
        for line in self.lines:
            line[column] = value

    @cached_property
    def units(self) -> dict[str | None, float]:
        units: dict[str | None, float] = {}
        for line in self.lines:
            if line["kind"] in (None, Kind.SALE, Kind.RETURN):
                whole = float("inf") if self.is_refund else 1
                quantity = whole if line["quantity"] is None else line["quantity"]
                units[line["product"]] = units.get(line["product"], 0) + quantity
        return units

    def confirm(self, equal: "Copy") -> None:
        """Take in an equal copy: its lines if they tell as much and are no older, and its dates."""

        def rank(copy: Copy) -> tuple[bool, bool, bool, int]:
            notes = any(line["refunded"] for line in copy.lines)
            return notes, copy.order is not None, copy["amount"] is not None, copy["seen"]

        inherited = {n: max(filter(None, (self[n], equal[n])), default=None) for n in INHERITED}
        self.lines = max(equal, self, key=rank).lines
        self.order = self["order"]
        for name, value in inherited.items():
            self[name] = value

    def is_same_order(self, other: "Copy") -> bool:
        """Go by the id or, where either has none, by the time or else by a product in common."""
        if self["customer"] != other["customer"]:
            return False
        if self.order and other.order:
            # An export files all of an order's refunds under the order's id.
            one_refund = self.day == other.day or self["live"] or other["live"]
            return self.order == other.order and bool(one_refund or not self.is_refund)
        if self.minute is not None and other.minute is not None:
            return bool((self.day, self.minute) == (other.day, other.minute))
        return self.day == other.day and not self.products.isdisjoint(other.products)

    def may_have_moved_to(self, other: "Copy") -> bool:
        """Two stores may share a number, but hardly a number, a moment and a product."""
        if self.is_refund or not self.order or (self.order, self.day) != (other.order, other.day):
            return False
        pairs = ((self[name], other[name]) for name in ("minute", "shop_id"))
        agree = all(None in pair or pair[0] == pair[1] for pair in pairs)
        return agree and not self.products.isdisjoint(other.products)

    def says_the_same(self, other: "Copy") -> bool:
        if any(line["refunded"] for line in self.lines) and not other["net_until"]:
            return False
        alike = (self.day, self.is_void, self.units) == (other.day, other.is_void, other.units)
        return alike and self.is_same_order(other)


def supersedes(new: Copy, old: Copy, earlier: list[Copy], from_older_export: bool) -> bool:
    """Say whether a copy that has just arrived replaces a different one that stands.

    `earlier` has the copies of the order that were replaced before.
    """
    is_repeat = any(copy.says_the_same(new) for copy in earlier)
    if new["updated_at"]:
        if any(new["updated_at"] < (copy["updated_at"] or 0) for copy in (old, *earlier)):
            return False
        if old["updated_at"] and new["updated_at"] > old["updated_at"]:
            return True
    if new.is_event and not new["updated_at"]:
        return not old.is_void and (bool(old["live"]) or not is_repeat)
    if new["seen"] > old["seen"]:
        return True
    # A forgotten customer's earlier copies are gone, so any that is no newer may be a repeat.
    if old.is_void or is_repeat or new["is_forgotten"]:
        return False
    if new.is_void:
        return True
    if old["updated_at"] and not old["live"] and not new["updated_at"]:
        return False  # it was fetched from the shop, which will report any change itself
    if (new["updated_at"] and not old["live"]) or from_older_export:
        return bool(new["seen"] == old["seen"])
    return True


class Files(NamedTuple):
    """What the arriving files show as a whole."""

    are_older: bool = False  # than the ledger's own sources
    whole_days: range = range(0)  # they were not cut in the middle of these


class Register:
    """The copies of some customers' orders, or of their refunds, that have arrived so far."""

    def __init__(self, copies: Iterable[Copy], files: Files) -> None:
        self.copies: list[Copy] = []
        self.predecessors: dict[Copy, list[Copy]] = {}
        self._index: dict[object, list[Copy]] = defaultdict(list)
        self._replaced: Counter[str] = Counter()
        self._files = files
        for _, arriving in groupby(copies, lambda copy: copy.source):
            self.receive(list(arriving))

    def receive(self, arriving: list[Copy]) -> None:
        """Take in the copies of one source, which never replace each other."""
        present = {(new["customer"], new.order) for new in arriving if not new["replaced"]}
        related = {new: self._related(new, present) for new in arriving}
        repeated: dict[Copy, Copy] = {}
        confirmed: set[Copy] = set()
        for new in (copy for copy in arriving if not copy["replaced"]):
            equal = [old for old in related[new] if not old["replaced"] and old.says_the_same(new)]
            for old in sorted(equal, key=lambda old: old.order != new.order):
                if old not in confirmed and new not in repeated:
                    confirmed.add(repeated.setdefault(new, old))
        outdated: dict[Copy, Copy] = {}  # each with the copy that takes its place
        for new in arriving:
            earlier = [old for old in related[new] if old["replaced"] and old.is_same_order(new)]
            others = [old for old in related[new] if not old["replaced"] and old not in confirmed]
            if new["replaced"]:
                if not any(old.says_the_same(new) for old in earlier):
                    outdated[self._add(new)] = new
                continue
            if new in repeated:
                repeated[new].confirm(new)
            else:
                rivals = [old for old in others if old.is_same_order(new)] or [
                    old for old in others if old.may_have_moved_to(new)
                ]
                if not self._wins(new, rivals, earlier):
                    continue
                self.predecessors[self._add(new)] = rivals
                outdated |= dict.fromkeys(rivals, new)
            outdated |= {old: new for old in others if self._is_missing_from_day(old, new)}
        for old, new in outdated.items():
            old["seen"] = new["seen"] = max(old["seen"], new["seen"])
            new["shop_id"] = new["shop_id"] or old["shop_id"]
            self._replaced[old["customer"]] += 1
            old["replaced"] = self._replaced[old["customer"]]

    def _wins(self, new: Copy, rivals: list[Copy], earlier: list[Copy]) -> bool:
        if not rivals:  # it may still be a repeat of what was removed or moved away
            if new.is_event:
                stamp = new["updated_at"]
                return not stamp or all(stamp > (old["updated_at"] or 0) for old in earlier)
            return all(new["seen"] > old["seen"] for old in earlier if old.says_the_same(new))
        if new["is_piece"] and all(old.is_file and old.is_same_order(new) for old in rivals):
            rest = (line for old in rivals for line in old.lines)
            new.lines += [dict(line) for line in rest if line["product"] not in new.products]
            return True
        # A move joins two shards, which must agree, so it does not depend on what one shard saw.
        is_older = new.is_file and self._files.are_older and rivals[0].is_same_order(new)
        return all(supersedes(new, old, earlier, is_older) for old in rivals)

    def _is_missing_from_day(self, old: Copy, new: Copy) -> bool:
        """Without order ids, a file that has a customer's whole day replaces all of it."""
        if not new.is_file or old.is_file or new.is_refund or (old.order and new.order):
            return False
        same_day = (old["customer"], old.day) == (new["customer"], new.day)
        return same_day and new.day in self._files.whole_days and old["seen"] <= new["seen"]

    def _related(self, new: Copy, present: set[tuple[str, str | None]]) -> list[Copy]:
        """Return the copies that may be of the same order. One with a match by id has no other."""
        own = new["customer"], new.order
        found = chain(
            *(self._index.get(key, ()) for key in (new.order, (new["customer"], new.day)))
        )
        keys = {old: (old["customer"], old.order) for old in found}
        if new.order and any(key == own and not old["replaced"] for old, key in keys.items()):
            return [old for old, key in keys.items() if key == own]
        return [
            old for old, key in keys.items() if not old.order or key == own or key not in present
        ]

    def _add(self, copy: Copy) -> Copy:
        self.copies.append(copy)
        for key in filter(None, (copy.order, (copy["customer"], copy.day))):
            self._index[key].append(copy)
        return copy


def resolve(lines: list[Line], files: Files) -> list[Line]:
    """Return the lines with one standing copy of each order and refund."""
    copies = copies_of(lines)
    orders = Register((copy for copy in copies if not copy.is_refund), files)
    arrived = [copy for copy in copies if copy.is_refund]
    follow_moved_orders(arrived, orders.copies)
    refunds = Register(arrived, files).copies
    _note_refunds_in_net_copies(orders, refunds)
    return [line for copy in (*orders.copies, *refunds) for line in copy.lines]


def copies_of(lines: list[Line]) -> list[Copy]:
    """Group lines into copies, in the order of their arrival."""
    grouped: dict[object, list[Line]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: line["source"]):
        line["seen"] = line["seen"] or line["date"]
        grouped[_copy_key(line)].append(line)
    return list(map(Copy, grouped.values()))


def _copy_key(line: Line) -> tuple[object, ...]:
    is_refund = line["kind"] == Kind.RETURN
    key = line["source"], line["replaced"], line["customer"], is_refund, line["order"]
    if line["order"] is None:
        return *key, line["date"], line["minute"], line["minute"] is None and line["product"]
    return *key, is_refund and line["date"]


def follow_moved_orders(refunds: list[Copy], orders: list[Copy]) -> None:
    """Give each refund of an order that has moved to the order's new customer."""
    owners = {(c.order, c.day): c["customer"] for c in orders if c.order and not c["replaced"]}
    held = {(c["customer"], c.order) for c in orders if not c["replaced"]}
    left = {(c["customer"], c.order): c.day for c in orders if c.order and c["replaced"]}
    for refund in refunds:
        key = refund["customer"], refund["refers_to"] or refund.order
        if key in left and key not in held:
            refund["customer"] = owners.get((key[1], left[key]), refund["customer"])


def _note_refunds_in_net_copies(orders: Register, refunds: list[Copy]) -> None:
    """Where a net copy has fewer units than the last, the refunds known by then explain that."""
    by_order = defaultdict(list)
    for refund in refunds:
        if not refund["replaced"]:
            by_order[refund["customer"], refund["refers_to"]].append(refund)
    for new, predecessors in orders.predecessors.items():
        if not new["net_until"]:
            continue
        known = [one for one in by_order[new["customer"], new.order] if one.source < new.source]
        for product, line in {line["product"]: line for line in new.lines}.items():
            before = [own for old in predecessors for own in old.lines if own["product"] == product]
            ordered = sum(old.units.get(product, 0) for old in predecessors)
            ordered += sum(own["refunded"] or 0 for own in before)
            units = sum(one.units.get(product, 0) for one in known)
            # An order that grew was edited, which hides the drop: take the copy at its word.
            if (drop := ordered - new.units.get(product, 0)) >= 0:
                units = min(drop, units)
            if units > 0:
                line["refunded"] = units
