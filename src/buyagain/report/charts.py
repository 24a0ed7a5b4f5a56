"""The charts, as Vega-Lite specifications. Legends belong to the page, where they can wrap."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import altair as alt

from buyagain.evaluation.measures import RANKS
from buyagain.evaluation.verdict import BASELINE
from buyagain.report.products import Cycle, Rows
from buyagain.report.verdict import Standing

ACCENT, FIT, INK, FAINT = "#0b6b57", "#c2510c", "#1d2327", "#c9ced1"
PALETTE = ("#3e7cb8", "#e08a1e", "#9467bd", "#d1495b", "#2fb0b8", "#8c6d31", "#e377c2", "#86a22c")
DAY_TICKS = [1, 2, 4, 7, 14, 28, 56, 112, 224, 448, 896]
WHOLE_ONLY = "datum.value % 1 ? '' : format(datum.value, ',')"
# The page sets this signal to the place of the product chosen from its list.
CHOSEN = "chosen"


def specification(chart: Any, height: int) -> dict[str, Any]:
    sized = chart.properties(width="container", height=height)
    styled = sized.configure(font="system-ui, sans-serif", background="transparent")
    styled = styled.configure_view(stroke=None).configure_axis(
        labelColor="#555e64", titleColor="#555e64", titleFontWeight="normal", labelFontSize=11,
        titleFontSize=12, titlePadding=8, gridColor="#eceeef", domainColor=FAINT, tickColor=FAINT,
    )  # fmt: skip
    found: dict[str, Any] = styled.to_dict(validate=False)
    return found


def _chart(rows: Rows) -> alt.Chart:
    return alt.Chart({"values": rows})


def _scale(colours: Mapping[Any, str]) -> alt.Scale:
    return alt.Scale(domain=list(colours), range=list(colours.values()))


def model_colours(standings: Sequence[Standing], advised: str) -> dict[str, str]:
    others = [one.name for one in standings if one.name not in (advised, BASELINE)]
    colours = dict(zip(others, PALETTE * 2, strict=False)) | {BASELINE: INK, advised: ACCENT}
    return {one.name: colours[one.name] for one in standings}


def by_rank(standings: Sequence[Standing], metric: str, colours: Mapping[str, str]) -> Any:
    rows = [
        {"model": one.name, "rank": k, "value": round(one.metrics[f"{metric}@{k}"], 4)}
        | {"leads": colours[one.name] in (ACCENT, INK)}
        for one in sorted(standings, key=lambda one: colours[one.name] == ACCENT)
        for k in RANKS
    ]
    ranks = alt.Axis(values=list(RANKS), format="d", grid=False)
    lines = _chart(rows).encode(
        alt.X("rank:Q", title="Suggestions shown", axis=ranks, scale=alt.Scale(zero=False)),
        alt.Y(
            "value:Q",
            title=None,
            axis=alt.Axis(format=".2f" if metric == "ndcg" else ".0%", tickCount=5),
        ),
        alt.Color("model:N", scale=_scale(colours), legend=None),
        tooltip=["model:N", "rank:Q", alt.Tooltip("value:Q", title=metric, format=".3f")],
    )
    width = alt.StrokeWidth(
        "leads:O", scale=alt.Scale(domain=[False, True], range=[1.25, 2.75]), legend=None
    )
    return lines.mark_line().encode(width) + lines.mark_circle(size=22, opacity=1)


def _of_chosen(cycles: Sequence[Cycle], rows_of: Callable[[Cycle], Rows]) -> Any:
    rows = [row | {"place": place} for place, cycle in enumerate(cycles) for row in rows_of(cycle)]
    return _chart(rows).transform_filter(f"datum.place == {CHOSEN}")


def _days(field: str, title: str, *, log: bool, channel: Any = alt.X) -> Any:
    scale = alt.Scale(type="log" if log else "linear", nice=False)
    axis = alt.Axis(values=DAY_TICKS, format="d") if log else alt.Axis(tickCount=6)
    return channel(f"{field}:Q", title=title, scale=scale, axis=axis)


def intervals(cycles: Sequence[Cycle], *, log: bool) -> Any:
    chart, title = (
        _of_chosen(cycles, Cycle.log_histogram if log else Cycle.histogram),
        "Days between purchases",
    )
    bars = chart.mark_rect(color="#8cc4b6", stroke="white").encode(
        _days("start", title, log=log),
        alt.X2("end:Q"),
        alt.Y("customers:Q", title="Customers", axis=alt.Axis(tickCount=5, labelExpr=WHOLE_ONLY)),
        alt.Y2(datum=0),
        tooltip=["customers:Q", *(alt.Tooltip(f"{n}:Q", format=".1f") for n in ("start", "end"))],
    )
    middle = "sqrt(datum.start * datum.end)" if log else "(datum.start + datum.end) / 2"
    curve = chart.transform_calculate(middle=middle).mark_line(color=FIT, interpolate="monotone")
    fitted = curve.encode(_days("middle", title, log=log), alt.Y("expected:Q", title="Customers"))
    return (bars + fitted).add_params(alt.param(CHOSEN, value=0))


def quantiles(cycles: Sequence[Cycle]) -> Any:
    chart = _of_chosen(cycles, Cycle.quantiles).encode(
        _days("expected", "Days by the curve", log=True)
    )
    line = chart.mark_line(color=FIT).encode(
        _days("expected", "Actual days", log=True, channel=alt.Y)
    )
    dots = chart.mark_circle(color=ACCENT, size=28).encode(
        _days("observed", "Actual days", log=True, channel=alt.Y)
    )
    return (line + dots).add_params(alt.param(CHOSEN, value=0))


def calibration(bands: Rows) -> Any:
    shares: dict[str, Any] = {
        "axis": alt.Axis(format=".0%", tickCount=5),
        "scale": alt.Scale(domain=[0, 1]),
    }
    x = alt.X("predicted:Q", title="Predicted chance", **shares)
    y = alt.Y("observed:Q", title="Really bought again", **shares)
    ideal = _chart([{"predicted": end, "observed": end} for end in (0, 1)])
    tips = [alt.Tooltip(f"{name}:Q", format=".1%") for name in ("predicted", "observed")]
    dots = _chart(bands).mark_circle(color=ACCENT, size=90, opacity=0.9)
    return ideal.mark_line(color=FIT, strokeDash=[5, 4], strokeWidth=1.5).encode(
        x, y
    ) + dots.encode(x, y, tooltip=[*tips, alt.Tooltip("pairs:Q", title="predictions", format=",")])


def product_map(rows: Rows) -> Any:
    rest = FAINT if any(row["group"] >= 0 for row in rows) else ACCENT
    free = alt.Scale(zero=False, nice=False, padding=10)
    return (
        _chart(sorted(rows, key=lambda row: row["group"] >= 0))
        .mark_circle(opacity=0.8, stroke="white", strokeWidth=0.5)
        .encode(
            alt.X("x:Q", axis=None, scale=free),
            alt.Y("y:Q", axis=None, scale=free),
            alt.Size("buyers:Q", legend=None, scale=alt.Scale(range=[25, 320])),
            alt.Color("group:N", legend=None, scale=_scale({-1: rest} | dict(enumerate(PALETTE)))),
            tooltip=["name:N", "category:N", alt.Tooltip("buyers:Q", format=",")],
        )
    )
