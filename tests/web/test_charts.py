"""Charts are built by several threads at once."""

import altair as alt

import demur_web.charts  # noqa: F401


def test_a_chained_setter_keeps_its_own_channel_while_another_is_in_use():
    first, second = alt.Y("gain:Q").scale, alt.Y("risk:Q").scale
    assert [setter(zero=False).to_dict()["field"] for setter in (first, second)] == ["gain", "risk"]
