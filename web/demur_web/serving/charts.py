"""A deployment over time: realised against promised figures, and the shares behind it."""

from datetime import datetime, timedelta
from itertools import groupby

import altair as alt

from demur.monitoring.status import Series
from demur.serving.deployments import DeploymentView
from demur.serving.figures import Point

_REALISED, _PROMISED = "Realised, with 95% interval", "Promised by the run (dashed)"
_EXPECTED = "Expected from the scores (dotted)"
_SHARES = ("Cases rejected", "Rejected cases labelled", "Accepted cases labelled")


def error_chart(series: Series, deployment: DeploymentView) -> alt.LayerChart:
    promised = {each.number: each.promised_error.held_out for each in deployment.versions}
    return _against_promise(series, "accepted_error", promised, "Error among accepted answers")


def delivered_chart(series: Series, deployment: DeploymentView) -> alt.LayerChart:
    promised = {each.number: each.promised_delivered.held_out for each in deployment.versions}
    return _against_promise(series, "delivered", promised, "Delivered utility per case")


def gain_chart(series: Series, deployment: DeploymentView) -> alt.LayerChart:
    promised = {version.number: version.promised.held_out for version in deployment.versions}
    zero = alt.Chart({"values": [{}]}).mark_rule(aria=False).encode(y=alt.datum(0))
    return _against_promise(series, "net_gain", promised, "Net gain per case", zero)


def _against_promise(
    series: Series, figure: str, promised: dict[int, float | None], title: str, *beneath: alt.Chart
) -> alt.LayerChart:
    """`figure` is a field of each point, and of what was expected of it."""
    share, outcomes = figure == "accepted_error", {"fn", "tn"} if beneath else {"tp", "fp"}
    rows = [
        _place(point)
        | getattr(point, figure).model_dump(include={"realised", "low", "high"})
        | {
            "promised": promised.get(point.version),
            "expected": getattr(point.expected, figure, None),
            "labels": sum(count for name, count in point.counts if name in outcomes),
        }
        for point in series.points
    ]

    def layer(name: str, field: str) -> alt.Chart:
        return _over_time([row | {"series": name} for row in rows], series).encode(
            y=alt.Y(f"{field}:Q")
            .title(title)
            .axis(tickCount=6, format="%" if share else "")
            .scale(zero=figure != "delivered"),
            color=alt.Color("series:N")
            .scale(domain=[_REALISED, _PROMISED, _EXPECTED])
            .legend(title=None, symbolOpacity=1, columns=1, labelLimit=260),
            detail="version:N",
        )

    tooltip = [
        *_place_tooltip(),
        *(
            alt.Tooltip(f"{name}:Q", format=".1%" if share else ".3f")
            for name in ("realised", "low", "high", "promised", "expected")
        ),
        alt.Tooltip("labels:Q", format=","),
    ]
    layers = [
        *beneath,
        layer(_PROMISED, "promised").mark_line(strokeDash=[5, 4]),
        layer(_PROMISED, "promised").mark_tick(orient="horizontal", size=8, thickness=2),
    ]
    expected, realised = layer(_EXPECTED, "expected"), layer(_REALISED, "realised")
    # A layer with nothing to draw would be an image with no description.
    if any(row["expected"] is not None for row in rows):
        layers += [
            expected.mark_line(strokeDash=[1, 3]),
            expected.mark_point(shape="diamond", size=30).encode(tooltip=tooltip),
        ]
    if any(row["realised"] is not None for row in rows):
        layers += [
            layer(_REALISED, "low").mark_rule(strokeWidth=5, opacity=0.3).encode(y2="high:Q"),
            realised.mark_line(strokeWidth=1.5),
            realised.mark_circle(size=50, opacity=1).encode(tooltip=tooltip),
        ]
    return alt.LayerChart(layer=[*layers, *_switches(series)], height=280)


def coverage_chart(series: Series) -> alt.LayerChart:
    rows = [
        _place(point) | {"series": name, "share": share}
        for point in series.points
        for name, share in zip(
            _SHARES,
            (point.rejection_rate, point.coverage.rejected, point.coverage.accepted),
            strict=True,
        )
    ]
    base = _over_time(rows, series).encode(
        y=alt.Y("share:Q").title("Share").axis(format="%", tickCount=5).scale(domain=[0, 1]),
        color=alt.Color("series:N").scale(domain=list(_SHARES)).legend(title=None, columns=1),
        detail="version:N",
    )
    points = base.mark_point(filled=True, size=50, opacity=1).encode(
        shape=alt.Shape("series:N").scale(domain=list(_SHARES)).legend(title=None, columns=1),
        tooltip=[*_place_tooltip(), "series:N", alt.Tooltip("share:Q", format=".1%")],
    )
    return alt.LayerChart(layer=[base.mark_line(strokeWidth=1.5), points], height=200)


def _place(point: Point) -> dict[str, object]:
    first, last = _spelled(point.first_period), _spelled(point.last_period)
    return {
        "time": point.first_period.isoformat(),
        "periods": first if first == last else f"{first} to {last}",
        "version": point.version,
        "predictions": point.predictions,
    }


def _spelled(period: datetime) -> str:
    return f"{period:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def _place_tooltip() -> list[alt.Tooltip]:
    return [
        alt.Tooltip("periods:N", title="when"),
        alt.Tooltip("version:N"),
        alt.Tooltip("predictions:Q", format=","),
    ]


def _over_time(rows: list[dict[str, object]], series: Series) -> alt.Chart:
    starts = sorted({point.first_period for point in series.points})
    axis = alt.Axis(
        values=list(map(_moment, starts[:: len(starts) // 8 + 1])),
        format="%d %b %H:%M" if any(start.hour for start in starts) else "%Y-%m-%d",
        grid=False,
        labelFlush=20,
        labelOverlap=True,
        labelSeparation=8,
    )
    # A span of its own, since a single period would otherwise have none to put its tick on.
    scale = alt.Scale(type="utc", padding=16)
    if starts:
        margin = timedelta(seconds=1)
        scale["domain"] = [_moment(starts[0] - margin), _moment(starts[-1] + margin)]
    time = alt.X("time:T", axis=axis, scale=scale, title="Time of the cases (UTC)")
    return alt.Chart({"values": rows}).encode(x=time)


def _moment(at: datetime) -> alt.DateTime:
    """A time by its parts, since Vega's interpreter would take a lone timestamp for a year."""
    return alt.DateTime(
        year=at.year,
        month=at.month,
        date=at.day,
        hours=at.hour,
        minutes=at.minute,
        seconds=at.second,
        utc=True,
    )


def _switches(series: Series) -> list[alt.Chart]:
    """A mark where each later version's cases begin."""
    starts = {point.version: point.first_period for point in reversed(series.points)}
    later = sorted((start, version) for version, start in starts.items() if version != min(starts))
    # Versions that begin in one period share a label, and neighbours cycle through three heights.
    rows: list[dict[str, object]] = []
    for place, (start, group) in enumerate(groupby(later, lambda pair: pair[0])):
        first, *rest = (version for _, version in group)
        name = f"v{first}–{rest[-1]}" if rest else f"v{first}"
        rows.append({"time": start.isoformat(), "name": name, "drop": 13 * (place % 3)})
    base = _over_time(rows, series)
    name = base.mark_text(align="left", baseline="top", dx=4, dy=alt.ExprRef("datum.drop")).encode(
        text="name:N", y=alt.value(0)
    )
    return [base.mark_rule(strokeDash=[2, 3]), name] if rows else []
