"""Who may do what: the API key everything, a token one customer's reads and feedback."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException
from litestar.handlers import BaseRouteHandler
from litestar.openapi.spec import Components, SecurityRequirement, SecurityScheme

from buyagain.errors import UsageError
from buyagain.service.context import context_of

SCHEMES = Components(
    security_schemes={
        "key": SecurityScheme("http", "The API key, for the shop's own servers.", scheme="bearer"),
        "token": SecurityScheme(
            "http", "One customer's token, from POST /v1/tokens.", scheme="bearer"
        ),
    }
)
KEY: list[SecurityRequirement] = [{"key": []}]
KEY_OR_TOKEN: list[SecurityRequirement] = [{"key": []}, {"token": []}]


async def key_only(request: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    """A guard for the routes that a browser must never reach."""
    if _token_holder(request) is not None:
        raise PermissionDeniedException("This needs the API key; a customer's token will not do.")


async def key_or_token(request: ASGIConnection[Any, Any, Any, Any], _: object = None) -> None:
    """A guard for what shows the shop's sales, though no customer's. `--public` lifts it."""
    if not context_of(request).settings.public:
        _token_holder(request)


def authorised_customer(request: ASGIConnection[Any, Any, Any, Any], named: str | None) -> str:
    """Return the customer that this request may act for, spelt as the model stores them."""
    holder, stored_id = _token_holder(request), context_of(request).lookup().stored_id
    if holder is None:
        if named is None:
            raise UsageError("No customer is named. With the API key, give `customer`.")
        return stored_id(named)
    if named is not None and stored_id(named) != stored_id(holder):
        raise PermissionDeniedException("This token is for another customer.")
    return stored_id(holder)


def _token_holder(request: ASGIConnection[Any, Any, Any, Any]) -> str | None:
    """Return a token's customer, or None for the API key. Anything else is refused."""
    header = next(
        (text for name, text in request.scope["headers"] if name == b"authorization"), b""
    )
    scheme, _, offered = header.partition(b" ")
    problem = "Send the header `Authorization: Bearer KEY`, with the API key or a customer's token."
    if scheme.lower() == b"bearer":
        keys = context_of(request).keys
        if keys.is_key(offered):
            return None
        if holder := keys.customer_of(offered):
            return holder
        problem = "The key or token is wrong or has expired."
    raise NotAuthorizedException(problem, headers={"WWW-Authenticate": "Bearer"})
