"""A model's outputs, checked and turned into probabilities that sum to 1."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.dataset import Scale
from demur.errors import InputError
from demur.files.cells import Cells
from demur.files.spec import ReadingSpec
from demur.files.table import Table
from demur.wording import counted, listed, option, quoted

TOLERANCE = 0.01
"""How far from 1 a row's sum may be, through rounding, and still be renormalised."""

_USUAL_PREFIX = "p_"


def find_probabilities(
    names: Sequence[str], labels: set[str], spec: ReadingSpec, warnings: list[str]
) -> dict[str, str]:
    """Those of the columns that hold a model's outputs, each with its class."""
    prefix = spec.probabilities or _USUAL_PREFIX
    found = {
        name: name[len(prefix) :].strip()
        for name in names
        if _plain(name).startswith(_plain(prefix)) and len(name) > len(prefix)
    }
    spelled = set(found.values())
    found = {name: _as_labelled(text, labels - spelled, labels) for name, text in found.items()}
    classes = list(found.values())
    if spec.probabilities or spec.scale != "probabilities":
        if len(found) < 2:
            raise InputError(
                f"A model's outputs need a column for each class, but {quoted(prefix)} starts "
                f"{len(found)} of the names {listed(names)}. Set {option('probabilities')} to "
                "the prefix that they share."
            )
    elif len(found) < 2 or labels.isdisjoint(classes):
        if len(found) > 1:
            warnings.append(
                f"Columns {listed(found)} name none of the label's classes, so they are read as "
                "features. If they are a model's outputs, name each p_<class>."
            )
        return {}
    _compare_classes(labels, classes, warnings)
    return found


def _plain(name: str) -> str:
    return name.lower().replace(" ", "_")


def _as_labelled(name: str, unclaimed: set[str], labels: set[str]) -> str:
    """A column's class as the labels spell it, where only the header's style differs."""
    alike = [label for label in unclaimed if _plain(label) == _plain(name)]
    return alike[0] if len(alike) == 1 and name not in labels else name


def _compare_classes(labels: set[str], classes: list[str], warnings: list[str]) -> None:
    if len(set(classes)) < len(classes):
        twice = quoted(max(classes, key=classes.count))
        raise InputError(f"Two columns hold the probability of {twice}. Ignore one of them.")
    if labels and labels.isdisjoint(classes):
        raise InputError(
            f"No label ({listed(sorted(labels))}) is among the classes of the probability "
            f"columns ({listed(classes)}). Name each column after its class."
        )
    if novel := sorted(labels.difference(classes)):
        warnings.append(f"Labels with no probability column, so novel classes: {listed(novel)}.")
    if labels and (unseen := sorted(set(classes) - labels)):
        warnings.append(f"Classes with a probability column but no rows: {listed(unseen)}.")


def read_probabilities(
    columns: Sequence[Cells], scale: Scale, warnings: list[str]
) -> dict[str, pd.Series]:
    for cells in columns:
        missing = cells.whole(cells.numbers, "number", "Mend the cell.").isna().to_numpy()
        if missing.any():
            raise InputError(f"{cells.holds(int(missing.argmax()))}. Every class needs a value.")
    values = np.column_stack([cells.numbers.values for cells in columns])
    with np.errstate(over="ignore", invalid="ignore"):
        if scale == "logits":
            values = np.exp(values - values.max(axis=1, keepdims=True))
            values /= _sums(values)[:, None]
        else:
            values = _normalised(values, scale, columns[0].table, warnings)
    return {cells.name: pd.Series(values[:, i]) for i, cells in enumerate(columns)}


def _normalised(
    values: NDArray[np.float64], scale: Scale, table: Table, warnings: list[str]
) -> NDArray[np.float64]:
    sums = _sums(values)
    whole = 100 if scale == "percentages" else 1
    error = np.abs(sums / whole - 1)
    wrong = ~(error <= TOLERANCE + 1e-12) | (values < 0).any(axis=1)
    if wrong.any():
        row = int(wrong.argmax())
        fault = f"sum to {sums[row]:.6g}, not {whole}"
        if values[row].min() < 0:
            fault = f"include {values[row].min():.6g}, which is below 0"
        raise InputError(
            f"The {scale} in {table.place(row)} {fault} "
            f"({counted(int(wrong.sum()), 'row')} in all). {_advice(values, sums, whole)}"
        )
    if rounded := int((error > 1e-6).sum()):
        warnings.append(
            f"The {scale} of {counted(rounded, 'row')} sum to nearly {whole} (the farthest to "
            f"{sums[error.argmax()]:.8g}), and were renormalised."
        )
    # Rows that are already right stay as they are, so that reading twice changes nothing.
    return np.asarray(values / np.where(error > 1e-12, sums, whole)[:, None])


def _sums(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's sum, to the same last digit in any order of the columns."""
    return np.asarray(np.sort(values, axis=1).cumsum(axis=1)[:, -1])


def _advice(values: NDArray[np.float64], sums: NDArray[np.float64], whole: int) -> str:
    scale = option("scale")
    if values.min() < 0:
        return f"If they are logits or log-probabilities, set {scale} to logits."
    for name, total in (("percentages", 100), ("probabilities", 1)):
        if total != whole and abs(np.median(sums) / total - 1) <= TOLERANCE:
            return f"They look like {name}: set {scale} to {name}."
    return f"Give a column for every class, or set {scale} if they are logits or percentages."
