"""A short way to the busiest handlers.

Litestar's routing, arguments and response objects take about as long as ranking does, because
the two push each other out of the processor's caches. The handlers, their checks and their
errors are the same on either way, and Litestar still publishes them.
"""

from datetime import date
from typing import Any, cast
from urllib.parse import parse_qsl

import msgspec
from litestar import Litestar
from litestar.types import ASGIApp, Method, Receive, Scope, Send

from buyagain.service.context import ServiceRequest
from buyagain.service.failures import respond_to
from buyagain.service.schemas import Body, Count, Days, Id, Probability
from buyagain.service.settings import MAX_K
from buyagain.settings import Mode
from buyagain.timing import USUAL_WINDOW

FAST_ROUTES: list[tuple[Method, str]] = [
    ("POST", "/recommend"),
    ("POST", "/v1/recommendations"),
    ("GET", "/v1/recommendations"),
    ("POST", "/v1/due"),
    ("GET", "/v1/due"),
    ("POST", "/v1/widget"),
]


class _RecommendationQuery(Body):
    customer: Id | None = None
    mode: Mode = "again"
    k: Count = 10
    at: date | None = None


class _DueQuery(Body):
    customer: Id | None = None
    within: Days = USUAL_WINDOW
    min_probability: Probability = 0.0
    k: Count = MAX_K
    at: date | None = None


QUERIES = {"/v1/recommendations": _RecommendationQuery, "/v1/due": _DueQuery}


def with_fast_path(app: Litestar) -> ASGIApp:
    handlers: dict[tuple[str, str], object] = {
        (method, path): app.route_handler_method_map[path][method] for method, path in FAST_ROUTES
    }

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        known = cast(dict[str, Any], scope)
        handler = handlers.get((known.get("method", ""), known.get("path", "")))
        arguments = _arguments_of(known) if handler else None
        if handler is None or arguments is None:
            await app(scope, receive, send)
        else:
            known.update(litestar_app=app, route_handler=handler, path_template=known["path"])
            await _call(ServiceRequest(scope, receive, send), arguments)

    return serve


async def _call(request: ServiceRequest, arguments: dict[str, Any]) -> None:
    scope, send = request.scope, request.send
    try:
        if request.method == "POST":
            arguments["data"] = await request.json()
        body = msgspec.json.encode(await request.route_handler.fn(request, **arguments))
    except Exception as error:
        await respond_to(request, error).to_asgi_response(None, request)(
            scope, request.receive, send
        )
        return
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body, "more_body": False})


def _arguments_of(scope: dict[str, Any]) -> dict[str, Any] | None:
    """Return a plain request's query parameters, or None to leave the request to Litestar."""
    query = scope["query_string"]
    if b"origin" in dict(scope["headers"]) or (query and scope["method"] == "POST"):
        return None
    if not query:
        return {}
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True)
        parameters = msgspec.convert(dict(pairs), QUERIES[scope["path"]], strict=False)
    except (msgspec.ValidationError, UnicodeDecodeError):
        return None
    return msgspec.structs.asdict(parameters) if len(dict(pairs)) == len(pairs) else None
