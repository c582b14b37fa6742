"""Which options mattered. Names are data, never fields or expressions."""

import altair as alt

from demur.experiment.sweep.leaderboard import Board
from demur.experiment.sweep.spec import option_fields

_LINE_HEIGHT, _HEADING_HEIGHT = 38, 28


def effects(board: Board) -> alt.TopLevelMixin:
    """All the options share one axis, so that their spreads can be compared at a glance."""
    standings = {own.setting: own for own in board.standings}
    headings, means, settings, height = [], [], [], 0
    for effect in board.effects:
        height += _HEADING_HEIGHT
        headings.append({"y": height - 8, "name": option_fields()[effect.option].title})
        for each in effect.values:
            height += _LINE_HEIGHT
            means.append({"y": height - 12, "name": each.value, "delivered": each.delivered})
            settings += [
                {"y": height - 12, "name": own.name, "delivered": own.delivered.value}
                for own in map(standings.__getitem__, each.settings)
            ]

    y, left = alt.Y("y:Q").scale(domain=[height, 0], nice=False).axis(None), alt.value(0)
    x = alt.X("delivered:Q", title="Delivered utility per case").scale(zero=False, padding=12)
    dots = {
        "x": x.axis(tickCount=6, format=".4~f"),
        "tooltip": ["name:N", alt.Tooltip("delivered:Q", format=".4f")],
    }
    lines, titles, rings = (alt.Chart({"values": v}).encode(y) for v in (means, headings, settings))
    fitting = alt.ExprRef("width")
    layers = [
        lines.mark_rule(color="var(--line)"),
        titles.mark_text(align="left", fontSize=13, fontWeight=700).encode(x=left, text="name:N"),
        lines.mark_text(align="left", dy=-14, fontSize=12, limit=fitting).encode(
            x=left, text="name:N"
        ),
        rings.mark_point(size=70, color="var(--series-5)").encode(**dots),
        lines.mark_point(shape="diamond", filled=True, size=190, opacity=1).encode(**dots),
    ]
    return alt.LayerChart(layer=layers, height=height)
