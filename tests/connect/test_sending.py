import csv
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest

import buyagain
from buyagain import Rules, remote
from buyagain.errors import ServiceError, UsageError
from buyagain.messages.volume import first_week_limit
from buyagain.reminders import Policy, remind
from tests.standins.shop import TODAY, moment

EVERYONE = Policy(holdout=0, limit=1000)


def send(model, mailer, day=0, policy=EVERYONE, **asked):
    return remind(model, None, policy, at=TODAY + timedelta(day), send=mailer.target, **asked)


def ids(mailer):
    return {message["customer"]: message["id"] for message in mailer.received}


def listed(model):
    remind(model, "list.csv", EVERYONE, at=TODAY, dry_run=True)
    rows = csv.DictReader(Path("list.csv").read_text().splitlines())
    return {row["customer"]: row["id"] for row in rows}


def test_each_reminder_is_sent_once_with_links_that_work(model, mailer, shop):
    wanted = listed(model)
    assert send(model, mailer, dry_run=True).listed == len(wanted) > 10
    assert not mailer.requests

    assert send(model, mailer).sent == len(wanted)
    assert send(model, mailer).sent == 0

    assert ids(mailer) == wanted and len(mailer.received) == len(wanted)
    message = next(one for one in mailer.received if one["email"] == "c27@example.com")
    variant, page = shop.variants["coffee"].id, "https://shop.example/products/house-blend"
    assert message["cart_url"] == f"https://shop.example/cart/{variant}:2"
    assert message["items"][0]["url"] == f"{page}?variant={variant}"


def test_woocommerce_gets_product_pages_and_no_shopify_cart(woocommerce, webhook, fit):
    send(fit(woocommerce.url), webhook, policy=Policy(consent_checked_elsewhere=True))

    links = [one["cart_url"] for one in webhook.received]
    assert links and all(link.startswith("https://shop.example/product/") for link in links)


def test_a_buyer_with_only_a_phone_goes_by_that(shopify, klaviyo, shop, fit):
    shop.join("texter", phone="+447700900123")
    for day in (-88, -58, -28):
        shop.sell("texter", {"coffee": 2}, moment(day))

    send(fit(shopify.url), klaviyo)

    phones = [one["phone_number"] for one in klaviyo.received if "email" not in one]
    assert phones == ["+447700900123"]


@pytest.mark.parametrize("later", [0, 1], ids=["same day", "next day"])
def test_a_rerun_sends_what_is_owed_and_still_wanted(shopify, klaviyo, shop, database, fit, later):
    model = fit(shopify.url, database=database)
    wanted = listed(model)
    klaviyo.trouble = lambda request: 500 if len(klaviyo.received) == 3 else None
    with pytest.raises(ServiceError, match=f"Sent 3 .* the next run sends {len(wanted) - 3} more"):
        send(model, klaviyo)
    left, *_, reordered = (one for one in wanted if one not in ids(klaviyo))
    shop.choose(left.partition("@")[0], "UNSUBSCRIBED")
    shop.sell(reordered.partition("@")[0], {"coffee": 2, "filters": 1})
    klaviyo.trouble = lambda request: None

    send(model.update().save("model"), klaviyo, later)

    assert max(Counter(one["customer"] for one in klaviyo.received).values()) == 1
    assert {one: id for one, id in ids(klaviyo).items() if one in wanted} == {
        one: id for one, id in wanted.items() if one not in (left, reordered)
    }


@pytest.mark.parametrize("later", [0, 1], ids=["same day", "next day"])
def test_one_that_was_held_back_by_stock_is_sent_when_that_returns(model, webhook, later):
    wanted, webhook.trouble = listed(model), lambda request: 401
    with pytest.raises(ServiceError):
        send(model, webhook)
    webhook.trouble = lambda request: None

    assert (
        send(model, webhook, later, rules=Rules(unavailable=["COF-1", "Paper filters"])).sent == 0
    )
    send(model, webhook, 2)

    assert wanted.items() <= ids(webhook).items()


