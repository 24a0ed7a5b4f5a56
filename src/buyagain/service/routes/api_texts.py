"""What the OpenAPI document says beyond the routes' own words: descriptions and examples."""

from typing import Any

from buyagain.days import to_date
from buyagain.recommender import Recommender

CUSTOMER = "example-customer"

INTRODUCTION = f"""What each customer needs again, when, and what their next basket holds.

**The key** is in the file `api-key` in the model folder, unless the service was started with
`BUYAGAIN_API_KEY`. Press **Authorize** and paste it under `key`. It can do everything, so keep it
on your servers, and give a browser a customer's token from `POST /v1/tokens`.

**The examples** run on this service as they stand, with one of its products and the made-up
customer `{CUSTOMER}`. What they report is really stored, and the example of `POST /v1/forget`
removes that customer again. Only Shopify can sign its webhooks, so they cannot be tried here."""

# By the name of a field or query parameter, wherever it has no description of its own.
FIELDS = {
    "at": "The day that the answer is for: today, unless the request names another. It cannot be "
    "before the model's newest order.",
    "mode": "`again`: products that the customer has bought before. `basket`: their whole next "
    "basket, old and new. `discover`: only products that are new to them.",
    "k": "The most products to list.",
    "customer": "The customer's id, as in the orders. With a token it is that token's customer.",
    "product": "The product's id, as in the orders.",
    "history": "Purchases to answer from, in place of a stored `customer`.",
    "exclude": "Products to leave out, such as those in the cart.",
    "categories": "List only products of these categories.",
    "exclude_categories": "List no product of these categories.",
    "per_category": "The most products to list from one category.",
    "within": "How many days ahead to look.",
    "min_probability": "Leave out products whose `probability` is lower.",
    "probability": "The chance of a reorder `within` so many days.",
    "due_date": "The likely day of the reorder, if one comes `within` so many days.",
    "due_from": "The first day of the range that holds 80% of such reorders.",
    "due_to": "The last day of that range.",
    "runs_out": "The day on which the last purchase is likely used up. It does not depend on "
    "`within`, and is in the past for someone who is overdue.",
    "evidence": "What the dates rest on. `own`: this customer's purchases. `product`: mostly other "
    "buyers of the product. `thin`: too few of either. `extrapolated`: the question reaches "
    "further than the shop's orders can show.",
    "durable": "True if hardly anyone buys the product again, so that its dates mean little.",
    "score": "Higher is better. Compare scores only within one list.",
    "reason": "The facts behind this entry, in words.",
    "known": "False for a customer with no stored orders.",
    "times_bought": "On how many days the customer bought it.",
    "days_since": "Days since the customer last bought it, or null if they never have.",
    "amount": "What was paid for the whole line.",
    "updated_at": "When the shop made this copy of the order. A late copy cannot replace a newer.",
    "subscription": "True for a subscription's renewal.",
    "badge": "`due` if the last purchase has run out, and `soon` if it is about to.",
    "arm": "The customer's arm of the running experiment, if there is one.",
}


def examples(recommender: Recommender) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a body for each POST by path, and values for query parameters by name.

    Anyone can read these, so they hold no real customer, and a product chosen by id, not by sales.
    They change no real product's stock, and their dates do not move the model's day.
    """
    catalogue = recommender.catalogue
    product = catalogue.ids[int(catalogue.available.argmax())].as_py()
    newest, earlier = (str(to_date(recommender.day - ago)) for ago in (1, 29))
    mode = next(iter(recommender.models))
    customer, order = {"customer": CUSTOMER}, {"order": "example-order", "date": newest}
    history = {"history": [{"product": product, "date": earlier}]}
    bodies = {
        "/recommend": {
            "query_time": f"{newest}T12:00:00",
            "transaction_history": [
                {"datetime": f"{earlier}T12:00:00", "products": [{"product_id": product}]}
            ],
        },
        "/v1/recommendations": history | {"mode": mode, "k": 5},
        "/v1/batch": {"requests": [customer | {"mode": mode}, history | {"mode": mode}]},
        "/v1/due": history | {"within": 28},
        "/v1/bought-together": {"product": product, "k": 5},
        "/v1/orders": order | customer | {"lines": [{"product": product, "quantity": 1}]},
        "/v1/refunds": {"refund": "example-refund"} | order | customer,
        "/v1/consent": customer | {"consent": False},
        "/v1/stock": {"available": ["example-product"], "unavailable": []},
        "/v1/forget": customer,
        "/v1/tokens": customer | {"seconds": 900},
        "/v1/hidden": customer | {"product": product},
        "/v1/widget": customer | {"view": 1, "mode": mode},
        "/v1/widget/events": customer
        | {"view": 1, "events": [{"action": "impression", "product": product}]},
    }
    return bodies, customer | {"product": product, "mode": mode}
