"""How much busier than usual each day is: by weekday, by time of year, and on promotion days."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from buyagain.days import WEEK
from buyagain.numeric.arrays import AnyArray, BoolArray, FloatArray, IntArray
from buyagain.stored import stored
from buyagain.timing.peaks import AGES, hazards, life_table
from buyagain.timing.series import STAGES, Series

YEAR = 365.2425
NO_PROMOTIONS = np.zeros(0, np.int64)
# An export's first weeks hold only the shortest waits, so they say nothing of the season.
RUN_IN_DAYS = 28
SEASON_DAYS, EVENT_DAYS, LEVEL_DAYS = 35, 3, 57
# A yearly event stands this many standard deviations above its season.
EVENT_SIGMAS = 4.0
# The share of a swing that is taken for a season when only one year has shown it.
SEEN_ONCE = 0.6
# The reorders that "no effect" is worth.
SHRINKAGE = 5.0
# A day with under this share of its usual reorders was a closure, or a hole in the export.
CLOSED_BELOW = 0.35
# On a day with so many times its usual reorders, people buy before they have run out.
SALE_FROM = 2.5
MAX_DAYS = 4 * 366


@stored(
    "seasons",
    weekdays="weekdays",
    first_day="first_day",
    busy="busy",
    yearly="yearly",
    promotions="promotions",
    promotion_factor="promotion_factor",
)
@dataclass
class Seasons:
    weekdays: FloatArray  # by day number modulo 7
    first_day: int  # that of the fit
    busy: FloatArray  # how the days before it really went, their weekday aside
    yearly: FloatArray  # for the year from it, and again for each later one
    promotions: IntArray  # sorted days
    promotion_factor: float

    def factors(self, first: int, end: int) -> FloatArray:
        """Return two rows for these days: the weekday's factor, and that of season and sale."""
        days = np.arange(first, end)
        return np.array([self.weekdays[days % WEEK], self._busy_on(days)])

    @property
    def past(self) -> tuple[int, FloatArray]:
        """The first day that was counted, and the factors from then until the fit."""
        first = self.first_day - len(self.busy)
        return first, self.factors(first, self.first_day)

    def marked(self, series: Series) -> Series:
        """Return the series with the purchases marked that were made in a sale."""
        return series._replace(in_sale=self._busy_on(series.days) >= SALE_FROM)

    def _busy_on(self, days: IntArray) -> FloatArray:
        ahead = days - self.first_day
        coming = self.yearly[(ahead % YEAR).astype(np.int64)]
        if len(self.promotions):
            coming[np.isin(days, self.promotions)] *= self.promotion_factor
        return np.where(ahead < 0, self.busy.take(ahead + len(self.busy), mode="clip"), coming)

    @classmethod
    def fit(cls, series: Series, today: int, promotions: IntArray) -> Self:
        first_day = max(int(series.days.min(initial=today - 1)), today - MAX_DAYS)
        days, (observed, by_age) = np.arange(first_day, today), _reorders(series, first_day, today)
        promoted = np.isin(days, promotions)
        recent = np.exp((days - today) / 180) * ~promoted
        weekdays = _ratio(
            np.bincount(days % WEEK, recent * observed, WEEK),
            np.bincount(days % WEEK, recent * by_age, WEEK),
        )
        weekdays /= weekdays.mean()
        expected = by_age * weekdays[days % WEEK]
        usual, is_open = _usual(observed, expected, promoted)
        promotion_factor = float(_ratio(observed[promoted].sum(), usual[promoted].sum()))
        # What would be forecast for each past day, and its season.
        forecast = np.where(promoted, promotion_factor, 1.0)
        past_season: FloatArray = np.ones(len(days))
        yearly: FloatArray = np.ones(366)
        if len(days) > YEAR + RUN_IN_DAYS:
            counted = is_open & (days >= first_day + RUN_IN_DAYS)
            # A calendar that has run out cannot replace the events of the year before.
            counted &= ~promoted | (promotions.max(initial=0) < today)
            trend = expected * _trend(observed, expected, counted)
            season, events = _yearly(observed * counted, trend * counted)
            yearly = season * events
            earlier = _same_days_earlier(len(days))
            has_day = earlier >= 0
            forecast[earlier[has_day]] *= np.broadcast_to(events, earlier.shape)[has_day]
            past_season = season[((days - today) % YEAR).astype(np.int64)]
        # Shrunk towards the forecast, so that the network learns from factors like those to come.
        busy = past_season * _ratio(observed + SHRINKAGE * (forecast - 1), usual)
        return cls(weekdays, today, busy, yearly, promotions, promotion_factor)


