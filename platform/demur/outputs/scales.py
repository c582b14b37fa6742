"""A model's scores, checked and turned from logits or percentages into probabilities."""

from collections.abc import Callable

import numpy as np

from demur.errors import InputError
from demur.outputs.shape import Floats, Outputs, Scale, sigmoid
from demur.wording import counted, option, quoted

TOLERANCE = 0.01
"""How far from 1 a row's sum may be, through rounding, and still be renormalised."""

_ROUNDING = 1e-6
_ROWS_BEYOND_CHANCE = 3

Place = Callable[[int], str]
"""Names a row, given its position from 0."""


def scale_of_cases(scores: Floats, outputs: Outputs) -> Scale:
    """The scale that the model was fitted on, unless the rows are plainly probabilities."""
    if outputs.scale == "probabilities" or not outputs.complete:
        return outputs.scale
    error = abs(scores.sum(axis=1) - 1)
    if not ((scores >= 0).all() and (error <= TOLERANCE).all()):
        return outputs.scale
    if outputs.scale != "logits" or len(scores) >= _ROWS_BEYOND_CHANCE:
        return "probabilities"
    # A row of logits may sum to nearly 1 by chance, but hardly to its last digit.
    decimals = next((n for n in range(6) if (scores.round(n) == scores).all()), 6)
    if error.max() > scores.shape[1] * 10.0**-decimals / 2:
        return "logits"
    if decimals < 5:
        raise InputError(
            "This model was fitted on logits, and these scores could be either logits or "
            "probabilities. If they are probabilities, give their logarithms; if logits, subtract "
            "the largest from each. A deployment can instead be told which, with `scale`."
        )
    return "probabilities"


def rescaled(
    scores: Floats, outputs: Outputs, scale: Scale, place: Place, warnings: list[str]
) -> Floats:
    """Scores that are written on this scale as probabilities. `raw` scores stay as they are."""
    missing = ~np.isfinite(scores)
    if (lacking := missing.all(axis=1) if outputs.partial else missing.any(axis=1)).any():
        row = int(lacking.argmax())
        column = quoted(outputs.scores[missing[row].argmax()])
        rule = "Every class needs a value." if outputs.complete else "Every case needs a score."
        raise InputError(f"Column {column} has no number in {place(row)}. {rule}")
    if outputs.raw and scale != "scores":
        raise InputError(f"The model was fitted on raw scores, so it cannot take {scale}.")
    if outputs.raw or not outputs.scores:
        return scores
    with np.errstate(over="ignore", invalid="ignore"):
        if not outputs.complete:
            return _each_alone(scores, outputs, scale, place)
        if scale in ("logits", "log-probabilities"):
            scores = np.exp(scores - scores.max(axis=1, keepdims=True))
            return np.asarray(scores / _sums(scores)[:, None])
        return _normalised(scores, scale, place, warnings)


def _each_alone(scores: Floats, outputs: Outputs, scale: Scale, place: Place) -> Floats:
    values = scores / 100 if scale == "percentages" else scores
    if scale in ("logits", "log-probabilities"):
        values = sigmoid(scores) if scale == "logits" and outputs.positive else np.exp(scores)
    if (outside := (values < 0) | (values > 1 + TOLERANCE)).any():
        row, column = np.argwhere(outside)[0]
        raise InputError(
            f"Column {quoted(outputs.scores[column])} holds {scores[row, column]:.6g} in "
            f"{place(row)}, which is out of range for {scale}. Mend the cell, or set "
            f"{option('scale')}."
        )
    return np.asarray(np.minimum(values, 1.0))


def _normalised(scores: Floats, scale: Scale, place: Place, warnings: list[str]) -> Floats:
    sums = _sums(scores)
    whole = 100 if scale == "percentages" else 1
    error = np.abs(sums / whole - 1)
    wrong = ~(sums > 0 if scale == "scores" else error <= TOLERANCE + 1e-12)
    if (wrong := wrong | (scores < 0).any(axis=1)).any():
        row = int(wrong.argmax())
        fault = f"sum to {sums[row]:.6g}" + ("" if scale == "scores" else f", not {whole}")
        if scores[row].min() < 0:
            fault = f"include {scores[row].min():.6g}, which is below 0"
        raise InputError(
            f"The {scale} in {place(row)} {fault} ({counted(int(wrong.sum()), 'row')} in all). "
            f"{_advice(scores, sums, whole, wrong.mean())}"
        )
    if scale != "scores" and (rounded := int((error > _ROUNDING).sum())):
        warnings.append(
            f"The {scale} of {counted(rounded, 'row')} sum to nearly {whole} (the farthest to "
            f"{sums[error.argmax()]:.8g}), and were renormalised."
        )
    # Rows that are already right stay as they are, so that reading twice changes nothing.
    return np.asarray(scores / np.where(error > 1e-12, sums, whole)[:, None])


def _sums(scores: Floats) -> Floats:
    """Each row's sum, to the same last digit in any order of the columns."""
    return np.asarray(np.sort(scores, axis=1).cumsum(axis=1)[:, -1])


def _advice(scores: Floats, sums: Floats, whole: int, share_wrong: float) -> str:
    scale = option("scale")
    if scores.min() < 0:
        return f"If they are logits or log-probabilities, set {scale} to logits."
    for name, total in (("percentages", 100), ("probabilities", 1)):
        if total != whole and abs(np.median(sums) / total - 1) <= TOLERANCE:
            return f"They look like {name}: set {scale} to {name}."
    if abs(sums / whole - 1).max() <= 5 * TOLERANCE:
        return (
            f"If rounding is the cause, set {scale} to scores, which divides each row by its sum."
        )
    if share_wrong <= 0.5:
        return "Mend those rows, and give a column for every class."
    lacking = "Give a column for every class. " if sums.max() <= whole else ""
    logits = " If they are logits, set it to logits." if scores.max() > 1 else ""
    return (
        f"{lacking}If each class has an independent score, as from a sigmoid, set {scale} to "
        f"scores, which divides each row by its sum.{logits}"
    )
