"""Readiness and metrics."""

import time
from datetime import date
from typing import Annotated

from litestar import Router, get
from msgspec import Meta, Struct

from buyagain.days import to_date
from buyagain.service.access import key_or_token
from buyagain.service.context import ServiceRequest, context_of
from buyagain.service.metrics import exposition

PROMETHEUS_TEXT = "text/plain; version=0.0.4"
DAY_SECONDS = 86_400


class Readiness(Struct):
    model_version: str | None
    newest_order: date
    database_up: Annotated[bool, Meta(description="False if reads or writes fail.")]


@get("/ready", summary="Can it answer?")
async def ready(request: ServiceRequest) -> Readiness:
    """200 whenever posted histories can be answered, also while the database is down."""
    context = context_of(request)
    recommender = context.recommender
    works = context.database_is_up and not context.writes_fail
    return Readiness(recommender.version, to_date(recommender.day - 1), works)


@get(
    ["/metrics", "/v1/metrics"],
    media_type=PROMETHEUS_TEXT,
    guards=[key_or_token],
    include_in_schema=False,
)
async def metrics(request: ServiceRequest) -> bytes:
    context = context_of(request)
    recommender = context.recommender
    age = max(0.0, time.time() - recommender.day * DAY_SECONDS)
    return exposition(
        {
            "buyagain_model_age_seconds": ("Since the end of the newest order's day, in UTC.", age),
            "buyagain_model_version": ("The version being served.", int(recommender.version or 0)),
            "buyagain_database_up": (
                "1 if the live database can be read and written.",
                context.database_is_up and not context.writes_fail,
            ),
        }
    )


router = Router("/", route_handlers=[ready, metrics], tags=["Health"])
