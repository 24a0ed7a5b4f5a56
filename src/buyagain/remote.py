"""Calls to other services: with a time limit, retries, and secrets that go to one host only."""

import ipaddress
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import msgspec
import tenacity

from buyagain.errors import ServiceError, UsageError
from buyagain.output.terminal import printable

Result = TypeVar("Result")

TIMEOUT_VARIABLE = "BUYAGAIN_TIMEOUT"
TIMEOUT_SECONDS = 60.0
ATTEMPTS = 7
FIRST_WAIT_SECONDS = 0.25  # it doubles with each attempt
LONGEST_WAIT_SECONDS = 600


class TemporaryError(ServiceError):
    """A failure that may pass. `seconds` is how long the service asked us to wait."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


def secrets(*variables: str, advice: str) -> list[str]:
    """Return the values of environment variables. `advice` says where to get them."""
    values = {name: os.environ.get(name, "").strip() for name in variables}
    if missing := [name for name, value in values.items() if not value]:
        verb = "is" if len(missing) == 1 else "are"
        raise UsageError(f"{' and '.join(missing)} {verb} not set in the environment. {advice}")
    for name, value in values.items():
        if not (value.isascii() and value.isprintable()):
            raise UsageError(f"{name} holds a line break or a stray character. Copy it again.")
    return list(values.values())


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def checked_url(text: str, what: str) -> httpx.URL:
    """Return an https URL, or an http one for this machine. No message repeats a wrong one."""
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.userinfo:
            raise UsageError(f"{what} holds a name or password. Secrets go in the environment.")
        is_safe = url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host))
        if is_safe and re.fullmatch(r"[\w.:-]+", url.host) and (url.port or 1) < 2**16:
            return url
    raise UsageError(f"{what} is not an https address. Plain http is for this machine only.")


def retrying(attempt: Callable[[], Result]) -> Result:
    """Call again after a temporary failure, backing off, and no sooner than the service asks."""
    back_off = tenacity.wait_exponential(FIRST_WAIT_SECONDS)

    def wait(state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        return max(back_off(state), error.seconds if isinstance(error, TemporaryError) else 0)

    def may_pass(error: BaseException) -> bool:
        return isinstance(error, TemporaryError) and error.seconds <= LONGEST_WAIT_SECONDS

    retry, stop = tenacity.retry_if_exception(may_pass), tenacity.stop_after_attempt(ATTEMPTS)
    return tenacity.Retrying(wait=wait, retry=retry, stop=stop, reraise=True)(attempt)


class Api:
    """One host. Redirects are not followed, since they would take secrets or data elsewhere."""

    def __init__(
        self,
        name: str,
        url: httpx.URL,
        headers: Mapping[str, str] | None = None,
        hidden: Collection[str] = (),
    ) -> None:
        self.name, self.hidden, self.seconds = name, list(hidden), _time_limit()
        self.client = httpx.Client(
            base_url=url,
            headers={"User-Agent": "buyagain", **(headers or {})},
            timeout=self.seconds,
            # A proxy would see plain http, and is of no use for this machine.
            trust_env=not is_loopback(url.host),
        )
        self._first_answer: datetime | None = None

    @property
    def began(self) -> datetime:
        """When the service first answered, by its own clock."""
        return self._first_answer or datetime.now(UTC)

    def call(self, method: str, path: str, **request: Any) -> httpx.Response:
        """Return the answer, whatever its status, unless that is a redirect or temporary."""
        return retrying(lambda: self.call_once(method, path, **request))

    def call_once(self, method: str, path: str, **request: Any) -> httpx.Response:
        deadline, body = time.monotonic() + self.seconds, bytearray()
        with self.streaming(method, path, **request) as response:
            for piece in response.iter_bytes():
                body += piece
                if time.monotonic() > deadline:  # httpx limits only the pauses
                    raise httpx.ReadTimeout("")
        response.headers.pop("Content-Encoding", None)  # the body is decoded already
        return httpx.Response(response.status_code, headers=response.headers, content=bytes(body))

    @contextmanager
    def streaming(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        try:
            with self.client.stream(method, path, **request) as response:
                self._first_answer = self._first_answer or _moment(response.headers.get("Date"))
                self._check(response)
                yield response
        except httpx.TimeoutException:
            raise TemporaryError(
                f"{self.name} did not answer within {self.seconds:g} seconds. Try again later, or "
                f"raise {TIMEOUT_VARIABLE}."
            ) from None
        except httpx.RequestError as error:
            raise TemporaryError(
                f"Cannot reach {self.name}: {self.quoted(str(error))}. Check the address, or try "
                "again later."
            ) from None

    def _check(self, response: httpx.Response) -> None:
        status = response.status_code
        if status in (408, 429) or status >= 500:
            raise TemporaryError(
                f"{self.name} keeps answering {status}. Try again later.",
                _seconds_to_wait(response.headers.get("Retry-After", "")),
            )
        if response.is_redirect:
            place = self.quoted(response.headers.get("Location", "").partition("?")[0])
            raise ServiceError(
                f"{self.name} redirects to {place}, which is not followed. If that is right, use "
                "its address."
            )

    def decoded(self, response: httpx.Response, kind: Any = Any) -> Any:
        try:
            return msgspec.json.decode(response.text.lstrip("\ufeff"), type=kind, strict=False)
        except msgspec.DecodeError as error:
            raise ServiceError(
                f"The answer of {self.name} cannot be understood: {self.quoted(str(error))}. "
                "Check the address."
            ) from None

    def quoted(self, text: str) -> str:
        """Make the service's own words fit for a message: short, and without any secret."""
        for one in self.hidden:
            text = text.replace(one, "***")
        return printable(" ".join(text.split())[:300]).rstrip(".")


def _time_limit() -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(TIMEOUT_VARIABLE) or TIMEOUT_SECONDS)) <= 86_400:
            return seconds
    raise UsageError(f"{TIMEOUT_VARIABLE} is not a time limit. Give seconds, such as 60.")


def _moment(http_date: str | None) -> datetime | None:
    with suppress(ValueError):
        moment = parsedate_to_datetime(http_date or "")
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return None


def _seconds_to_wait(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", retry_after):
        return float(retry_after)
    return (until - datetime.now(UTC)).total_seconds() if (until := _moment(retry_after)) else 0
