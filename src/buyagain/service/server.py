"""Check the set-up, then run the workers under Granian."""

import logging
import os
import re
import signal
import socket
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import Server

from buyagain.errors import BuyAgainError, UsageError
from buyagain.service import logs
from buyagain.service.clock import Clock
from buyagain.service.keys import load_keys
from buyagain.service.settings import ServiceSettings
from buyagain.storage.folder import current_version

if TYPE_CHECKING:
    from litestar.types import ASGIApp

MAX_DEFAULT_WORKERS = 4
SHUTDOWN_SECONDS = 20
RETRY_SECONDS = 5
# Files by which workers tell each other that one has started, and the main process why none can.
STARTED, REFUSAL = "started", "refusal"


def serve(settings: ServiceSettings) -> None:
    """Answer requests until SIGTERM or Ctrl-C. Call it from the main thread."""
    Clock(settings.timezone, settings.at)
    _check_origins(settings.origins)
    current_version(settings.model)
    host, port = _claim(settings.host, settings.port)
    settings = replace(settings, host=host, port=port)
    keys = load_keys(settings.model)
    workers = settings.workers or min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS)
    server = Server(
        "buyagain",
        address=settings.host,
        port=settings.port,
        interface=Interfaces.ASGI,
        workers=workers,
        websockets=False,
        log_level=LogLevels.warning,
        log_dictconfig=logs.CONFIGURATION,
        respawn_failed_workers=True,
        workers_kill_timeout=SHUTDOWN_SECONDS,
    )
    logs.log_event("starting", url=settings.url, workers=workers, api_key_in=keys.source)
    with tempfile.TemporaryDirectory(prefix="buyagain-serve-") as name:
        shared = Path(name)
        server.serve(target_loader=partial(_start_worker, settings, shared), wrap_loader=False)
        if (shared / REFUSAL).exists():
            raise UsageError((shared / REFUSAL).read_text())
    logs.log_event("stopped")


def _start_worker(settings: ServiceSettings, shared: Path) -> "ASGIApp":
    """Only workers load the model, which keeps the main process small and the start short."""
    # prometheus_client reads this once, as it is imported.
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(shared)
    from buyagain.service.app import create_app
    from buyagain.service.fast_path import with_fast_path
    from buyagain.service.metrics import measured

    while True:
        try:
            app = create_app(settings)
        except (BuyAgainError, OSError) as error:
            if (shared / STARTED).exists():
                # This worker replaces one that died. Its failure must not stop the others.
                logs.log_event("worker waiting", logging.ERROR, cause=str(error))
            else:
                with suppress(FileExistsError), (shared / REFUSAL).open("x") as refusal:
                    refusal.write(str(error))
                    refusal.flush()
                    os.kill(os.getppid(), signal.SIGTERM)
            time.sleep(RETRY_SECONDS)
        else:
            (shared / STARTED).touch()
            return measured(with_fast_path(app), settings.log_requests)


def _check_origins(origins: Collection[str]) -> None:
    for origin in origins:
        if not re.fullmatch(r"\*|https?://[^/\sA-Z]+", origin):
            raise UsageError(
                f"{origin!r} is not an origin. Write it as a browser sends it, in lower case and "
                "with no path: https://shop.example.com"
            )


def _claim(host: str, port: int) -> tuple[str, int]:
    """Return the address to listen on.

    Granian would share a port with another instance in silence, each answering some requests.
    """
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            return probe.getsockname()[0], probe.getsockname()[1]
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise UsageError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another --host or --port."
        ) from None
