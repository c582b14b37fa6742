import altair as alt

from demur.experiment.study.report import EstimatorResult

_CURVE, _OWN, _RAW = "Calibrated ± RMS", "This study (◆)", "Raw (dashed)"


def calibration_chart(result: EstimatorResult, quantity: str) -> alt.LayerChart:
    raws = [point.raw for point in result.curve] + [result.raw.estimate]
    curve = [
        point.model_dump()
        | {"low": point.calibrated - point.rms, "high": point.calibrated + point.rms}
        for point in result.curve
    ]
    own = {
        "raw": result.raw.estimate,
        "calibrated": result.calibrated.estimate,
        "rms": result.calibrated.rms,
    }
    diagonal = [{"raw": end, "calibrated": end} for end in (min(raws), max(raws))]
    true = f"True {quantity}"

    def series(name: str, rows: list[dict[str, float]]) -> alt.Chart:
        return alt.Chart({"values": [row | {"series": name} for row in rows]}).encode(
            x=alt.X("raw:Q").title(f"Raw estimate: {result.title}").axis(tickCount=6),
            y=alt.Y("calibrated:Q").title(true).axis(tickCount=6),
            color=alt.Color("series:N")
            .scale(domain=[_CURVE, _OWN, _RAW])
            .legend(title=None, symbolOpacity=1),
        )

    tooltip = [alt.Tooltip(f"{name}:Q", format=".3f") for name in own]
    marked = series(_OWN, [own])
    layers = [
        series(_CURVE, curve)
        .mark_area(opacity=0.18)
        .encode(y=alt.Y("low:Q").title(true), y2="high:Q"),
        series(_RAW, diagonal).mark_line(strokeDash=[5, 4], strokeWidth=1.5),
        series(_CURVE, curve).mark_line(point={"size": 12}).encode(tooltip=tooltip),
        marked.mark_point(shape="diamond", size=220, filled=True, opacity=1).encode(
            tooltip=tooltip
        ),
    ]
    return alt.LayerChart(layer=layers, height=300)
