"""Charts are asked for by several threads at once."""

import time
from concurrent.futures import ThreadPoolExecutor

import altair as alt
from flask import Flask

from demur_web.responses import chart


def test_charts_that_are_asked_for_at_once_keep_their_own_axes():
    def draw(field):
        scale = alt.Y(f"{field}:Q").scale
        time.sleep(0.03)  # The other thread's turn.
        return alt.Chart({"values": []}).mark_line().encode(scale(zero=False))

    def drawn_field(field):
        with Flask(__name__).app_context():
            return chart(draw, field).json["encoding"]["y"]["field"]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(drawn_field, ["gain", "risk"])) == ["gain", "risk"]
