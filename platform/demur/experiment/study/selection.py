"""Which of a dataset's rows, features and classes a study uses, with a note for each choice."""

from contextlib import suppress

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.errors import InputError, LimitError
from demur.estimation.arrays import Floats
from demur.experiment.columns import find_column
from demur.experiment.study.spec import MAX_FEATURES, MAX_ROWS, MIN_ROWS, StudySpec
from demur.values import Spellings
from demur.wording import listed

_ROWS_KEPT = 0.9
"""A feature that nobody asked for must leave this share of the rows that the first one has."""


def check_size(rows: int) -> None:
    if rows > MAX_ROWS:
        raise LimitError(
            f"A study takes at most {MAX_ROWS:,} rows, and this dataset has {rows:,}. "
            "With so many you can hold a part out: start a run instead."
        )
    if rows < MIN_ROWS:
        raise InputError(f"A study needs at least {MIN_ROWS} usable rows, and there are {rows}.")


def named_features(dataset: Dataset, typed: tuple[str, ...]) -> list[str]:
    """Features are named by header or by position, and several may share a line."""
    lines = [[text] if text in dataset.features else text.split(",") for text in typed]
    return [_feature(dataset, part) for line in lines for part in line if part.strip()]


def _feature(dataset: Dataset, typed: str) -> str:
    with suppress(InputError):
        if (name := find_column(dataset, typed)) in dataset.features:
            return name
    raise InputError(
        f"{typed!r} is not a feature. There are: {listed(dataset.features) or 'none'}."
    )


def two_classes(
    labels: "pd.Series[str]", spec: StudySpec, notes: list[str]
) -> tuple["pd.Series[bool]", tuple[str, str]]:
    counts = labels.value_counts().sort_index()
    names = [str(name) for name in counts.index]
    positive = spec.positive or (names[-1] if len(names) == 2 else str(counts.idxmax()))
    positive = Spellings(names).match(positive) or positive
    if positive not in names:
        raise InputError(f"No usable row has the class {positive!r}. Found: {listed(names)}.")
    names.remove(positive)
    if not names:
        raise InputError(f"Every usable row has the class {positive!r}; a study needs two classes.")
    if len(names) > 1:
        notes.append(f"The study tells {positive} from the other {len(names)} classes together.")
    classes = (names[0] if len(names) == 1 else f"not {positive}", positive)
    y = labels == positive
    for name, size in zip(classes, (len(y) - y.sum(), y.sum()), strict=True):
        if size < 2:
            raise InputError(
                f"The class {name!r} has only one usable row; a study needs two or more."
            )
    return y, classes


def note_default(chosen: list[str], dataset: Dataset, spec: StudySpec, notes: list[str]) -> None:
    if not chosen:
        instead = "gate" if dataset.outputs else "histogram"
        advice = "" if spec.rule == instead == "histogram" else f" Try the rule {instead}."
        raise InputError(
            f"The rule {spec.rule} finds no feature that varies and that it can use.{advice}"
        )
    if not spec.features and len(chosen) < len(dataset.features):
        notes.append(
            f"No features were chosen, so the study uses the first {len(chosen)} of "
            f"{len(dataset.features)} that the rule can use."
        )


def continuous_features(dataset: Dataset, spec: StudySpec, notes: list[str]) -> list[str]:
    """The named features that add something; if none is named, those with fewest gaps first."""
    numeric = sorted(dataset.names("numeric"), key=lambda name: dataset.frame[name].isna().sum())
    chosen: list[str] = []
    least = float(MIN_ROWS)
    for name in spec.features or numeric:
        if name not in numeric:
            raise InputError(
                f"The rule {spec.rule} needs numbers, and {name!r} holds categories. "
                "Leave it out, or use the rule histogram."
            )
        values = numbers(dataset.frame[[*chosen, name]].dropna())
        if spec.features:
            check_size(len(values))
        if len(values) >= least and _full_rank(values):
            chosen.append(name)
            if not spec.features:
                least = max(least, _ROWS_KEPT * len(values))
        elif spec.features:
            notes.append(f"{name} is left out: it is constant, or follows from the other features.")
        if len(chosen) == MAX_FEATURES:
            break
    note_default(chosen, dataset, spec, notes)
    return chosen


def _full_rank(values: Floats) -> bool:
    if (np.ptp(values, axis=0) <= 1e-12 * np.abs(values).max(axis=0)).any():
        return False
    return bool(np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(values.T)))[0] > 1e-9)


def numbers(frame: pd.DataFrame) -> Floats:
    """The columns, each scaled exactly, by a power of two, so that no square overflows."""
    values = frame.to_numpy(np.float64)
    scaled: Floats = np.ldexp(values, -np.frexp(np.abs(values).max(axis=0, initial=0))[1])
    return scaled


def copied_rows(dataset: Dataset) -> int:
    """How many rows repeat an earlier one, if two columns are fine enough to rule out chance."""
    distinct = dataset.frame[[*dataset.features, dataset.label]].drop_duplicates()
    fine = sum(distinct[name].nunique() > 0.9 * len(distinct) for name in dataset.names("numeric"))
    return len(dataset) - len(distinct) if fine >= 2 and len(distinct) >= MIN_ROWS else 0
