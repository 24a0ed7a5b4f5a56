"""One JSON object a line on standard error, with no personal data."""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any

import msgspec

_log = logging.getLogger("buyagain.service")


def log_event(event: str, level: int = logging.INFO, **fields: object) -> None:
    _log.log(level, event, extra={"fields": fields})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "process": record.process,
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line |= describe(record.exc_info[1])
        return msgspec.json.encode(line, enc_hook=str).decode()


def describe(error: BaseException) -> dict[str, Any]:
    """Say what was raised and where, but not its text, which may quote a request."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


# Granian applies this in the main process and in every worker.
CONFIGURATION = {
    "formatters": {"json": {"()": f"{__name__}.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # The library's notes are written for a terminal and may name a customer.
        "buyagain": {"handlers": [], "level": "ERROR"},
        _log.name: {"level": "INFO"},
    },
}
