"""Every failure leaves as {"status_code": ..., "detail": ...}, with cause and fix."""

import logging
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException

from buyagain.errors import BuyAgainError, StorageError, UnknownCustomerError, UnknownProductError
from buyagain.service.context import NO_BODY
from buyagain.service.logs import describe, log_event
from buyagain.service.metrics import route_of
from buyagain.service.settings import MAX_BODY_BYTES

TOO_LARGE = 413
UNAVAILABLE = (
    "The live database or the model folder cannot be used just now; the service's log says why. "
    "Send the request again later: repeating it is safe."
)


def respond_to(request: Request[Any, Any, Any], error: Exception) -> Response[dict[str, object]]:
    status, detail, headers = 400, str(error), {}
    if isinstance(error, HTTPException) and error.status_code < 500:
        status, detail, headers = error.status_code, _explain(error), error.headers or {}
    elif isinstance(error, HTTPException) and "client disconnected" in error.detail:
        detail = "The connection closed before the whole body had arrived."
    elif isinstance(error, UnknownCustomerError | UnknownProductError):
        status = 404
    elif isinstance(error, StorageError):
        # The cause names hosts and paths, which are for the log and not for a browser.
        status, detail, headers = 503, UNAVAILABLE, {"Retry-After": "5"}
        log_event("storage failed", logging.ERROR, route=route_of(request.scope), cause=str(error))
    elif not isinstance(error, BuyAgainError):
        status, detail = 500, "The service failed to answer. Its log says where."
        log_event("request failed", logging.ERROR, route=route_of(request.scope), **describe(error))
    return Response({"status_code": status, "detail": detail}, status_code=status, headers=headers)


def _explain(error: HTTPException) -> str:
    if error.status_code == TOO_LARGE:
        return f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send less at a time."
    if error.status_code == 404 and error.detail == "Not Found":
        return "There is no such route. /v1/docs lists them."
    if isinstance(error.extra, list):
        # Any body that is there has been decoded and checked before Litestar looks at it.
        if error.extra[0].get("key") == "data":
            return NO_BODY
        return "; ".join(f"{fault.get('key')}: {fault['message']}" for fault in error.extra)
    return error.detail
