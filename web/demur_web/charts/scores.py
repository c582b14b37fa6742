"""The scores that a search saw."""

from dataclasses import asdict

import altair as alt

from demur.services.searches import SearchView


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
