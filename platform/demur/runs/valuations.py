"""The figures by which a model is listed, compared and watched, and how they are stored."""

from pydantic import TypeAdapter

from demur.experiment.report import Performance
from demur.method.bands import ScoreBands
from demur.method.model import Model
from demur.runs.tables import ModelRow, ValuationRow

BANDS_AS_JSON = TypeAdapter(ScoreBands)


def new_valuation(
    row: ModelRow, model: Model, performance: Performance, bands: ScoreBands
) -> ValuationRow:
    figures = performance.model_dump(mode="json")
    amendments = {k: v for k, v in figures.items() if k not in row.report or row.report[k] != v}
    if not performance.limits.met:  # Lists mark this, and the report is too large for them to read.
        amendments["limits"] = figures["limits"]
    return ValuationRow(
        run_id=row.run_id,
        position=row.position,
        **listed_figures(performance),
        amendments=amendments,
        bands=BANDS_AS_JSON.dump_python(bands, mode="json"),
        training_rows_held=model.training_rows_held,
    )


def listed_figures(performance: Performance) -> dict[str, object]:
    """The columns of a valuation that repeat figures of the report."""
    delivered, gain = performance.delivered, performance.net_gain
    return {
        "delivered": delivered.held_out,
        "delivered_low": delivered.low,
        "delivered_high": delivered.high,
        "beats_constant": performance.beats_constant,
        "net_gain": gain.held_out,
        "low": gain.low,
        "high": gain.high,
        "verdict": performance.verdict,
    }
