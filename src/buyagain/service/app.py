"""Put one worker's application together."""

import gc
import logging
from importlib.metadata import version

from litestar import Litestar, Router
from litestar.config.cors import CORSConfig
from litestar.datastructures import State
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin

from buyagain.service.access import SCHEMES
from buyagain.service.background import background_tasks, stamp_of
from buyagain.service.context import Context, ServiceRequest
from buyagain.service.failures import respond_to
from buyagain.service.logs import log_event
from buyagain.service.routes import answers, docs, events, health, retailhero, shopify
from buyagain.service.settings import MAX_BODY_BYTES, ServiceSettings
from buyagain.service.storefront import routes as storefront
from buyagain.service.warmup import load_warm
from buyagain.service.widget import routes as widget
from buyagain.service.widget.log import writing_widget_log
from buyagain.state import DatabaseUnavailableError
from buyagain.state.location import read_pointer


def create_app(settings: ServiceSettings) -> Litestar:
    """Load the model, open the database, and return an application that can answer at once."""
    # Modules live for ever; left out of garbage collection, they add nothing to its pauses.
    gc.freeze()
    stamp = stamp_of(settings.model)
    context = Context(settings, load_warm(settings))
    if settings.at is not None:
        context.recommender.answer_day(settings.at)
    _connect(context)
    browsers = CORSConfig(
        allow_origins=list(settings.origins),
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["Authorization", "Content-Type"],
    )
    return Litestar(
        _routers(settings),
        state=State({"context": context}),
        lifespan=[lambda _: background_tasks(context, stamp), writing_widget_log],
        request_class=ServiceRequest,
        request_max_body_size=MAX_BODY_BYTES,
        exception_handlers={Exception: respond_to},
        cors_config=browsers if settings.origins else None,
        logging_config=None,
        openapi_config=OpenAPIConfig(
            "buyagain",
            version("buyagain"),
            description="What each customer needs again, when, and what their next basket holds.",
            components=SCHEMES,
            use_handler_docstrings=True,
            operation_id_creator=lambda handler, *_: handler.handler_name,
            # Out of the way: under /v1, Litestar's own pages would answer for every unknown path.
            path="/v1/schema",
            render_plugins=[JsonRenderPlugin()],
        ),
    )


def _routers(settings: ServiceSettings) -> list[Router]:
    modules = [retailhero, answers, events, shopify, widget, health, docs]
    return [module.router for module in modules] + [storefront.router] * settings.storefront


def _connect(context: Context) -> None:
    try:
        context.refresh_stock(context.state())
        context.database_is_up = True
    except DatabaseUnavailableError as error:
        # A database that has worked before is having an outage. A new one is more likely mistyped.
        if read_pointer(context.settings.model) is None:
            raise
        log_event("database down", logging.ERROR, cause=str(error))
