"""`buyagain serve`"""

from typing import Annotated

import typer

from buyagain.cli import options
from buyagain.days import to_day


def serve(
    model: options.Model,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes.", show_default="one a core, up to 4")
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Answer as if it were this day.", show_default="today"),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(help="The shop's time zone.", show_default="the model's, or this machine's"),
    ] = None,
    database: options.Database = None,
    origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A site whose pages may call the service. Repeatable."),
    ] = None,
    public: Annotated[
        bool,
        typer.Option(
            "--public",
            help="Let anyone see metrics, bought-together and posted histories' answers.",
        ),
    ] = False,
    log_requests: Annotated[
        bool, typer.Option("--log-requests", help="Log each request's route, status and time.")
    ] = False,
    storefront: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Answer over HTTP, fresh after every order."""
    from buyagain.service import server
    from buyagain.service.settings import ServiceSettings

    settings = ServiceSettings(
        model=model,
        host=host,
        port=port,
        workers=workers,
        at=None if at is None else to_day(at),
        timezone=timezone,
        database=database,
        origins=tuple(origin or ()),
        public=public,
        log_requests=log_requests,
        storefront=storefront,
    )
    server.serve(settings)


def register(app: typer.Typer) -> None:
    app.command()(serve)
