"""How a service is set up, and the limits that it keeps."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from buyagain.errors import UsageError
from buyagain.keys import DATABASE, key
from buyagain.ranking.rules import NO_RULES, Rules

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


@dataclass(frozen=True, repr=False)  # the database's URL may hold a password
class ServiceSettings:
    """What `buyagain serve` takes. Secrets come from the environment, never from here."""

    model: Path = key(..., "The model folder.", "MODEL", flag="")
    host: str = key("127.0.0.1", "The address to listen on.")
    port: int = key(8000, "0 picks a free port.")
    workers: int | None = key(None, "Processes, if not one a core, up to 4.")
    at: str | None = key(None, "Answer as if it were this day.", "DATE")
    timezone: str | None = key(None, "The shop's zone, if not the model's or this machine's.")
    database: str | None = key(None, DATABASE, "URL")
    rules: Rules = NO_RULES  # the shop's own, which no request can widen
    origins: Collection[str] = key((), "A site whose pages may call the service.", "URL", "origin")
    public: bool = key(False, "Let anyone see metrics, bought-together and posted histories.")
    log_requests: bool = key(False, "Log each request's route, status and time.")
    storefront: bool = key(False, "")

    def __post_init__(self) -> None:
        if self.port not in range(2**16) or (self.workers is not None and self.workers < 1):
            raise UsageError("Give a --port from 0 to 65535, and --workers from 1.")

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
