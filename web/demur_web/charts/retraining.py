"""Total expected utility before and after each retraining event."""

from collections.abc import Sequence

import altair as alt

from demur.services.retraining.events import EventView

_MODELS = ["Live model", "Challenger"]


def before_and_after(events: Sequence[EventView]) -> alt.LayerChart:
    """Each model's utility without its gate, and from there its net gain, under its own profile."""
    rows = [
        {
            "event": f"{event.id}: {event.status}",
            "model": model,
            "profile": own.profile,
            "without_gate": worth.utility - worth.net_gain.value,
            "with_gate": worth.utility,
            "net_gain": worth.net_gain.value,
        }
        for event in reversed(events)
        if event.comparison
        for own in event.comparison.profiles[:1]
        for model, worth in zip(_MODELS, (own.before, own.after), strict=True)
        if worth.net_gain and worth.utility is not None
    ]
    figures = {"without_gate": "Without the gate", "net_gain": "Net gain", "with_gate": "With it"}
    base = alt.Chart({"values": rows}).encode(
        x=alt.X("event:N")
        .sort(None)
        .title("Retraining event")
        .axis(labelAngle=0, labelOverlap=True),
        xOffset=alt.XOffset("model:N").scale(domain=_MODELS, paddingOuter=1.5),
        y=alt.Y("with_gate:Q")
        .title("Expected utility")
        .scale(zero=False)
        .axis(tickCount=5, titlePadding=10),
        color=alt.Color("model:N").scale(domain=_MODELS).legend(title=None),
        tooltip=[
            *(alt.Tooltip(f"{name}:N", title=name.capitalize()) for name in ("model", "profile")),
            *(alt.Tooltip(f"{name}:Q", title=text, format=".3f") for name, text in figures.items()),
        ],
    )
    shape = (
        alt.Shape("model:N").scale(domain=_MODELS, range=["circle", "diamond"]).legend(title=None)
    )
    stems = base.mark_rule(strokeWidth=3, opacity=0.5).encode(y2="without_gate:Q")
    heads = base.mark_point(filled=True, size=130, opacity=1).encode(shape=shape)
    return alt.LayerChart(layer=[stems, heads], height=240)
