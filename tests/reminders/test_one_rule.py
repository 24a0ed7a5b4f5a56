"""The list, the stages and the replay read the same candidates."""

import csv
from datetime import timedelta

import numpy as np
import pyarrow.compute as pc
import pytest

import buyagain
from buyagain.days import to_date
from buyagain.messages.candidates import Proposer
from buyagain.messages.kinds import KINDS, refill
from buyagain.messages.kinds.kind import Kind, Period
from buyagain.messages.replay import replay
from buyagain.messages.shoppers import map_shoppers
from buyagain.ranking.rules import NO_RULES
from buyagain.reminders import LeftOut, Policy, remind
from buyagain.tables import customers
from tests.coffee_shop import TODAY


def listed(model, out, policy, **asked):
    summary = remind(model, out, policy, **asked)
    return summary, list(csv.DictReader(out.read_text().splitlines()))


@pytest.fixture(scope="module")
def web_shop():
    shop = buyagain.simulate(customers=1500, web_shop=True, seed=2)
    return buyagain.fit(shop.orders(), products=shop.catalogue(), model="frequency")


@pytest.mark.parametrize("settings", [{}, {"lead_days": 21, "max_lapse_risk": 1}])
def test_nobody_who_is_reminded_is_called_lapsed_new_or_on_schedule(
    web_shop, tmp_path, settings, monkeypatch
):
    monkeypatch.setattr(customers, "SLIPPING_AT_LEAST", 1)
    monkeypatch.setattr(customers, "SLIPPING_SHARE", 0)
    policy, day = (
        Policy(holdout=0, consent_checked_elsewhere=True, **settings),
        to_date(web_shop.day),
    )

    _, rows = listed(web_shop, tmp_path / "list.csv", policy, at=day, dry_run=True)

    stages = {
        row["customer"]: row["stage"] for row in web_shop.customers(policy=policy).to_pylist()
    }
    assert len(rows) > 50
    assert {stages[row["customer"]] for row in rows} <= {"due", "slipping", "subscribed"}


def test_the_replay_gives_the_messages_of_daily_runs(model, tmp_path):
    policy = Policy(holdout=0, consent_checked_elsewhere=True, max_age_days=99, cooldown_days=3)
    period, shard = Period(model.day, model.day + 20), model.ledger.shard(0)
    proposer = Proposer(model.statistics, model.timing, policy, NO_RULES)

    def replayed(shoppers):
        found = replay(proposer, shoppers, proposer.proposals(shoppers, period), period)
        return {
            (shoppers.ids[one.owner].as_py(), str(to_date(one.day)), len(one.named))
            for one in found
        }

    (expected,) = map_shoppers(replayed, shard, shard.histories, model.timing, model.statistics)
    days = [
        listed(model, tmp_path / "list.csv", policy, at=TODAY + timedelta(n))[1] for n in range(21)
    ]

    sent = {(r["customer"], r["date"], 1 + bool(r["product_2"])) for rows in days for r in rows}
    assert sent == expected and len(sent) > 100


def test_a_new_kind_needs_only_its_registry_line(model, tmp_path, monkeypatch):
    def propose(shoppers, policy, period):
        rows = refill.open_waits(shoppers, period)
        days = shoppers.forecasts.histories.days[rows] + 3
        found = refill.scheduled(shoppers, rows, days)._replace(due_from=days, joins_from=days)
        return found._replace(chances=np.ones(len(rows))).take(days == period.first)

    monkeypatch.setitem(KINDS, "thanks", Kind("thanks", "Thank You", propose, refill.describe))

    remind(model, events := tmp_path / "events.jsonl", Policy(holdout=0), at=TODAY, dry_run=True)
    _, rows = listed(model, tmp_path / "list.csv", Policy(holdout=0), at=TODAY)
    summary, _ = listed(model, tmp_path / "list.csv", Policy(holdout=0), at=TODAY + timedelta(1))

    thanked = {row["customer"] for row in rows if row["kind"] == "thanks"}
    assert thanked == {"c2", "c32", "c62", "c92"} and len(rows) == 32 + 4
    assert events.read_text().count("Thank You") == 4
    assert summary.listed == 4 + 4 and summary.left_out[LeftOut.COOLDOWN] == 32
    table = model.customers()
    assert table.filter(pc.field("customer") == "c2")["stage"].to_pylist() == ["due"]