def _reorders(series: Series, first_day: int, today: int) -> tuple[FloatArray, FloatArray]:
    """Return each day's reorders, and as many as the waits' ages alone would give.

    This is an age–period model, fitted by iterative proportional fitting.
    """
    days = today - first_day
    cohorts = np.where(series.days < first_day, -1, series.stages * days + series.days - first_day)
    counts = life_table(series, today, cohorts, STAGES * days)
    reorders, at_risk = (own.reshape(STAGES, days, AGES) for own in counts)
    periods = (np.arange(days)[:, None] + np.arange(AGES)).ravel()
    observed = np.bincount(periods, reorders.sum(axis=0).ravel()).astype(float)
    expected = observed
    for _ in range(2):
        factors = sliding_window_view(_ratio(observed, expected), AGES)
        by_age = hazards(reorders.sum(axis=1), np.einsum("sca,ca->sa", at_risk, factors))
        expected = np.bincount(periods, np.einsum("sca,sa->ca", at_risk, by_age).ravel()).astype(
            float
        )
    return observed[:days], expected[:days]


def _ratio(observed: AnyArray, expected: AnyArray, shrinkage: float = SHRINKAGE) -> FloatArray:
    return np.asarray((observed + shrinkage) / (expected + shrinkage))


def _window(values: FloatArray, width: int, edges: str = "constant") -> FloatArray:
    """Return the sums over a centred window of odd width."""
    padded = np.pad(values, width // 2, edges)  # type: ignore[call-overload]
    return np.asarray(sliding_window_view(padded, width).sum(axis=1))


def _usual(
    observed: FloatArray, expected: FloatArray, promoted: BoolArray
) -> tuple[FloatArray, BoolArray]:
    """Return the reorders of an ordinary day at each time, and whether the shop was open."""
    ordinary = ~promoted
    for width in LEVEL_DAYS * 3, LEVEL_DAYS, LEVEL_DAYS:  # each time without closures and sales
        trend = expected * _trend(observed, expected, ordinary)
        usual = trend * _ratio(
            _window(observed * ordinary, width), _window(trend * ordinary, width)
        )
        nearby = _ratio(_window(observed, EVENT_DAYS), _window(usual, EVENT_DAYS))
        is_open = np.minimum(nearby, _ratio(observed, usual, 2 * SHRINKAGE)) > CLOSED_BELOW
        ordinary = is_open & ~promoted & (_ratio(observed, usual) < SALE_FROM)
    return usual, is_open


def _trend(observed: FloatArray, expected: FloatArray, counted: BoolArray) -> FloatArray:
    """Return the slow drift of the level, by Poisson regression. It is steepest at the start."""
    years = np.arange(len(observed)) / YEAR
    design = np.array([np.ones(len(years)), np.log(years + 0.05), years])
    ridge, slopes = np.eye(len(design)), np.zeros(len(design))
    for _ in range(8):  # of Newton's steps
        fitted = expected * np.exp(slopes @ design) * counted
        gradient = design @ (observed * counted - fitted) - slopes
        slopes += np.linalg.solve((design * fitted) @ design.T + ridge, gradient).clip(-1, 1)
    return np.asarray(np.exp(slopes @ design))


def _same_days_earlier(days: int) -> IntArray:
    """Return, by past year and day of the coming one, its place among so many days, or -1."""
    # Whole weeks apart, so that Black Friday falls on a Friday again.
    lags = WEEK * np.rint(np.arange(1, days / YEAR + 2) * YEAR / WEEK).astype(np.int64)
    earlier = days + np.arange(366) - lags[:, None]
    return np.where((earlier < 0) | (earlier >= days), -1, earlier)


def _yearly(observed: FloatArray, expected: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the season's factor and that of short events, for each day of the coming year."""
    earlier = _same_days_earlier(len(observed))
    by_year = np.array([np.append(counts, 0)[earlier] for counts in (observed, expected)])
    observed, expected = by_year.sum(axis=1)

    def around(values: FloatArray, width: int = SEASON_DAYS) -> FloatArray:
        return _window(values, width, "wrap")

    ordinary = np.ones(366, bool)
    for _ in range(2):  # the second time without the events found by the first
        seen, due = around(observed * ordinary), around(expected * ordinary)
        usual = expected * _ratio(seen, due)
        surprise = around(observed - usual, EVENT_DAYS) / np.sqrt(around(usual, EVENT_DAYS) + 1)
        # In standard deviations of this shop's days, which vary more than Poisson counts do.
        dispersion = max(1.48 * np.median(np.abs(surprise)), 1.0)
        ordinary = surprise < EVENT_SIGMAS * dispersion

    # A season is believed as far as alternate years agree on it, or else stands out from noise.
    swing = _ratio(seen, due) - 1
    odd, even = ([around(own[n::2].sum(axis=0) * ordinary) for own in by_year] for n in (0, 1))
    overlap = np.minimum(odd[1], even[1]) / (np.maximum(odd[1], even[1]) + 1)
    agreed = (_ratio(odd[0], odd[1]) - 1) * (_ratio(even[0], even[1]) - 1)
    alone = SEEN_ONCE * (swing**2 - dispersion**2 / (due + SHRINKAGE))
    signal = (overlap * agreed + (1 - overlap) * alone).mean()
    season = 1 + swing * min(max(signal / ((swing**2).mean() + 1e-9), 0), 1)
    return season, np.where(ordinary, 1.0, _ratio(observed, expected * season, 1.0))
