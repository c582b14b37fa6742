"""The chart of the share reviewed against errors and cost, and the points to pick on it."""

from typing import Any

import altair as alt

from demur.experiment.report import Report
from demur.experiment.trade_off import Point
from demur.method.money import CostScale
from demur.wording import amount, percent

_ERROR = "Error among accepted answers"


def pick_of(point: Point) -> str | None:
    """The limit of a point, as the form sends it."""
    if point.max_rejected is not None:
        return f"max_rejected={point.max_rejected}"
    return None if point.max_error is None else f"max_error={point.max_error}"


def choices(points: list[Point], scale: CostScale | None) -> list[tuple[str, str]]:
    """Of the points that one limit leads to, the one that reviews least stands for all."""
    found: dict[str, str] = {}
    for point in points:
        if pick := pick_of(point):
            worth = (
                f"costs {amount(scale.cost(point.delivered), scale.currency)}"
                if scale
                else f"delivers {point.delivered:.3f}"
            )
            limit = (
                f"Review at most {point.rejected:.0%}: about {point.error:.1%} errors"
                if point.max_error is None
                else f"Promise {percent(point.max_error)} errors: review about {point.rejected:.0%}"
            )
            found.setdefault(pick, f"{limit}, {worth}")
    return list(found.items())


def trade_off_chart(
    report: Report, points: list[Point], scale: CostScale | None
) -> alt.TopLevelMixin:
    name = (
        f"Cost per case{', ' + scale.currency if scale.currency else ''}"
        if scale
        else "Delivered utility"
    )

    def row(
        rejected: float, error: float | None, delivered: float, **more: object
    ) -> dict[str, Any]:
        worth = scale.cost(delivered) if scale else delivered
        return {"rejected": rejected, "error": error, "worth": worth, **more}

    x = (
        alt.X("rejected:Q", title="Share reviewed")
        .scale(domain=[0, 1])
        .axis(format=".0%", tickCount=5, grid=False)
    )
    curve = alt.Chart(
        {"values": [row(*point[:3], pick=pick_of(point)) for point in points]}
    ).encode(x)
    error = report.accepted_error.held_out if report.accepted_error else None
    own = row(report.rejection_rate, error, report.delivered.held_out, text="This model")
    chosen, series = alt.Chart({"values": [own]}).encode(x), alt.Scale(domain=[_ERROR, name])

    def drawn(y: alt.Y, title: str) -> list[alt.Chart]:
        colour = alt.ColorDatum(
            title, scale=series, legend=alt.Legend(title=None, labelLimit=260, columns=1)
        )
        dash = alt.StrokeDashDatum(title, scale=series, legend=alt.Legend(title=None))
        return [
            curve.mark_line(strokeWidth=2.5).encode(y, color=colour, strokeDash=dash),
            chosen.mark_circle(size=150, opacity=1).encode(y, color=colour),
        ]

    errors = alt.Y("error:Q", title=_ERROR).axis(format=".1~%", tickCount=5)
    worths = (
        alt.Y("worth:Q", title=name).scale(zero=False).axis(orient="right", tickCount=5, grid=False)
    )
    label = chosen.mark_text(align="left", dx=10, dy=-10).encode(errors, text="text:N")
    layers = (
        alt.layer(*drawn(errors, _ERROR), label, *_limits(report, x, errors)),
        alt.layer(*drawn(worths, name)),
        _targets(curve, name),
    )
    chart: alt.LayerChart = alt.layer(*layers, height=300).resolve_scale(y="independent")
    return chart


def _limits(report: Report, x: alt.X, y: alt.Y) -> list[alt.Chart]:
    layers, limits = [], report.limits
    if (share := limits.max_rejected) is not None:
        line = alt.Chart({"values": [{"rejected": share, "text": f"Capacity: {percent(share)}"}]})
        side: Any = "left" if share < 0.7 else "right"
        text = line.mark_text(align=side, baseline="bottom", dy=-3, y=0)
        layers += [line.mark_rule(strokeDash=[2, 3]).encode(x), text.encode(x, text="text:N")]
    if (share := limits.max_error) is not None:
        line = alt.Chart({"values": [{"error": share, "text": f"Error limit: {percent(share)}"}]})
        text = line.mark_text(align="left", baseline="bottom", dx=4, dy=-3, x=0)
        layers += [line.mark_rule(strokeDash=[2, 3]).encode(y), text.encode(y, text="text:N")]
    return layers


def _targets(curve: alt.Chart, name: str) -> alt.Chart:
    """An unseen band at each point, to hover over and to click."""
    picked = alt.selection_point(name="picked", fields=["rejected"], empty=False)
    bands: alt.Chart = (
        curve.mark_rule(strokeWidth=12, cursor="pointer")
        .encode(
            opacity=alt.when(picked).then(alt.value(0.25)).otherwise(alt.value(0.001)),
            tooltip=[
                alt.Tooltip("rejected:Q", title="Share reviewed", format=".0%"),
                alt.Tooltip("error:Q", title=_ERROR, format=".1%"),
                alt.Tooltip("worth:Q", title=name, format=",.4~r"),
            ],
        )
        .add_params(picked)
    )
    return bands
