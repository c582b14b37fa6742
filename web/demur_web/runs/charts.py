from dataclasses import asdict

import altair as alt

from demur.experiment.report import Report
from demur.runs.searches import SearchView

_GATE, _CONFIDENCE = "By the gate's score", "By confidence"


def gain_by_rejection_rate(report: Report) -> alt.TopLevelMixin:
    earliest = report.second_level or report.voting
    gain = earliest.net_gain_without if earliest else report.net_gain.held_out
    point: dict[str, float | None] = {"rejected": _own_rate(report), "gain": gain}
    return _curves(report, point, ("rejected", "Share rejected"), ("gain", "Net gain", ".2~f"))


def risk_by_coverage(report: Report) -> alt.TopLevelMixin:
    accuracy = None if report.second_level or report.voting else report.accuracies.net
    point = {"coverage": 1 - _own_rate(report), "risk": None if accuracy is None else 1 - accuracy}
    y = ("risk", "Risk: wrong among the accepted", ".1~%")
    return _curves(report, point, ("coverage", "Coverage: share accepted"), y)


def _own_rate(report: Report) -> float:
    """The share that the gate rejects before any second level, as on its curve."""
    return next((c.rejection_rate for c in report.candidates if c.chosen), report.rejection_rate)


def _curves(
    report: Report, point: dict[str, float | None], x: tuple[str, str], y: tuple[str, str, str]
) -> alt.TopLevelMixin:
    rows = [
        {"order": order, "rejected": rate, "coverage": 1 - rate, "gain": gain, "risk": risk}
        for order, curve in ((_GATE, report.curve), (_CONFIDENCE, report.confidence_curve))
        for rate, gain, risk in zip(curve.rejection_rate, curve.gain, curve.risk, strict=True)
    ]
    axes = (
        alt.X(f"{x[0]}:Q", title=x[1]).scale(domain=[0, 1]).axis(format=".0%", tickCount=5),
        alt.Y(f"{y[0]}:Q", title=y[1]).axis(format=y[2], tickCount=5),
        alt.Tooltip(f"{y[0]}:Q", title=y[1], format=".3~f"),
    )
    orders = alt.Scale(domain=[_GATE, _CONFIDENCE])
    lines = alt.Chart({"values": rows}).mark_line(strokeWidth=2)
    lines = lines.encode(
        *axes,
        color=alt.Color("order:N", title=None, scale=orders).legend(labelLimit=220, columns=2),
        strokeDash=alt.StrokeDash("order:N", title=None, scale=orders),
    )
    dot = alt.Chart({"values": [point]}).mark_circle(size=130, opacity=1).encode(*axes)
    return lines if None in point.values() else alt.layer(lines, dot)


def best_by_size(search: SearchView) -> alt.TopLevelMixin:
    rows = [asdict(best) for best in search.best_by_size]
    base = alt.Chart({"values": rows}, height=200).encode(
        alt.X("size:Q", title="Features in the subset")
        .scale(zero=False, nice=False)
        .axis(format="d", tickMinStep=1, grid=False),
        alt.Y("score:Q", title="Best selection score").scale(zero=False).axis(tickCount=5),
        tooltip=["size:Q", alt.Tooltip("score:Q", format=".4f"), "ties:Q"],
    )
    winner = base.transform_filter(alt.FieldEqualPredicate(field="index", equal=search.winner))
    ring = winner.mark_point(size=220, strokeWidth=2)
    return alt.layer(base.mark_line(point=len(rows) <= 60), ring)


def distribution(search: SearchView) -> alt.TopLevelMixin:
    """How many subsets scored in each range. It is empty if the search kept every subset."""
    rows = [each.model_dump() for each in search.distribution or []]
    bars: alt.Chart = (
        alt.Chart({"values": rows}, height=200)
        .transform_calculate(score="(datum.low + datum.high) / 2")
        .mark_bar()
        .encode(
            alt.X("score:Q", title="Selection score").bin(maxbins=50),
            alt.Y("sum(count):Q", title="Subsets").axis(format="~s", tickCount=5),
            alt.Tooltip("sum(count):Q", title="Subsets", format=","),
        )
    )
    return bars
