"""Whatever people and machines do, nobody gets mail that they must not, and none is lost.

Each seed is a timeline of orders, lists, changes of address, erasures, lost files, wrong clocks and
failing receivers, judged by a model that knows only what truly happened.
BUYAGAIN_TIMELINES=0:10000 runs those seeds.
"""

import os
import random
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

import buyagain
import buyagain.reminders
from buyagain import destinations
from buyagain.destinations.destination import Sender
from buyagain.errors import RejectedError
from buyagain.recommender.lifecycle.forgetting import forget
from buyagain.remote import TemporaryError
from buyagain.state import open_state
from buyagain.state.events import choose
from buyagain.workflows.record import second_copy

FIRST, _, END = os.environ.get("BUYAGAIN_TIMELINES", "25").rpartition(":")
# Seeds with rare turns: a shared address that one leaves, a long outage, a look before any list.
RARE = 167, 319, 1374, 1439, 1585, 1615
START, LONG_AGO = datetime(2025, 9, 1, 6, tzinfo=UTC), datetime.min.replace(tzinfo=UTC)
# Each customer's id, address, products and days since their last order. They order every 30 days.
PEOPLE = [
    ("1", "ann@x.org", ["coffee"], 24),
    ("2", "ann@x.org", ["filters"], 21),
    ("3", "bo@x.org", ["coffee", "filters"], 22),
    ("4", "cy@x.org", ["coffee"], 19),
    ("5", "di@x.org", ["coffee"], 16),
    ("6", "ed@x.org", ["filters"], 26),
]
SETTINGS = """folder = "model"
orders = "in"
fit = { model = "frequency", mode = "again" }
remind = { send = "memory", holdout = 0 }
"""
# A column, and its words for yes and no.
WORDINGS = [
    ("consent", "yes", "no"),
    ("Email Marketing Consent", "SUBSCRIBED", "UNSUBSCRIBED"),
    ("accepts_marketing", "true", "opted out"),
    ("status", "member", "cleaned"),
    ("unsubscribed", "", "1"),
]


class Killed(BaseException):
    pass


class Receiver(Sender):
    name, timeline = "the receiver", None

    def __init__(self, target): ...

    def check_sending(self): ...

    def send(self, message, metric):
        self.timeline.receive(message)


@dataclass
class Person:
    id: str
    address: str
    products: list[str]
    orders: list[tuple[date, str, str]] = field(default_factory=list)  # day, product, address
    choice: tuple[bool, datetime] | None = None
    erased_on: date | None = None
    is_troubled: bool = False  # something may rightly keep their mail from them
    moved_by_list: bool = False

    def last(self, product):
        return max(day for day, bought, _ in self.orders if bought == product)


