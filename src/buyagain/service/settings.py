"""How a service is set up, and the limits that it keeps."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from buyagain.errors import UsageError

MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_HISTORY_LINES = 20_000
MAX_HISTORY_DAYS = 4_000
MAX_YEAR = 2999
MAX_ORDER_LINES = 1_000
MAX_BATCH = 100
MAX_K = 200
MAX_WINDOW_DAYS = 365
MAX_LISTED = 10_000
MAX_ID_LENGTH = 250
MAX_TOKEN_SECONDS = 24 * 3600
DEFAULT_TOKEN_SECONDS = 15 * 60


@dataclass(frozen=True)
class ServiceSettings:
    """What `buyagain serve` takes. Secrets come from the environment, never from here."""

    model: Path
    host: str = "127.0.0.1"
    port: int = 8000  # 0 picks a free one
    workers: int | None = None  # one a core, up to four
    at: int | None = None  # a day number that stands in for today
    timezone: str | None = None
    database: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] = ()
    public: bool = False  # shows sales counts without a key or token
    log_requests: bool = False
    storefront: bool = False

    @property
    def url(self) -> str:
        return (
            f"http://[{self.host}]:{self.port}"
            if ":" in self.host
            else f"http://{self.host}:{self.port}"
        )


def check_history_size(lines: int, days: Iterable[int]) -> None:
    if lines > MAX_HISTORY_LINES or (
        lines > MAX_HISTORY_DAYS and len(set(days)) > MAX_HISTORY_DAYS
    ):
        raise UsageError(
            f"The history is over the limit of {MAX_HISTORY_LINES:,} lines on {MAX_HISTORY_DAYS:,} "
            "days. Send the newest ones."
        )
