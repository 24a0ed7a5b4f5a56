"""Prometheus metrics. Each worker counts into its own mapped file, and a scrape adds them up."""

import time
from functools import cache
from types import SimpleNamespace
from typing import Any, cast

from litestar.enums import ScopeType
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from prometheus_client import Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from buyagain.service.logs import log_event

REQUESTS = Counter("buyagain_requests", "Requests answered.", ["route", "status"])
SECONDS = Histogram(
    "buyagain_request_seconds",
    "Time from a request's headers to its answer.",
    ["route"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5),
)
EVENTS = Counter("buyagain_events", "Orders and refunds received.", ["kind", "status"])
MODEL_LOADS = Counter("buyagain_model_loads", "New model versions seen by workers.", ["outcome"])


def measured(app: ASGIApp, log_requests: bool) -> ASGIApp:
    """Wrap the whole application, so that refusals and unknown paths are counted too."""

    async def measure(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.HTTP:
            return await app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            await app(scope, receive, note_status)
        finally:
            seconds, route = time.perf_counter() - started, route_of(scope)
            requests, times = _series(route, status)
            requests.inc()
            times.observe(seconds)
            if log_requests:
                log_event("request", route=route, status=status, ms=round(seconds * 1000, 2))

    return measure


def route_of(scope: Scope) -> str:
    """Name a request by the route that it matched: its own path and query may hold an id."""
    known = cast(dict[str, Any], scope)
    return f"{known['method']} {known['path_template']}" if "path_template" in known else "other"


@cache
def _series(route: str, status: int) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(route, status), SECONDS.labels(route)


def exposition(gauges: dict[str, tuple[str, float]]) -> bytes:
    """Return all workers' counts, with this worker's gauges given as name: (help, value)."""
    # Kept apart from the shared files, where a gauge would outlive its worker.
    current = [GaugeMetricFamily(name, text, value) for name, (text, value) in gauges.items()]
    counted = MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call]
    return generate_latest(cast(Collector, SimpleNamespace(collect=lambda: [*counted, *current])))
