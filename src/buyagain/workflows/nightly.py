"""The nightly run: update, refit when that is due, remind and publish."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from buyagain.days import WEEK, DateLike, to_date
from buyagain.errors import BuyAgainError, UsageError
from buyagain.messages.files import set_aside
from buyagain.output.files import file_of
from buyagain.progress import log
from buyagain.recommender import Recommender
from buyagain.recommender.lifecycle.saving import learn_from_feedback
from buyagain.reminders import remind
from buyagain.storage.folder import CURRENT
from buyagain.storage.version import Contents
from buyagain.workflows.fitting import fit_folder, refitted, update
from buyagain.workflows.publishing import publish_all
from buyagain.workflows.record import check_name, second_copy
from buyagain.workflows.settings import Shop
from buyagain.workflows.settings_file import DEFAULT_FILE, SettingsFile

# Refit after a week of new orders, or once an export has added this much to them.
REFIT_DAYS, REFIT_GROWTH = WEEK, 1.5


class Step(NamedTuple):
    name: str
    status: Literal["ok", "failed", "skipped"]
    text: str


def read_settings(config: str | Path = DEFAULT_FILE) -> Shop:
    """Return what a settings file says of each step. Its paths start from its own folder."""
    if not Path(config).is_file():
        raise UsageError(
            f"There is no {Path(config).absolute()}. Write one with `buyagain init`, or name "
            "yours: buyagain --config FILE nightly"
        )
    return SettingsFile(Path(config)).shop()


def nightly(config: str | Path | Shop = DEFAULT_FILE, *, at: DateLike | None = None) -> list[Step]:
    """Run a night on a settings file, or on what `read_settings` gave. Say how each step went."""
    shop = config if isinstance(config, Shop) else read_settings(config)
    night = _Night(shop, at)
    with _alone(shop.record.config):
        night.run()
    return night.steps


@contextmanager
def _alone(config: Path) -> Iterator[None]:
    with config.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.warning("Waiting for another nightly run to finish.")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


class _Night:
    model: Recommender

    def __init__(self, shop: Shop, at: DateLike | None) -> None:
        self.shop, self.at, self.steps = shop, at, list[Step]()

    def run(self) -> None:
        is_first = not (self.shop.update.folder / CURRENT).exists()
        if not (self.step("fit", self.fit) if is_first else self.step("update", self.update)):
            self.skip_the_rest()
            return
        if not is_first:  # a fit does this itself
            self.step(
                "feedback", lambda: learn_from_feedback(self.model.contents, self.model.state, None)
            )
        if not self.step("remind", self.remind):
            self.set_list_aside()
        if self.shop.publish.to:
            self.step("publish", self.publish)

    def step(self, name: str, work: Callable[[], str | None]) -> bool:
        """Do a step and note what it says. A failure ends the step, and the night goes on."""
        place = len(self.steps)
        try:
            with second_copy(self.shop.record, self.shop.update.folder):
                text = work()
        except (BuyAgainError, OSError) as error:
            self.steps.insert(place, Step(name, "failed", str(error)))
            return False
        if text:
            self.steps.insert(place, Step(name, "ok", text))
        return True

    def fit(self) -> str:
        self.model = fit_folder(self.shop.fit)
        return f"Saved {self.model.path}, with orders through {to_date(self.model.day - 1)}."

    def update(self) -> str:
        own = self.shop.update
        self.model = update(
            own.folder, own.orders or None, own.database, self.refit, **own.sources.keywords
        )
        return f"Updated {own.folder}, with orders through {to_date(self.model.day - 1)}."

    def refit(self, old: Contents) -> Contents:
        """Return the contents to save: learned again if that is due, unless it fails."""
        (day, lines), contents = old.fitted_on, [old]

        def learn() -> str:
            contents.append(refitted(old, self.shop.fit))
            return "Learned again from the stored orders."

        if old.statistics.day - day >= REFIT_DAYS or old.ledger.line_count > lines * REFIT_GROWTH:
            self.step("refit", learn)
        return contents[-1]

    def remind(self) -> str:
        own = self.shop.remind
        if not (dry_run := own.dry_run or not (own.send or own.out)):
            check_name(self.shop.record, self.model)
        summary = remind(
            self.model, own.out, own.policy, at=self.at or own.at, rules=own.rules, send=own.send,
            shop_url=own.shop_url, dry_run=dry_run, nightly=True,
        )  # fmt: skip
        return str(summary)

    def publish(self) -> str:
        shop = self.shop
        return publish_all(self.model, shop.publish, shop.remind.rules, shop.record, self.at)

    def skip_the_rest(self) -> None:
        why = "Without tonight's orders, it would miss who has reordered or unsubscribed."
        self.steps.append(Step("remind", "skipped", why))
        if self.shop.publish.to:
            self.steps.append(Step("publish", "skipped", "What was published stays."))
        self.set_list_aside()

    def set_list_aside(self) -> None:
        """Keep the last list from whatever picks the file up."""
        own = self.shop.remind
        if not (own.send or own.dry_run) and (out := file_of(own.out)) and out.is_file():
            set_aside(out)
