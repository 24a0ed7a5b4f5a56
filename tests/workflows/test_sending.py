"""Looking is not sending, a receiver's faults lose nothing, and no night floods."""

import threading
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import pytest

import buyagain
from buyagain.state import open_state
from buyagain.state.events import choose
from tests.coffee_shop import TODAY, day, orders_of
from tests.workflows.conftest import BASE, rows_in, shop_rows, write_orders


@pytest.fixture
def live(night, webhook):
    def live(more=""):
        settings = f'[remind]\nholdout = 0\nmax-age-days = 99\nsend = "{webhook.target}"\n{more}'
        Path("buyagain.toml").write_text(BASE + settings)

    live()
    return live


def mailed(webhook):
    return [one["customer"] for one in webhook.received]


def test_by_hand_only_the_flag_sends(live, night, webhook, run, tmp_path, monkeypatch):
    live('out = "reminders.csv"\ndry-run = false')
    looked = run("remind", "model", "--limit", 500, "--out", "whatif.csv", "--at", TODAY)
    assert len(rows_in("whatif.csv")) == 32 and "give --send" in looked.err
    assert run("remind", "--at", TODAY).code == 0 and not webhook.requests

    night()
    assert len(webhook.received) == 10

    # Away from the settings, the folder itself knows how its reminders go out.
    with monkeypatch.context() as patch:
        patch.chdir(Path("elsewhere").mkdir() or "elsewhere")
        assert "another way" in run("remind", tmp_path / "model", "--at", day(1)).err
    assert run("remind", "--send", webhook.target, "--limit", 99, "--at", day(1)).code == 0
    assert len(set(mailed(webhook))) == len(webhook.received) == 36


def test_looking_leaves_the_nightly_file_and_what_it_would_hold(night, run):
    night('max-age-days = 99\n[remind]\nholdout = 0\nout = "reminders.csv"\nlimit = 5')
    tonight = Path("reminders.csv").read_text()

    assert "c27" in run("remind", "--dry-run", "--limit", 99, "--at", TODAY).out
    assert run("remind", "--limit", 99, "--out", "whatif.csv", "--at", day(1)).code == 0
    assert len(rows_in("whatif.csv")) == 31 and Path("reminders.csv").read_text() == tonight

    assert "Reminders for 2025-09-02: 5." in night(at=day(1))["remind"]
    run("remind", "--limit", 99, "--out", "all.csv", "--no-dry-run", "--at", day(2))
    assert "Reminders for 2025-09-04: 4." in night(at=day(3))["remind"]


def test_a_dry_run_shows_other_settings_after_tonight_s_run(live, night, webhook, run):
    def tried(*flags):
        run("remind", "--dry-run", "--out", "try.csv", "--at", TODAY, *flags)
        return rows_in("try.csv")

    night()

    assert {c: row["id"] for c, row in tried().items()} == {
        m["customer"]: m["id"] for m in webhook.received
    }
    assert len(tried("--limit", 99)) == 32 and len(tried("--lead-days", 0)) == 4
    assert "Sent now: 0" in night()["remind"]


@pytest.mark.parametrize("status", [400, 404, 422])
def test_a_small_shop_loses_nothing_to_a_receiver_that_rejects_everything(
    live, night, webhook, status
):
    live("lead-days = 0")
    webhook.trouble = lambda request: status
    for offset in range(3):
        night(at=day(offset), fails=["remind"])

    webhook.trouble = lambda request: None
    night(at=day(3))

    assert {f"c{n}" for n in range(120) if n % 30 >= 28} <= set(mailed(webhook))


def test_a_receiver_that_stops_taking_half_way_loses_nothing(live, night, webhook):
    webhook.trouble = lambda request: 400 if len(webhook.received) == 3 else None
    assert "Sent 3" in night(fails=["remind"])["remind"]

    webhook.trouble = lambda request: None
    night()
    assert len(set(mailed(webhook))) == len(webhook.received) == 10


