from collections.abc import Sequence

import altair as alt

from demur.retraining.events import EventView

_MODELS = ["Live model", "Challenger"]


def before_and_after(events: Sequence[EventView]) -> alt.LayerChart:
    """Each model's delivered utility with its interval, under the profile that decided."""
    rows = [
        {
            "event": f"{event.id}: {'rolled back' if event.undone_by else event.status}",
            "model": model,
            "profile": own.profile,
            **dict(worth.delivered),
        }
        for event in reversed(events)
        if event.comparison
        for own in event.comparison.profiles[:1]
        for model, worth in zip(_MODELS, (own.before, own.after), strict=True)
        if worth.delivered
    ]
    figures = {"value": "Delivered utility", "low": "From", "high": "To"}
    base = alt.Chart({"values": rows}).encode(
        x=alt.X("event:N")
        .sort(None)
        .title("Retraining event")
        .axis(labelAngle=0, labelOverlap=True),
        xOffset=alt.XOffset("model:N").scale(domain=_MODELS, paddingOuter=1.5),
        y=alt.Y("value:Q")
        .title("Delivered utility")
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
    stems = base.mark_rule(strokeWidth=3, opacity=0.5).encode(
        y=alt.Y("low:Q").title("Delivered utility"), y2="high:Q"
    )
    heads = base.mark_point(filled=True, size=130, opacity=1).encode(shape=shape)
    return alt.LayerChart(layer=[stems, heads], height=240)
