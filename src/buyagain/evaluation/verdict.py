"""Which model to use and why, in words that the terminal and the report share."""

from dataclasses import dataclass

from buyagain.models.registry import AUTO

BASELINE = "frequency"
# Below this many tested customers, even the interval is not to be relied on.
FEW_CUSTOMERS = 30


@dataclass(frozen=True)
class Standing:
    """One model against the baseline. The lift and its 95% range are shares of that one's score."""

    name: str
    score: float
    lift: float | None
    # None where the baseline scored nothing, or too few were tested.
    lift_range: tuple[float, float] | None
    is_ahead: bool
    is_behind: bool
    is_same: bool  # for every tested customer


@dataclass(frozen=True)
class Verdict:
    standings: list[Standing]  # the best first
    advised: Standing
    customers: int
    picks: list[str]  # the models that `auto` chose, if it was tested
    are_alike: bool  # lists are so short that nearly any order is right

    @property
    def is_thin(self) -> bool:
        return self.customers < FEW_CUSTOMERS

    @property
    def title(self) -> str:
        advised, counting = self.advised, "“most often bought”"
        called = f"The {'default' if advised.name == AUTO else advised.name} model"
        if self.is_thin:
            return "There are too few repeat orders to tell models apart"
        if self.are_alike:
            return "Lists are too short here for the choice of model to matter"
        if advised.is_ahead:
            margin = f"is {advised.lift:.1%} better than" if advised.lift else "beats"
            return f"{called} {margin} {counting}"
        if any(one.is_ahead for one in self.standings):
            return f"{called} does not clearly beat {counting}"
        return f"No model clearly beats {counting}"

    @property
    def reasons(self) -> str:
        """Name the advised model, and explain every figure that seems to speak against it."""
        advised, best = self.advised, self.standings[0]
        if advised.name == AUTO:
            sentences = [f"Keep the default, {AUTO}."]
        else:
            beaten = f", which clearly beat {AUTO}" if self.picks else ""
            sentences = [f"Fit with --model {advised.name}{beaten}."]
        if self.is_thin:
            return (
                f"{sentences[0]} Only {self.customers} customer{'s' * (self.customers > 1)} could "
                "be tested, so any difference may be chance. More weeks (--folds) would tell more."
            )
        if advised.name != BASELINE:
            sentences.append(self._comparison())
        if best.score > advised.score and best.name != BASELINE:
            sentences.append(
                f"{best.name} scored highest, but its lead over {advised.name} may be chance."
            )
        return " ".join(sentences)

    def against_baseline(self, model: Standing) -> str:
        """Return a table's cell: the lift and its range, where they mean something."""
        if model.name == BASELINE:
            return ""
        if model.is_same:
            return "the same"
        if model.lift is None or model.lift_range is None:
            return "ahead" if model.is_ahead else "too few to say"
        return "{:+.1%} ({:+.1%} to {:+.1%})".format(model.lift, *model.lift_range)

    def _comparison(self) -> str:
        advised, counting = self.advised, f"{BASELINE} (most often bought)"
        if advised.name == AUTO and self.picks == [BASELINE]:
            return f"It chose {counting} itself every week, so the two are the same here."
        if advised.is_same:
            return f"It did exactly as well as {counting} for every customer."
        lift, tested = advised.lift, f"on {self.customers:,} customers"
        margin = "above" if lift is None else f"{abs(lift):.1%} {'below' if lift < 0 else 'above'}"
        if advised.is_ahead:
            return f"It scored {margin} {counting} {tested}, more than chance explains."
        text = f"It scored {margin} {counting} {tested}, which may be chance."
        if advised.name == AUTO and lift is not None and lift < 0:
            text += " It is still the safer choice, as it picks a model anew whenever orders grow."
        return text