class Timeline:
    def __init__(self, seed, clock):
        self.chance, self.clock, self.now, self.serial = random.Random(seed), clock, START, 0
        self.people = {id: Person(id, address, products) for id, address, products, _ in PEOPLE}
        for person, (*_, ago) in zip(self.people.values(), PEOPLE, strict=True):
            days = (START.date() - timedelta(ago + 30 * n) for n in range(4))
            person.orders += [(d, p, person.address) for d in days for p in person.products]
        self.people["3"].orders += [
            (START.date() - timedelta(14 + 30 * n), "tea", "bo@x.org") for n in range(4)
        ]
        # What has reached the shop: (yes, true time, names that it gave, the person).
        self.heard, self.unsaved, self.drafts = [], [], []
        self.ids, self.arrived, self.tried = defaultdict(set), defaultdict(dict), {}
        self.trouble, self.bad_address, self.was_lost, self.was_replaced = None, None, False, False
        self.is_broken, self.acknowledged, self.last_tried = False, set(), {}

    def name(self, kind):
        self.serial += 1
        return Path("in", f"{self.serial:03}-{kind}.csv")

    def export(self, since=None):
        """Ten others, who have not consented, keep the shop's days full."""
        today, rows = self.now.date(), ["order,customer,email,consent,date,product"]
        since = since or START.date() - timedelta(120)
        for n in range((today - since).days):
            day, who = since + timedelta(n), (since.toordinal() + n) % 30
            rows += [f"{day}-o{who},o{who},,,{day},{p}" for p in ("coffee", "filters", "tea")]
        for one in self.people.values():
            rows += [
                f"{d}-{one.id},{one.id},{a},yes,{d},{p}" for d, p, a in one.orders if d >= since
            ]
        self.name("orders").write_text("\n".join(rows) + "\n")

    def anyone(self):
        return self.chance.choice(list(self.people.values()))

    def tick(self):
        self.now += timedelta(minutes=7, microseconds=1)
        self.clock.move_to(self.now)

    def order(self):
        one = self.anyone()
        if not any(day == self.now.date() for day, *_ in one.orders):
            one.orders.append((self.now.date(), self.chance.choice(one.products), one.address))
            if one.erased_on and self.now.date() > one.erased_on:  # with the box ticked
                one.erased_on = None

    def change_address(self):
        one, how = self.anyone(), self.chance.choice(["order", "export", "list"])
        if one.erased_on or any(day == self.now.date() for day, *_ in one.orders):
            return
        one.address = f"{self.chance.choice('az')}{self.serial}-{one.id}@x.org"
        one.is_troubled, one.moved_by_list = True, how == "list"
        if how == "order":
            one.orders.append((self.now.date(), one.products[0], one.address))
            self.serial += 1
        elif how == "export":
            one.orders = [(day, product, one.address) for day, product, _ in one.orders]
            self.export()
        else:
            self.name("list").write_text(f"customer,email,consent\n{one.id},{one.address},yes\n")
        self.night(days=1)  # or the next change could not be told from this one

    def choose(self, one=None, at_once=None):
        one, yes = one or self.anyone(), self.chance.random() < 0.35 and not at_once
        one.choice, one.is_troubled = (yes, self.now), True
        if at_once or self.chance.random() < 0.3:
            name = self.chance.choice([one.id, one.address])
            with suppress(buyagain.BuyAgainError), open_state("model") as state:
                choose(state, name, yes, self.now)
                self.hear(yes, self.now, {name}, one)
                self.unsaved.append(self.heard[-1])
        else:
            self.draft_list()
            if self.chance.random() < 0.7:
                self.hand_in(self.drafts[-1])

    def hear(self, yes, at, names, one):
        self.heard.append((yes, at, names, one))
        if yes and one.erased_on and at.date() > one.erased_on:
            one.erased_on = None

    def draft_list(self):
        """Write down everyone's choice as it stands, to be handed in now, later, or many times."""
        column, yes_word, no_word = self.chance.choice(WORDINGS)
        keys = self.chance.choice([["customer"], ["email"], ["customer", "email"]])
        dating = self.chance.choice(["none", "day", "time", "typo"])
        rows, said = [",".join([*keys, column, "consent_updated_at"])], []
        for one in (one for one in self.people.values() if one.choice):
            (yes, at), names = (
                one.choice,
                [{"customer": one.id, "email": one.address}[k] for k in keys],
            )
            is_typo = dating == "typo" and yes
            stamps = {"none": "", "day": str(at.date())}
            stamp = stamps.get(dating, (at.replace(year=2062) if is_typo else at).isoformat())
            rows.append(",".join([*names, yes_word if yes else no_word, stamp]))
            if not yes or (stamp and not is_typo and column not in ("status", "unsubscribed")):
                said.append((yes, at, set(names), one))
        self.drafts.append(("\n".join(rows) + "\n", said))

    def hand_in(self, draft=None):
        if draft := draft or (self.drafts and self.chance.choice(self.drafts)):
            self.name("list").write_text(draft[0])
            for said in draft[1]:
                self.hear(*said)

    def erase(self):
        one = self.anyone()
        name = self.chance.choice([one.id, one.address])
        with suppress(buyagain.BuyAgainError), second_copy(self.record, Path("model")):
            removed = forget("model", name).removed
            for other in self.people.values():
                other.is_troubled |= other.address == one.address or other.id in removed
                if name in (other.id, other.address) and (removed or not self.was_replaced):
                    other.erased_on = self.now.date()
                    self.forget_mail_to(other)

    def forget_mail_to(self, one):
        """An erasure takes the record of their mail with it, and so its cooldown."""
        for own in self.arrived.values():
            for id in [id for id in own if self.tried[id][0] is one]:
                del own[id]

    def back_up(self):
        shutil.rmtree("backup", ignore_errors=True)
        if Path("model/CURRENT").exists() and not self.is_broken:
            shutil.copytree("model", "backup")

    def lose(self):
        how = self.chance.choice(
            ["delete", "empty", "restore", "other", "restore all", "delete all"]
        )
        if "all" not in how and not Path("model/CURRENT").exists():
            return
        for file in Path("model").glob("state.db*"):
            file.unlink()
        if how == "empty":
            Path("model/state.db").touch()
        elif how == "other":
            shutil.copy("other.db", "model/state.db")
        elif how == "restore" and Path("backup/state.db").exists():
            shutil.copy("backup/state.db", "model")
        elif "all" in how:
            shutil.rmtree("model", ignore_errors=True)
            if how == "restore all" and Path("backup").exists():
                shutil.copytree("backup", "model")
            # What only the service had heard since the last night is in no other place.
            self.heard = [one for one in self.heard if one[0] or one not in self.unsaved]
            self.was_replaced = True
        self.was_lost = self.is_broken = True

    def look(self):
        with suppress(buyagain.BuyAgainError):
            buyagain.reminders.remind(buyagain.load("model"), "whatif.csv")

    def night(self, days=None, calm=False):
        days = self.chance.choice([0, 1, 1, 2, 5, 15]) if days is None else days
        since, self.now = self.now.date(), self.now + timedelta(days)
        if days or any(day == since for one in self.people.values() for day, *_ in one.orders):
            self.export(since)
        self.tick()
        troubles = [None] * 5 + ["down", "rejects", "loses", "dies", "one address", "unsubscribes"]
        self.trouble = None if calm else self.chance.choice(troubles)
        if self.trouble == "one address":
            self.bad_address = self.bad_address or self.anyone().address
        self.clock.move_to(
            self.now + timedelta(0 if calm else self.chance.choice([0] * 8 + [-18, -2, 18]))
        )
        steps = []
        with suppress(Killed):
            steps = buyagain.nightly()
        self.clock.move_to(self.now)
        if steps and steps[0].status == "ok" and self.trouble != "unsubscribes":
            self.unsaved = []
        failed = " ".join(step.text for step in steps if step.status == "failed")
        if "resume" in failed and (calm or self.chance.random() < 0.6):
            buyagain.resume("model", record=self.record)
            self.is_broken = False
        return failed

    def receive(self, message):
        one, address = self.people[message["customer"]], message["email"]
        self.check(one, address, message)
        reasons = {
            (one.id, item["product"], one.last(item["product"])) for item in message["items"]
        }
        self.tried[message["id"]], self.last_tried[address] = (one, reasons), self.now
        if self.trouble == "rejects" or address == self.bad_address:
            raise RejectedError("it answered 404")
        if self.trouble == "down":
            raise TemporaryError("It is down.")
        for reason in reasons:
            self.ids[reason].add(message["id"])
            assert len(self.ids[reason]) == 1, f"{reason} was mailed under two ids"
        for id, at in self.arrived[address].items():
            assert id == message["id"] or self.now - at > timedelta(12), f"{address} twice"
        self.arrived[address].setdefault(message["id"], self.now)
        if self.trouble == "unsubscribes":
            self.tick()
            self.choose(self.anyone(), at_once=True)
        if self.trouble in ("loses", "dies"):
            raise Killed if self.trouble == "dies" else TemporaryError("No answer came.")
        self.acknowledged.add(message["id"])

    def check(self, one, address, message):
        """The independent model of who may be mailed."""
        assert self.was_lost or message["id"] not in self.acknowledged, "it had arrived"
        assert not one.erased_on, f"{one.id} was erased"
        if not (self.was_replaced and one.moved_by_list):
            assert address == one.address, f"{one.id} has left {address}"
        sharing = {other.id for other in self.people.values() if other.address == address}
        names = {address, one.id} | sharing
        latest_yes = max(
            (at for yes, at, given, _ in self.heard if yes and given & names), default=START
        )
        for yes, at, given, who in self.heard:
            if who.erased_on and address not in given:
                continue  # nothing may link an erased id to an address any more
            is_theirs = given & names or (who is one and not self.was_replaced)
            assert yes or not is_theirs or at < latest_yes, f"{who.id} refused at {at}"
        for item in message["items"]:
            *_, before, last = sorted({d for d, p, _ in one.orders if p == item["product"]})
            soonest = min(8, ((last - before).days + 1) // 2 - 1)  # a short gap shortens a cycle
            assert (self.now.date() - last).days >= max(soonest, 1), "it is mid-cycle"

    def run(self):
        Path("in").mkdir()
        Path("buyagain.toml").write_text(SETTINGS)
        self.record = buyagain.read_settings().record
        self.export()
        self.night(days=0)
        actions = {self.night: 6, self.choose: 4, self.hand_in: 2, self.order: 2, self.lose: 1.3}
        actions |= {self.change_address: 1.3, self.erase: 1, self.back_up: 1.5, self.look: 0.5}
        for action in self.chance.choices(list(actions), list(actions.values()), k=12):
            self.tick()
            action()
        for _ in range(3):
            if not (failed := self.night(days=1, calm=True)):
                break
        assert not failed or self.bad_address, failed
        if not (failed or self.was_lost):
            self.check_that_nothing_vanished()

    def check_that_nothing_vanished(self):
        """Whoever has simply run out has heard of it, or very lately of something else."""
        for one in self.people.values():
            others = [own for own in self.people.values() if own.address == one.address]
            if one.address == self.bad_address or any(own.is_troubled for own in others):
                continue
            if any(day >= START.date() for day, *_ in one.orders) or (
                one.id in "12" and self.has_moved
            ):
                continue
            reason = one.id, one.products[0], one.last(one.products[0])
            was_tried = any(reason in reasons for _, reasons in self.tried.values())
            # The shop cannot know that an attempt without an answer did not arrive.
            is_resting = self.now - self.last_tried.get(one.address, LONG_AGO) <= timedelta(21)
            if was_tried or (27 <= (self.now.date() - reason[2]).days <= 55 and not is_resting):
                assert self.ids[reason], f"{reason} was never mailed"

    @property
    def has_moved(self):
        return self.people["1"].address != self.people["2"].address


@pytest.fixture(scope="module")
def other_database(tmp_path_factory):
    with open_state(place := tmp_path_factory.mktemp("other")) as state, state.writing() as own:
        state.count(own, "lists")
    return place / "state.db"


@pytest.mark.parametrize("seed", sorted({*range(int(FIRST or 0), int(END)), *RARE}))
def test_nobody_is_mailed_wrongly_and_nothing_vanishes(seed, other_database, monkeypatch, tmp_path):
    monkeypatch.setitem(destinations.DESTINATIONS, "memory", Receiver)
    shutil.copy(other_database, "other.db")
    with time_machine.travel(START, tick=False) as clock:
        monkeypatch.setattr(Receiver, "timeline", timeline := Timeline(seed, clock))
        timeline.run()
    shutil.rmtree(tmp_path)
