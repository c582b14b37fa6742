"""Models side by side, a gate's gain over other utilities, and what the best subsets share.

A verdict has a shape as well as a colour. Names are data, never fields or expressions.
"""

from itertools import groupby

import altair as alt

from demur.comparison.lines import Line
from demur.comparison.rerank import SharedFeatures
from demur.experiment.revaluing import GRID_STEPS, Sensitivity
from demur.method.utilities import OUTCOMES

_VERDICTS = {
    "helps": ("triangle-up", "var(--series-1)"),
    "unclear": ("circle", "var(--series-5)"),
    "hurts": ("triangle-down", "var(--series-2)"),
}
_LINE_HEIGHT, _HEADING_HEIGHT = 40, 26


def delivered_utilities(lines: list[Line]) -> alt.TopLevelMixin:
    """Each name stands above its interval, where a phone has room for it."""
    headings, rows, height = [], [], 0
    for (_, profile), group in groupby(lines, lambda line: (line.profile_id, line.profile)):
        height += _HEADING_HEIGHT
        headings.append({"y": height - 10, "name": f"Under {profile}"})
        for line in group:
            height += _LINE_HEIGHT
            name = f"{line.name} (replay did not match)" if line.mismatched else line.name
            row = {"y": height - 14, "name": name}
            rows.append(row | (line.delivered.model_dump() if line.delivered else {}))

    y, left = alt.Y("y:Q").scale(domain=[height, 0], nice=False).axis(None), alt.value(0)
    axis = alt.Axis(tickCount=6, format=".4~f", grid=False)
    title = "Delivered utility per case, with its 95% interval"
    scale = alt.Scale(zero=False, padding=12)
    colour = alt.ColorValue("var(--series-1)")
    base = alt.Chart({"values": rows}).encode(y)
    titles = alt.Chart({"values": headings}).encode(y, x=left, text="name:N")
    fitting = alt.ExprRef("width")
    layers = [
        base.mark_rule(color="var(--line)"),
        titles.mark_text(align="left", fontSize=13, fontWeight=700, limit=fitting),
        base.mark_text(align="left", dy=-15, fontSize=12, limit=fitting).encode(
            x=left, text="name:N"
        ),
        base.mark_rule(strokeWidth=3, strokeCap="round").encode(
            alt.X("low:Q", title=title, axis=axis, scale=scale), colour, x2="high:Q"
        ),
        base.mark_point(filled=True, size=150, opacity=1).encode(
            alt.X("value:Q", title=title),
            colour,
            tooltip=["name:N", *_figures("Delivered utility", ".4f")],
        ),
    ]
    return alt.LayerChart(layer=layers, height=height)


def heat_map(found: Sensitivity) -> alt.TopLevelMixin:
    half = 0.5 / GRID_STEPS
    cells = [
        p.model_dump()
        | {"x": p.fn - half, "x2": p.fn + half, "y": p.tn - half, "y2": p.tn + half}
        | {"size": abs(p.value)}
        for p in found.grid
    ]
    scale = alt.Scale(domain=[-half, 1 + half], nice=False, zero=False)
    axis = alt.Axis(values=[step / 5 for step in range(6)], format=".1f", grid=False)
    colour, shape = _verdict_channels()
    tooltip = [alt.Tooltip("fn:Q", title="u(FN)"), alt.Tooltip("tn:Q", title="u(TN)")]
    tooltip += [*_figures("Net gain", "+.4f"), alt.Tooltip("verdict:N", title="Verdict")]

    def at(rows: list[dict[str, float]], x: str = "fn:Q", y: str = "tn:Q") -> alt.Chart:
        return alt.Chart({"values": rows}).encode(
            alt.X(x, title=f"u(FN): {OUTCOMES['fn']}", scale=scale, axis=axis),
            alt.Y(y, title=f"u(TN): {OUTCOMES['tn']}", scale=scale, axis=axis),
        )

    own = at([found.own.model_dump()])
    heat = alt.Opacity("size:Q").scale(range=[0.06, 0.6], zero=True).legend(None)
    layers = [
        at(cells, "x:Q", "y:Q")
        .mark_rect(stroke="var(--card)", strokeWidth=1.5, strokeOpacity=1)
        .encode(colour, heat, x2="x2:Q", y2="y2:Q", tooltip=tooltip),
        at(cells)
        .mark_point(filled=True, size=60, opacity=1)
        .encode(colour, shape, tooltip=tooltip),
        at(_break_even(found)).mark_line(color="var(--text)", strokeDash=[6, 4], clip=True),
        own.mark_point(size=330, strokeWidth=3, color="var(--text)", opacity=1).encode(
            tooltip=tooltip
        ),
    ]
    return alt.LayerChart(layer=layers, height=380)


def feature_shares(shared: SharedFeatures) -> alt.TopLevelMixin:
    orders = ["Re-ranked", "As searched"]
    rows = [
        {"feature": each.feature, "order": order, "share": share}
        for each in shared.features
        for order, share in zip(orders, (each.revalued, each.searched), strict=True)
    ]
    base = alt.Chart({"values": rows}, height=24 * len(shared.features)).encode(
        alt.X("share:Q", title=f"Share of the best {shared.best}")
        .scale(domain=[0, 1])
        .axis(format=".0%", tickCount=5),
        alt.Y("feature:N", title=None, sort=None).axis(labelLimit=170),
    )
    dots = base.mark_point(filled=True, size=110, opacity=0.9).encode(
        alt.Color("order:N", title=None).scale(domain=orders).legend(columns=1),
        alt.Shape("order:N", title=None).scale(domain=orders, range=["circle", "diamond"]),
        tooltip=["feature:N", "order:N", alt.Tooltip("share:Q", format=".0%")],
    )
    return alt.layer(base.mark_line(color="var(--edge)").encode(detail="feature:N"), dots)


def _break_even(found: Sensitivity) -> list[dict[str, float]]:
    """Two points, beyond the map's edges, of the line on which the net gain is 0."""
    if not (length := max(found.fn_share, found.tn_share)):
        return []
    fn, tn = found.own.fn, found.own.tn
    if found.fn_share == length:
        fn -= found.own.value / length
    else:
        tn -= found.own.value / length
    across, up = found.tn_share / length, -found.fn_share / length
    return [{"fn": fn + k * across, "tn": tn + k * up} for k in (-3, 3)]


def _verdict_channels() -> tuple[alt.Color, alt.Shape]:
    shapes, colours = zip(*_VERDICTS.values(), strict=True)
    return (
        alt.Color("verdict:N", title=None).scale(domain=list(_VERDICTS), range=colours),
        alt.Shape("verdict:N", title=None).scale(domain=list(_VERDICTS), range=shapes),
    )


def _figures(title: str, form: str) -> list[alt.Tooltip]:
    titles = {"value": title, "low": "From", "high": "To"}
    return [alt.Tooltip(f"{name}:Q", title=text, format=form) for name, text in titles.items()]
