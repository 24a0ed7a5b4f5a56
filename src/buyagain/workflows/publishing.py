"""Publish each customer's list to buy again, or when they will order and what is due."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from buyagain import destinations
from buyagain.days import DateLike, to_date
from buyagain.destinations.destination import Person, Publisher
from buyagain.destinations.syncing import Sync, Value
from buyagain.errors import BuyAgainError, UsageError
from buyagain.ledger.histories import Histories
from buyagain.messages.candidates import Proposer
from buyagain.messages.policy import DEFAULT_POLICY, Policy
from buyagain.ranking.rules import NO_RULES, Rules
from buyagain.recommender import Recommender
from buyagain.reminders.audience import audience_of
from buyagain.reminders.listing import day_for, record_of
from buyagain.state.store import chunks
from buyagain.workflows.record import check_name
from buyagain.workflows.settings import Publish, Record

MAX_SHELF = 20  # a Shopify page can look up no more products
# Rounded, so that a profile is not written again every night.
RISK_STEP = 0.05


@dataclass(frozen=True)
class PublishSummary:
    destination: str
    written: int = 0
    unchanged: int = 0
    removed: int = 0
    rejected: int = 0
    dry_run: bool = False

    def __str__(self) -> str:
        counts = [f"{self.written:,} written", f"{self.unchanged:,} unchanged"]
        counts += [
            f"{n:,} {what}" for what in ("removed", "rejected") if (n := getattr(self, what))
        ]
        return f"{self.destination}{' (dry run)' * self.dry_run}: {', '.join(counts)}."


def publish_all(
    model: Recommender,
    own: Publish,
    reminded: Rules,
    record: Record | None,
    at: DateLike | None = None,
) -> str:
    """Publish to each destination, even if another fails. `reminded` are the rules of `remind`."""
    lines, has_failed = [], False
    if not own.dry_run:
        check_name(record, model)
    for name in dict.fromkeys(name.lower() for name in own.to):
        rules = own.rules if name.startswith("shopify") else own.rules.within(reminded)
        try:
            done = publish(
                model, name, own.policy, at=at or own.at, k=own.k, rules=rules,
                rewrite=own.rewrite, dry_run=own.dry_run,
            )  # fmt: skip
            lines.append(str(done))
        except BuyAgainError as error:
            lines.append(str(error))
            has_failed = True
    if own.dry_run:
        lines.append("Nothing was published, as dry-run is set.")
    if has_failed:
        raise BuyAgainError("\n".join(lines))
    return "\n".join(lines)


def publish(
    recommender: Recommender,
    to: str,
    policy: Policy = DEFAULT_POLICY,
    *,
    at: DateLike | None = None,
    k: int = 8,
    rules: Rules = NO_RULES,
    rewrite: bool = False,
    dry_run: bool = False,
) -> PublishSummary:
    """Write what has changed to "shopify" or "klaviyo", and remove what no longer applies.

    Shopify gets each customer's `k` products to buy again. Klaviyo gets profile properties for
    those whom `policy` allows to be written to. `rewrite` also writes what has not changed.
    """
    if not 1 <= k <= MAX_SHELF:
        raise UsageError(f"A list cannot hold {k} products. Give -k from 1 to {MAX_SHELF}.")
    target = destinations.target_of(to, recommender.contents.sources)
    publisher = destinations.publisher(target)
    day = day_for(recommender, at)
    with record_of(recommender, dry_run) as state:
        if publisher.content == "shelf":  # it is shown to them alone, so it needs no consent
            addresses = _addresses(recommender, publisher, None)
            contents = _shelves(recommender, day, k, rules)
        else:
            addresses = _addresses(recommender, publisher, policy)
            contents = _outlooks(recommender, max(day, recommender.day), policy, rules)
        values = (Value(id, addresses[id], content) for id, content in contents if id in addresses)
        if state is None:  # a dry run, and nothing was ever published
            return PublishSummary(
                publisher.name, len({one.address for one in values}), dry_run=True
            )
        sync = Sync(state, target, publisher)
        sync.run(values, rewrite, dry_run)
    return PublishSummary(publisher.name, dry_run=dry_run, **sync.counts)


def _addresses(
    recommender: Recommender, publisher: Publisher, policy: Policy | None
) -> dict[str, str]:
    """Return the address of each customer whom the destination can know, and the policy allows."""
    lookup, found = recommender.lookup, {}
    audience = audience_of(recommender, lookup, policy or DEFAULT_POLICY)
    for customers in chunks(audience.people["customer"].to_pylist()):
        for one in audience.of(customers):
            address = publisher.address(Person(one.customer, one.email, one.phone, one.shop_id))
            if address and not (policy and one.exclusion):
                found[one.customer] = address
    return found


def _shelves(recommender: Recommender, day: int, k: int, rules: Rules) -> Iterator[tuple[str, Any]]:
    """`last_order` is the last day of theirs that a list knows of. Nothing changes by the day."""
    asked = recommender.customer_batches(None, None, to_date(day))
    rules, catalogue = recommender.lookup.rules(rules), recommender.catalogue
    cards = catalogue.table.select(["variant_id", "url"])

    def shelves(ids: pa.StringArray, histories: Histories) -> dict[str, Any]:
        rows = recommender.recommendation_batch(ids, histories, day, "again", k, rules, None)
        baskets, owners = histories.baskets, pc.index_in(rows["customer"], ids).to_numpy()
        last = pa.array(baskets.days[baskets.starts[owners + 1] - 1].astype(np.int32), pa.date32())
        items = cards.take(pc.index_in(rows["product"], catalogue.ids)).to_pylist()
        found: dict[str, Any] = {}
        for id, ordered, item in zip(
            rows["customer"].to_pylist(), last.to_pylist(), items, strict=True
        ):
            found.setdefault(id, {"last_order": ordered, "items": []})["items"].append(item)
        return found

    for some in asked.map(shelves, "Publishing lists"):
        yield from some.items()


def _outlooks(
    recommender: Recommender, day: int, policy: Policy, rules: Rules
) -> Iterator[tuple[str, Any]]:
    """`products_due` are those that a reminder would name, whether or not one has been sent."""
    lookup, catalogue, due = recommender.lookup, recommender.catalogue, {}
    proposer = Proposer(
        recommender.statistics, recommender.fitted_timing(), policy, lookup.rules(rules)
    )
    names = dict(zip(catalogue.values("product"), catalogue.values("name"), strict=True))
    for shard in lookup.shards():
        for id, own in proposer.on(day, shard).candidates.items():
            named = (one.item.product for one in proposer.composed(own, day) if one.due_from <= day)
            due[id] = [names[product] or product for product in named]
    for batch in recommender.outlook_batches(None, None, to_date(day)):
        for row in batch.select(["customer", "next_order", "lapse_risk"]).to_pylist():
            id = row.pop("customer")
            row["lapse_risk"] = round(round(row["lapse_risk"] / RISK_STEP) * RISK_STEP, 2)
            yield id, row | {"products_due": due.get(id, [])}
