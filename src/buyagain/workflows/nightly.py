"""The nightly run: update, refit when that is due, remind and publish."""

import fcntl
from collections.abc import Iterator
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
    with _alone(shop.path):
        if model := night.take_in_orders():
            night.remind(model)
            night.publish(model)
        else:
            night.skip_the_rest()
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
    def __init__(self, shop: Shop, at: DateLike | None) -> None:
        self.shop, self.at, self.steps = shop, at, list[Step]()

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """A failure ends the step, and the night goes on."""
        try:
            yield
        except (BuyAgainError, OSError) as error:
            self.steps.append(Step(name, "failed", str(error)))

    def take_in_orders(self) -> Recommender | None:
        own, model = self.shop.update, None
        name = "update" if (own.folder / CURRENT).exists() else "fit"
        with self.step(name):
            if name == "fit":
                model = fit_folder(self.shop.fit)
            else:
                options = own.sources.keywords
                model = update(own.folder, own.orders or None, own.database, self.refit, **options)
            text = f"Saved the model in {own.folder}, with orders through {to_date(model.day - 1)}."
            self.steps.insert(0, Step(name, "ok", text))
        if model and name == "update":
            with self.step("feedback"):  # as a fit does
                learn_from_feedback(model.contents, model.state, None)
        return model

    def refit(self, contents: Contents) -> Contents:
        (day, lines), ledger = contents.fitted_on, contents.ledger
        if contents.statistics.day - day >= REFIT_DAYS or ledger.line_count > lines * REFIT_GROWTH:
            with self.step("refit"):
                contents = refitted(contents, self.shop.fit)
                self.steps.append(Step("refit", "ok", "Learned again from the stored orders."))
        return contents

    def remind(self, model: Recommender) -> None:
        own = self.shop.remind
        with self.step("remind"):
            summary = remind(
                model, own.out, own.policy, at=self.at or own.at, rules=own.rules, send=own.send,
                shop_url=own.shop_url, dry_run=own.dry_run or not (own.send or own.out),
                quiet=True,  # a list that has no file to go to must not end up in cron's mail
            )  # fmt: skip
            self.steps.append(Step("remind", "ok", str(summary)))

    def publish(self, model: Recommender) -> None:
        if self.shop.publish.to:
            with self.step("publish"):
                text = publish_all(model, self.shop.publish, self.shop.remind.rules, self.at)
                self.steps.append(Step("publish", "ok", text))

    def skip_the_rest(self) -> None:
        why, own = (
            "Without tonight's orders, it would miss who has reordered or unsubscribed.",
            self.shop.remind,
        )
        self.steps.append(Step("remind", "skipped", why))
        if self.shop.publish.to:
            self.steps.append(Step("publish", "skipped", "What was published stays."))
        if not (own.send or own.dry_run) and (out := file_of(own.out)) and out.is_file():
            set_aside(out)
