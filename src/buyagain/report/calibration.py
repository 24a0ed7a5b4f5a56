"""Whether the chances of a reorder came true, band by band and in all."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from scipy.special import bdtr, bdtrc

from buyagain.evaluation.due import Band
from buyagain.report.charts import Axis, Chart, Dot, Line

HOLDS, TOO_HIGH, TOO_LOW, UNKNOWN = "about right", "too high", "too low", "too few"
# A band holds if its reorders were within this share of those predicted.
TOLERANCE = 0.2
# With fewer predicted reorders than this, coming that close may be luck.
MIN_REORDERS = 20


class Checked(NamedTuple):
    band: Band
    predicted: float  # reorders
    came: int
    finding: str


def checked(band: Band) -> Checked:
    predicted, came = band.predicted * band.pairs, round(band.observed * band.pairs)
    finding = UNKNOWN
    if abs(came - predicted) <= TOLERANCE * predicted:
        finding = HOLDS if predicted >= MIN_REORDERS else UNKNOWN
    elif bdtr(came, band.pairs, band.predicted) < 0.025:
        finding = TOO_HIGH
    elif bdtrc(came - 1, band.pairs, band.predicted) < 0.025:
        finding = TOO_LOW
    return Checked(band, predicted, came, finding)


def answer(bands: Sequence[Checked]) -> str:
    """Say whether the chances can be trusted. A band counts by its reorders, due or come."""

    def share(*findings: str) -> float:
        sizes = [(max(one.predicted, one.came), one.finding in findings) for one in bands]
        return sum(size for size, chosen in sizes if chosen) / sum(size for size, _ in sizes)

    if wrong := share(TOO_HIGH, TOO_LOW):
        return " ".join(["No." if wrong > 0.5 else "Only in part.", *_faults(bands)])
    if share(HOLDS) < 0.5:
        return "It is too early to say."
    return "Yes, where there were enough predictions to check." if share(UNKNOWN) else "Yes."


def _faults(bands: Sequence[Checked]) -> Iterator[str]:
    for finding, neighbours in groupby(bands, lambda one: one.finding):
        if finding in (TOO_HIGH, TOO_LOW):
            run = [one.band for one in neighbours]
            yield f"Chances of {span(run[0].low, run[-1].high)} were {finding}."


def span(low: float, high: float) -> str:
    return f"{100 * low:.0f}–{high:.0%}"


def chart(bands: Sequence[Checked]) -> Chart:
    colours = {HOLDS: "ours", UNKNOWN: "faint"}
    dots = [
        Dot(band.predicted, band.observed, colours.get(finding, "warning"), finding, 5)
        for band, _, _, finding in bands
    ]
    x, y = (Axis.from_zero(title, 1, ".0%") for title in ("Predicted chance", "Bought again"))
    return Chart(x, y, lines=[Line([(0, 0), (1, 1)], "faint dashed")], dots=dots)
