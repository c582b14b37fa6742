"""What a caller gives a gate: probabilities, or a model's outputs in any shape that a file has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from demur.errors import InputError
from demur.method.arrays import Flags, Integers
from demur.method.features import Table
from demur.method.labels import match_labels, read_labels, typed_as
from demur.method.probabilities import class_columns, read_probabilities
from demur.outputs.calibration import calibrated
from demur.outputs.classes import label_positions
from demur.outputs.finding import find_outputs
from demur.outputs.frames import read_frame
from demur.outputs.names import says_answers
from demur.outputs.packed import cell_of, unpack_frame
from demur.outputs.scales import TOLERANCE
from demur.outputs.search import Hints
from demur.outputs.shape import Outputs, Scored
from demur.outputs.survey import Survey
from demur.values import as_classes, as_text, with_one_spelling
from demur.wording import listed, option, quoted

Classes = ArrayLike | Mapping[object, object] | None

_SCORE, _ANSWERS = "score", "predicted"


@dataclass(frozen=True)
class Given:
    """Training rows. `truth` holds positions in the `known` classes, followed by the `novel` ones.

    A DataFrame of plain probabilities has `columns`, and any other shape has `outputs`.
    """

    scored: Scored
    known: Sequence[object]
    novel: Sequence[str]
    truth: Integers
    columns: Sequence[str] = ()
    outputs: Outputs | None = None
    notes: list[str] = field(default_factory=list)


def read_training(
    proba: Table | Scored,
    y: ArrayLike,
    classes: Classes,
    predicted: ArrayLike | None,
    hints: Hints,
    reserved: Flags | None = None,
) -> Given:
    """The `reserved` rows have no part in calibrating a raw score."""
    if isinstance(proba, Scored):
        return Given(proba, *match_labels(y, proba.probabilities, np.asarray(classes), None))
    if isinstance(predicted, str):
        hints, predicted = replace(hints, predicted=(predicted,)), None
    if isinstance(classes, Mapping):
        pairs = {as_text(own): as_text(label) for own, label in classes.items()}
        hints, classes = replace(hints, classes=pairs), None
    if hints != Hints() or not _is_plain(proba):
        frame = _as_frame(proba, predicted, classes)
        hints = hints if predicted is None else replace(hints, predicted=(_ANSWERS,))
        if found := _found_in(frame, y, hints, reserved):
            return found
    columns = _column_names(proba)
    values, renormalised = read_probabilities(proba)
    known, novel, truth = match_labels(y, values, classes, columns)
    names = list(map(as_text, known))
    if columns and (order := class_columns(columns, names)):
        values, columns = values.take(order, axis=1), [columns[index] for index in order]
    notes = [f"{renormalised:,} rows of probabilities were renormalised to sum to 1."]
    scored = Scored(values, own_answers(predicted, names, len(values)))
    return Given(scored, known, novel, truth, columns or (), None, notes if renormalised else [])


def read_cases(
    proba: Table,
    predicted: ArrayLike | None,
    classes: Sequence[str],
    columns: Sequence[str],
    outputs: Outputs | None,
) -> Scored:
    """New cases, in the shape that the training rows had."""
    if isinstance(predicted, str) and isinstance(proba, pd.DataFrame):
        if predicted not in proba:
            raise InputError(f"There is no column {quoted(predicted)}.")
        proba, predicted = proba.drop(columns=predicted), proba[predicted]
    if outputs:
        frame = _as_frame(proba, None, None)
        if _column_names(proba) is None and frame.shape[1] == len(outputs.scores):
            given = sorted(outputs.scores, key=columns.index)
            frame = frame.set_axis(given, axis=1)
        if outputs.predicted and predicted is not None:
            frame = frame.assign(**{outputs.predicted: _cells(predicted, len(frame))})
        elif outputs.predicted == _ANSWERS and _ANSWERS not in frame:
            raise InputError("This gate judges the model's own answers. Pass them as predicted=.")
        scored = read_frame(outputs, frame)
    else:
        if isinstance(proba, pd.DataFrame):
            proba = _in_class_order(proba, classes, columns)
        scored = Scored(read_probabilities(proba)[0])
    rows, width = scored.probabilities.shape
    if width != len(classes):
        raise InputError(
            f"The probabilities have {width} columns, but the gate was fitted to {len(classes)}."
        )
    if scored.answers is None and predicted is not None:
        return scored._replace(answers=own_answers(predicted, classes, rows))
    return scored


def own_answers(predicted: ArrayLike | None, classes: Sequence[str], rows: int) -> Integers | None:
    if predicted is None:
        return None
    return Outputs(classes=tuple(classes), scores=()).positions(_ANSWERS, _cells(predicted, rows))


def _cells(predicted: ArrayLike, rows: int) -> pd.Series:
    if np.shape(predicted) != (rows,):
        raise InputError(
            f"predicted has the shape {np.shape(predicted)}, but there are {rows} rows."
        )
    return pd.Series(np.asarray(predicted))


def _is_plain(proba: Table) -> bool:
    """Whether it is meant as a column of probabilities for each class, be it right or faulty."""
    if not isinstance(proba, pd.DataFrame):
        first = next(iter(proba), None) if isinstance(proba, pd.Series | list) else ()
        nested = isinstance(first, dict) or (
            isinstance(first, list) and any(isinstance(item, dict) for item in first)
        )
        return not (nested or isinstance(proba, pd.Series)) and _has_columns(proba)
    if proba.shape[1] < 2 or any(kind.kind not in "fiub" for kind in proba.dtypes):
        return False
    whole = (proba % 1 == 0).all()
    if whole.any() and proba.loc[:, whole].to_numpy().any() and not whole.all():
        return False  # One column holds answers.
    return _column_names(proba) is None or bool(
        (abs(proba.sum(axis=1) - 1) <= TOLERANCE).mean() > 0.8
    )


def _has_columns(proba: ArrayLike) -> bool:
    try:
        return np.shape(proba)[1:] not in ((), (1,))
    except ValueError:
        return True


def _as_frame(proba: Table, predicted: ArrayLike | None, classes: ArrayLike | None) -> pd.DataFrame:
    if isinstance(proba, pd.Series):
        frame = proba.to_frame(_SCORE if proba.name is None else proba.name)
    elif isinstance(proba, list) and proba and isinstance(proba[0], list) and not _is_plain(proba):
        frame = pd.Series(proba).to_frame(_SCORE)
    else:
        frame = pd.DataFrame(proba)  # type: ignore[arg-type]
    if _column_names(frame) is None and frame.shape[1] == 1:
        frame = frame.set_axis([_SCORE], axis=1)
    elif (
        _column_names(frame) is None and classes is not None and np.size(classes) == frame.shape[1]
    ):
        frame = frame.set_axis(list(map(as_text, np.ravel(classes))), axis=1)
    frame = frame.rename(columns=str).reset_index(drop=True)
    if frame.columns.has_duplicates:
        raise InputError("Two columns of the model's outputs have the same name.")
    return frame if predicted is None else frame.assign(**{_ANSWERS: _cells(predicted, len(frame))})


def _found_in(
    frame: pd.DataFrame, y: ArrayLike, hints: Hints, reserved: Flags | None
) -> Given | None:
    seen, codes = read_labels(y, len(frame))
    name = str(getattr(y, "name", None) or "y")
    labels = with_one_spelling(pd.Series(list(map(as_text, seen)), dtype="str")).take(codes)
    labels = labels.reset_index(drop=True).rename(name)
    if lacking := [n for n in (*hints.scores, *hints.predicted) if n not in frame]:
        raise InputError(f"There is no column {quoted(lacking[0])}, only {listed(frame.columns)}.")
    frame = unpack_frame(frame, frame.columns)
    scores = tuple(n for n in frame.columns if n in hints.scores or cell_of(n) in hints.scores)
    # A caller may pass the whole table, in which the labels would pass for faultless answers.
    names = [
        n
        for n in frame.columns
        if n in hints.predicted or says_answers(n) or not _holds(frame[n], codes)
    ]
    survey = Survey(names, frame.__getitem__, len(frame))
    numeric = [n for n in survey.numeric() if n not in hints.predicted]
    if len(numeric) + len(hints.predicted) == len(names) and (hints.scale or len(numeric) == 1):
        scores = scores or tuple(numeric)
    notes: list[str] = []
    outputs = find_outputs(survey, labels, replace(hints, scores=scores, expected=True), notes)
    if doubts := [note for note in notes if option("predicted") in note]:
        raise InputError(f"{doubts[0]} If not, leave it out of the model's outputs.")
    if outputs is None and len(numeric) < len(names):
        raise InputError(
            f"No model's outputs were found among {listed(names)}. Name the scores with score=, "
            "and any answers with predicted=."
        )
    if outputs is None:
        return None
    labels = as_classes(labels, outputs.classes)
    fitting = slice(None) if reserved is None else ~reserved
    outputs = calibrated(outputs, frame[fitting], labels[fitting])
    if unread := [n for n in names if n not in outputs.columns]:
        notes.append(
            f"These columns are no outputs, so are read only if X has them: {listed(unread)}."
        )
    return Given(
        read_frame(outputs, frame, outputs.scale),
        typed_as(seen.tolist(), outputs.classes),
        sorted(set(labels.unique()).difference(outputs.classes)),
        label_positions(labels, outputs.classes),
        list(frame.columns),
        outputs,
        notes,
    )


def _holds(column: pd.Series, codes: Integers) -> bool:
    """Whether the column is the labels, under any names."""
    if column.dtype == object:
        column = column.map(as_text)
    return bool((pd.factorize(column)[0] == pd.factorize(codes)[0]).all())


def _column_names(proba: Table) -> list[str] | None:
    """A DataFrame's column names, unless they are only pandas' default numbering."""
    if not isinstance(proba, pd.DataFrame):
        return None
    default = isinstance(proba.columns, pd.RangeIndex) and proba.columns.start == 0
    return None if default else [str(name) for name in proba.columns]


def _in_class_order(
    proba: pd.DataFrame, classes: Sequence[str], columns: Sequence[str]
) -> pd.DataFrame:
    given = _column_names(proba)
    if given is None:
        return proba
    if columns and set(columns) <= set(given):
        return proba.iloc[:, [given.index(name) for name in columns]]
    if order := class_columns(given, classes):
        return proba.iloc[:, order]
    if lacking := [name for name in columns if name not in given]:
        raise InputError(f"The probabilities lack the columns {', '.join(map(repr, lacking))}.")
    return proba