def test_a_reminder_that_may_have_arrived_never_gets_another_id(model, webhook, monkeypatch):
    monkeypatch.setattr(remote, "ATTEMPTS", 1)
    webhook.faults.extend(["lose", "lose"])
    with pytest.raises(ServiceError):
        send(model, webhook)
    first, second = unsure = ids(webhook)

    send(model, webhook, 1, Policy(holdout=0, limit=1000, suppress=[first]))
    send(model, webhook, 2)

    arrived = [(one["customer"], one["id"]) for one in webhook.received]
    assert [one for one in arrived if one[0] in unsure] == [
        *unsure.items(),
        (second, unsure[second]),
        (first, unsure[first]),  # once they are suppressed no more
    ]


def test_one_rejected_address_does_not_stop_the_rest(model, mailer):
    wanted = listed(model)
    mailer.rejected = {next(iter(wanted))}

    summary = send(model, mailer)
    calls = len(mailer.requests)
    send(model, mailer)

    assert (summary.sent, summary.rejected) == (len(wanted) - 1, 1)
    assert len(mailer.requests) == calls


def test_a_reminder_that_always_fails_does_not_hold_up_the_rest(model, webhook):
    wanted = listed(model)
    stuck = list(wanted.values())[:2]
    webhook.trouble = lambda request: 500 if request.headers["webhook-id"] in stuck else None

    for _ in range(2):
        with pytest.raises(ServiceError):
            send(model, webhook)

    assert len(webhook.received) == len(wanted) - 2


def test_nothing_is_lost_while_everything_is_refused(model, mailer):
    wanted = listed(model)
    for status in (400, 401, 404):
        mailer.trouble = lambda request, status=status: status
        with pytest.raises(ServiceError, match=str(status)):
            send(model, mailer)

    mailer.trouble = lambda request: None
    send(model, mailer, 1)
    assert wanted.items() <= ids(mailer).items()


def test_the_wait_that_a_service_asks_for_is_kept(model, webhook, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    webhook.retry_after = "42"
    webhook.faults.extend([429, 500, 500])
    send(model, webhook)
    assert waits == [42, 0.002, 0.004]

    webhook.retry_after, webhook.trouble = "86400", lambda request: 429
    with pytest.raises(ServiceError, match="429"):
        send(model, webhook, 3)
    assert len(waits) == 3


def test_an_answer_that_trickles_is_cut_off(webhook, monkeypatch):
    monkeypatch.setenv("BUYAGAIN_TIMEOUT", "0.2")
    webhook.faults.append((200, (time.sleep(0.05) or b"." for _ in range(100))))
    api = remote.Api("The hook", remote.checked_url(webhook.target, "It"))

    with pytest.raises(ServiceError, match=r"within 0\.2 seconds"):
        api.call_once("GET", webhook.target)


def test_the_backlog_is_spread_over_the_first_week(model, webhook):
    backlog = listed(model)
    assert send(model, webhook, 0, Policy(holdout=0)).sent == 10 < len(backlog)

    def limit(days, today):
        return first_week_limit(dict.fromkeys(days, 100), today, 700)

    assert [limit(range(100, day), day) for day in (100, 103, 106, 107)] == [100, 175, 700, None]
    assert limit([1, 2], 100) == 100  # after a long pause
    assert limit([86, 93], 100) is None  # once a week
    assert limit([100], 108) == 117  # a week of nights that sent nothing


def test_a_target_that_is_unsafe_or_unknown_is_refused(model, webhook):
    for target in ("http://mail.example/hook", f"http://a:hunter2@{webhook.address}", "smtp"):
        with pytest.raises(UsageError) as refusal:
            remind(model, None, at=TODAY, send=target)
        assert "hunter2" not in str(refusal.value)


def test_a_quiet_shop_that_was_just_asked_is_not_stale(model, shop, webhook):
    with pytest.raises(buyagain.BuyAgainError, match="newest order"):
        send(model, webhook, 9)
    shop.now += timedelta(9)

    assert send(model.update().save("model"), webhook, 9).sent