@pytest.mark.parametrize(("status", "failed_nights"), [(404, 0), (410, 0), (403, 3), (500, 3)])
@pytest.mark.parametrize("customer", ["c112", "c89"], ids=["first", "last"])
def test_one_customer_cannot_fail_every_night(live, webhook, status, failed_nights, customer):
    live("limit = 99")
    webhook.trouble = lambda request: status if f'"{customer}"'.encode() in request.body else None

    nights = [buyagain.nightly(at=day(offset))[-1].status for offset in range(5)]

    assert nights == ["failed"] * failed_nights + ["ok"] * (5 - failed_nights)
    assert len(set(mailed(webhook))) == 32 + 4 * 4 - 1


def test_a_lone_rejection_fails_one_night_and_a_corrected_address_gets_the_message(
    live, night, webhook
):
    live('suppress = "others.txt"')
    Path("others.txt").write_text("\n".join(f"c{n}" for n in range(120) if n not in (27, 19)))
    webhook.rejected = {"c27@example.com"}
    night(fails=["remind"])
    assert "Still owed: 1" in night(at=day(1))["remind"]
    assert "Sent now: 1. Rejected: 1" in night(at=day(3))["remind"]

    write_orders(
        [r | {"email": "right@example.com"} if r["customer"] == "c27" else r for r in shop_rows()]
    )
    night(at=day(4))
    assert mailed(webhook) == ["c19", "c27"]


@pytest.mark.parametrize("how", ["service", "list", "suppression", "erasure"])
def test_a_refusal_during_a_send_counts_at_once(live, night, webhook, how):
    live('limit = 99\nsuppress = "stop.txt"')
    Path("stop.txt").touch()
    Path("no.csv").write_text("email,consent\nc89@example.com,no\n")
    erasing = threading.Thread(target=lambda: buyagain.load("model").forget("c89"))

    def refuse(request):
        if webhook.received:
            return
        with open_state("model") as state:
            if how == "service":
                choose(state, "c89@example.com", False, datetime.now(UTC))
            elif how == "list":
                buyagain.update("model", "no.csv")
            elif how == "suppression":
                Path("stop.txt").write_text("c89\n")
            else:
                erasing.start()
                while not state.customer("c89").forgotten and erasing.is_alive():
                    erasing.join(0.01)

    webhook.trouble = refuse
    night()
    if how == "erasure":
        erasing.join()
    night(at=day(1))

    assert len(webhook.received) == 31 + 4 and "c89" not in mailed(webhook)


def backlog(**cells):
    return [row for n in range(268) for row in orders_of(f"b{n}", 25, **cells)]


def sent_each_night(night, webhook, offsets):
    counts = [len(webhook.received)]
    for offset in offsets:
        night(at=day(offset))
        counts.append(len(webhook.received))
    return [b - a for a, b in pairwise(counts)]


def test_nights_that_send_nothing_do_not_use_up_the_first_week(live, night, webhook):
    live('exclude = ["coffee", "filters"]')
    write_orders([*shop_rows(), *backlog()])
    assert not any(sent_each_night(night, webhook, range(8)))

    live()
    assert sent_each_night(night, webhook, [8]) == [(268 + 32 + 8 * 4) // 7 + 1]


def test_a_sudden_backlog_is_spread_unless_a_limit_says_otherwise(live, night, webhook):
    assert sent_each_night(night, webhook, range(12))[-6:] == [4] * 6
    write_orders([*shop_rows(), *backlog()])

    assert sent_each_night(night, webhook, [12, 13]) == [12, 12]
    assert "--limit N sends more" in night(at=day(14))["remind"]
    live("limit = 500")
    assert sent_each_night(night, webhook, [15])[0] > 240


def test_an_outage_does_not_make_an_owed_reminder_too_unlikely_to_send(live, night, webhook):
    live("lead-days = 0")
    webhook.trouble = lambda request: 500
    night(fails=["remind"])

    webhook.trouble = lambda request: None
    live("lead-days = 0\nmin-probability = 1")
    night(at=day(40))

    assert sorted(mailed(webhook)) == ["c119", "c29", "c59", "c89"]
