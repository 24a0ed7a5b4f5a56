"""Shopify's webhooks: orders, their deletion, consent and erasure."""

import base64
import hmac
import logging
import re
import threading

from litestar import Router, post
from litestar.exceptions import NotAuthorizedException
from msgspec import Struct

from buyagain.errors import BuyAgainError
from buyagain.ingest.connectors.shopify_order import Contact, Order, ShopId
from buyagain.ingest.customers.identity import email_id, phone_id
from buyagain.recommender.lifecycle.forgetting import forget
from buyagain.recommender.recording import deletion_of
from buyagain.service.context import Context, ServiceRequest, context_of, decoded
from buyagain.service.keys import SHOPIFY_VARIABLE
from buyagain.service.logs import log_event
from buyagain.service.routes.events import record, record_choice
from buyagain.service.schemas import Receipt, When
from buyagain.service.shopify_orders import buyer_of, events_of
from buyagain.state import erasures

# The topics whose payload is a whole order, and those that hold a choice about e-mail.
ORDER_TOPICS = r"orders/(create|updated|paid|cancelled|fulfilled|partially_fulfilled)"
CONSENT_TOPICS = r"customers_email_marketing_consent/update|customers/(create|update)"
# Shopify waits five seconds. What takes longer gets a 503 in time, and is sent again.
ANSWER_SECONDS = 4
IGNORED = Receipt("ignored")


class Deletion(Struct):
    id: ShopId


class Choice(Struct):
    state: str | None = None
    consent_updated_at: When | None = None


class ConsentUpdate(Contact):
    email_address: str | None = None
    email_marketing_consent: Choice | None = None


class Redaction(Struct):
    customer: Contact


@post("/webhooks/shopify", status_code=200, summary="Shopify's webhooks")
async def shopify_webhook(request: ServiceRequest) -> Receipt:
    """Takes orders/create, orders/updated, orders/delete, customers/redact and
    customers_email_marketing_consent/update, signed in `X-Shopify-Hmac-SHA256`."""
    context, body = context_of(request), await request.body()
    _check_signature(context, body, request.headers.get("x-shopify-hmac-sha256", ""))
    topic = request.headers.get("x-shopify-topic", "orders/create")
    if re.fullmatch(ORDER_TOPICS, topic):
        events = events_of(decoded(body, Order, strict=False), context)  # prices come as text
        return await record(context, events, ANSWER_SECONDS) if events else IGNORED
    if re.fullmatch(CONSENT_TOPICS, topic):
        return await _choose(context, decoded(body, ConsentUpdate))
    if topic == "orders/delete":
        return await _delete(context, decoded(body, Deletion, strict=False).id)
    if topic == "customers/redact":
        return await _redact(context, decoded(body, Redaction).customer)
    # Shopify sends again whatever is not acknowledged, and in the end drops the subscription.
    return IGNORED


async def _choose(context: Context, update: ConsentUpdate) -> Receipt:
    person = buyer_of(context, update.email_address or update.email, update.phone)
    choice = update.email_marketing_consent or Choice()
    state = (choice.state or "").lower()
    # Any other state with a time, such as `pending`, has ended what went before.
    if person is None or not (state in ("subscribed", "unsubscribed") or choice.consent_updated_at):
        return IGNORED
    return await record_choice(
        context, person, state == "subscribed", choice.consent_updated_at, ANSWER_SECONDS
    )


async def _delete(context: Context, shop_id: int) -> Receipt:
    seconds = ANSWER_SECONDS / 2
    event = await context.database(
        lambda _: deletion_of(context.lookup(), shop_id), writes=False, seconds=seconds
    )
    return await record(context, [event], seconds) if event else IGNORED


async def _redact(context: Context, customer: Contact) -> Receipt:
    """Bar them at once, and rewrite the model afterwards, which may have to wait for a refit."""
    ids, settings = (
        list(filter(None, [email_id(customer.email), phone_id(customer.phone)])),
        context.settings,
    )
    if not ids:
        return IGNORED
    await context.database(lambda state: erasures.bar(state, ids), seconds=ANSWER_SECONDS)

    def erase() -> None:
        try:
            forget(settings.model, ids, settings.database)
        except BuyAgainError as error:  # the next `update` erases whoever is barred
            log_event("erasure postponed", logging.ERROR, cause=str(error))

    threading.Thread(target=erase).start()
    return Receipt("forgotten")


def _check_signature(context: Context, body: bytes, offered: str) -> None:
    if not context.shopify_secrets:
        raise NotAuthorizedException(
            f"Webhooks are off. Start the service with {SHOPIFY_VARIABLE}."
        )
    for secret in context.shopify_secrets:
        expected = base64.b64encode(hmac.digest(secret, body, "sha256"))
        if hmac.compare_digest(expected, offered.encode()):
            return
    raise NotAuthorizedException(f"The signature does not match. Check {SHOPIFY_VARIABLE}.")


router = Router("/v1", route_handlers=[shopify_webhook], tags=["The shop's servers"])
