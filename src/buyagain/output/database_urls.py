"""URLs of a user's PostgreSQL or SQLite database. No message ever holds the password."""

import re
from typing import TYPE_CHECKING

from buyagain.errors import UsageError

if TYPE_CHECKING:
    from sqlalchemy import URL

CONNECT_SECONDS = 10


def is_url(source: object) -> bool:
    pattern = r"[\w+:]{2,}://|postgres(ql)?(\+\w+)?:"
    return isinstance(source, str) and bool(re.match(pattern, source))


def parse_url(address: str, usage: str) -> "URL":
    """`usage` says what a right URL looks like."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    kind = url.get_backend_name() if url else None
    # An @ or / left unescaped in a password would show part of it as the host or database.
    spilled = url and kind != "sqlite" and "@" in f"{url.host}{url.database}"
    if not url or spilled or kind not in ("postgres", "postgresql", "sqlite"):
        raise UsageError(f"{usage} Write an @ in a password as %40.")
    return url


def without_secrets(url: "URL") -> str:
    secrets = [key for key in url.query if "password" in key or "secret" in key]
    return url._replace(password=None).difference_update_query(secrets).render_as_string()


def label_of(url: "URL") -> str:
    return (
        f"the database {url.host}/{url.database or ''}"
        if url.host
        else f"the database {url.database}"
    )


def cause_of(error: Exception, url: "URL") -> str:
    cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
    for secret in filter(None, [url.password, url.query.get("password")]):
        cause = cause.replace(str(secret), "***")
    return cause
