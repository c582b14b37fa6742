"""Why the gate rejected a case, in sentences."""

from collections.abc import Mapping

from demur.files.wording import quoted
from demur.method.gates.threshold import ClassThresholds, Threshold
from demur.method.model import Model


def reasons(model: Model, predicted: str, drivers: Mapping[str, float]) -> list[str]:
    """One sentence for each of a case's drivers, the strongest first."""
    if (cut := _cut(model, predicted)) is None:
        return [
            f"The gate's term {quoted(name)} pushed it toward rejection by {push:.3g}."
            for name, push in drivers.items()
        ]
    return [_below(cut - push, cut) for push in drivers.values()]


def _cut(model: Model, predicted: str) -> float | None:
    rule = model.gate.rule_
    if isinstance(rule, ClassThresholds):
        return float(rule.cuts[model.classes.index(predicted)])
    return rule.cut if isinstance(rule, Threshold) else None


def _below(confidence: float, cut: float) -> str:
    if cut > 1:
        return "The gate rejects such an answer whatever its confidence."
    digits = next((n for n in range(3, 16) if round(confidence, n) < round(cut, n)), 16)
    return f"Its confidence, {confidence:.{digits}f}, is below the cut of {cut:.{digits}f}."
