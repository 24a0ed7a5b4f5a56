"""Charts as marks on two axes. The page draws them as SVG that fits any width without a script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

# A colour is the name of a class in the style sheet, which has a light and a dark value for each.
PALETTE = tuple(f"colour-{number}" for number in range(8))
MAX_STEPS = 5


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[float] = ()
    style: str = ",.0f"
    is_log: bool = False

    @classmethod
    def from_zero(cls, title: str, most: float, style: str = ",.0f") -> Self:
        """End on a round tick. Steps are at least 1 for whole numbers, and else 0.01."""
        unit = 1 if style == cls.style else 0.01
        steps = (unit * first * 10**power for power in range(12) for first in (1, 2, 5))
        step = next(step for step in steps if most <= MAX_STEPS * step)
        ticks = [step * number for number in range(max(math.ceil(most / step), 1) + 1)]
        return cls(title, 0, ticks[-1], ticks, style)

    @classmethod
    def doubling(cls, title: str, low: float, high: float) -> Self:
        """A log scale of days, with ticks at 1, 2, 4, 7, 14, 28 and so on."""
        days = [day for day in (1, 2, 4, *(7 * 2**n for n in range(10))) if low <= day <= high]
        ticks = days or sorted({math.ceil(low), math.floor(high)})
        return cls(title, low, high, ticks[:: 1 + len(ticks) // 8], is_log=True)

    def at(self, value: float) -> float:
        """Return how far along the axis a value lies, in percent."""
        low, high, value = map(math.log if self.is_log else float, (self.low, self.high, value))
        return round(100 * (value - low) / (high - low), 2) if high > low else 50


class Line(NamedTuple):
    points: Sequence[tuple[float, float]]
    colour: str


class Dot(NamedTuple):
    x: float
    y: float
    colour: str
    tip: str = ""
    radius: float = 3


class Bar(NamedTuple):
    start: float
    end: float
    height: float
    tip: str


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    bars: Sequence[Bar] = ()
    lines: Sequence[Line] = ()
    dots: Sequence[Dot] = ()
