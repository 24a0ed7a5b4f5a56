"""What requests and answers hold. The bounds here are both enforced and published."""

from datetime import date, datetime
from typing import Annotated, Literal, TypeAlias

from litestar.params import QueryParameter
from msgspec import Meta, Struct

from buyagain.recommender.answering.due import DueProduct
from buyagain.service.settings import (
    DEFAULT_TOKEN_SECONDS,
    MAX_BATCH,
    MAX_HISTORY_LINES,
    MAX_ID_LENGTH,
    MAX_K,
    MAX_LISTED,
    MAX_ORDER_LINES,
    MAX_TOKEN_SECONDS,
    MAX_WINDOW_DAYS,
)
from buyagain.settings import Mode
from buyagain.timing import USUAL_WINDOW

Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Ids: TypeAlias = Annotated[list[Id], Meta(max_length=MAX_LISTED)]
Count: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_K)]
Quantity: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]
Amount: TypeAlias = Annotated[float, Meta(ge=0, le=1e12)]
Days: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_WINDOW_DAYS)]
Probability: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
When: TypeAlias = Annotated[
    str,
    Meta(
        max_length=40,
        description="An ISO 8601 date, or a date and time.",
        examples=["2025-03-31T14:05:00"],
        extra_json_schema={"extra": {"any_of": [{"format": "date"}, {"format": "date-time"}]}},
    ),
]

# In a query string, Litestar enforces only its own kind of bound.
QueryId: TypeAlias = Annotated[str, QueryParameter(min_length=1, max_length=MAX_ID_LENGTH)]
QueryCustomer: TypeAlias = Annotated[
    str | None, QueryParameter(min_length=1, max_length=MAX_ID_LENGTH)
]
QueryCount: TypeAlias = Annotated[int, QueryParameter(ge=1, le=MAX_K)]


class Body(Struct, forbid_unknown_fields=True):
    """A misspelt field is refused, since ignoring it would give a wrong answer in silence."""


class Purchase(Body, gc=False):
    product: Id
    date: When
    quantity: Quantity = 1.0
    amount: Amount | None = None


History: TypeAlias = Annotated[list[Purchase], Meta(max_length=MAX_HISTORY_LINES)]


Attributes: TypeAlias = Annotated[
    dict[Id, Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | int | float | bool | None],
    Meta(
        max_length=MAX_LISTED,
        description="With `history`: the customer's values in the columns named as features.",
    ),
]


class Filters(Body):
    """Rules for one request. They apply before the cut to k."""

    exclude: Ids = []
    categories: Ids = []
    exclude_categories: Ids = []
    per_category: Count | None = None


class CustomerRequest(Filters):
    """Whom a question is about: a stored customer, or whoever made the posted purchases."""

    customer: Id | None = None
    history: History | None = None
    attributes: Attributes = {}
    at: date | None = None


class RecommendationRequest(CustomerRequest):
    mode: Mode = "again"
    k: Count = 10


class DueRequest(CustomerRequest):
    within: Days = USUAL_WINDOW
    min_probability: Probability = 0.0
    k: Count = MAX_K


class PartnersRequest(Filters, kw_only=True):
    product: Id
    k: Count = 10


class BatchRequest(Body):
    requests: Annotated[list[RecommendationRequest], Meta(max_length=MAX_BATCH)]


class Recommended(Struct, gc=False):
    product: str
    score: float
    name: str | None
    reason: str
    times_bought: int
    days_since: int | None


class Answer(Struct):
    at: date
    known: Annotated[bool, Meta(description="False for a customer with no stored orders.")]
    recommendations: list[Recommended]


class BatchAnswer(Struct):
    answers: list[Answer]


class DueAnswer(Struct):
    at: date
    known: bool
    due: list[DueProduct]


class Partner(Struct):
    product: str
    score: float
    name: str | None


class Partners(Struct):
    partners: list[Partner]


class OrderLine(Body):
    product: Id
    quantity: Quantity = 1.0
    amount: Amount | None = None
    subscription: bool = False


class Order(Body):
    order: Id
    customer: Id
    lines: Annotated[
        list[OrderLine],
        Meta(max_length=MAX_ORDER_LINES, examples=[[{"product": "P00001", "quantity": 2}]]),
    ] = []
    date: When | None = None
    email: Annotated[Id, Meta(description="Their address, if that is not their id.")] | None = None
    cancelled: Annotated[bool, Meta(examples=[False])] = False
    updated_at: Annotated[datetime, Meta(tz=True)] | None = None


class RefundLine(Body):
    product: Id
    quantity: Quantity | None = None


class Refund(Body):
    refund: Id
    order: Id
    customer: Id
    lines: Annotated[list[RefundLine], Meta(min_length=1, max_length=MAX_ORDER_LINES)] | None = None
    date: When | None = None


class Receipt(Struct):
    status: Literal["recorded", "duplicate", "forgotten", "ignored"]


class StockChange(Body):
    available: Ids = []
    unavailable: Ids = []


class Hiding(Body):
    product: Id
    customer: Id | None = None


class Customer(Body):
    customer: Id


class Consent(Body):
    customer: Annotated[Id, Meta(description="An id or an e-mail address.")]
    consent: Annotated[bool, Meta(description="True for a subscription, false for its end.")]
    at: When | None = None


class Erasure(Struct):
    found: Annotated[bool, Meta(description="False if nothing was held under this id.")]


class TokenRequest(Customer):
    seconds: Annotated[int, Meta(ge=1, le=MAX_TOKEN_SECONDS)] = DEFAULT_TOKEN_SECONDS


class Token(Struct):
    token: str
    expires_at: datetime
