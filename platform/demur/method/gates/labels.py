"""Which class each column of probabilities speaks for, and which column each label means."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from demur.errors import InputError
from demur.method.arrays import Integers
from demur.method.classifiers.base import read_labels
from demur.method.probabilities import class_names


def match_labels(
    y: ArrayLike, shape: tuple[int, ...], classes: ArrayLike | None, columns: list[str] | None
) -> tuple[list[str], list[str], Integers]:
    """The classes and the novel classes as text, and each label's position in the two together.

    Without `classes`, labels are the names of the `columns` or else their numbers.
    """
    seen, codes = read_labels(y, shape[0])
    labels = seen.tolist()
    known = _inferred(labels, shape[1], columns) if classes is None else np.ravel(classes).tolist()
    names = [str(name) for name in known]
    if len(set(names)) != shape[1] or len(names) != shape[1]:
        raise InputError(
            f"The probabilities have {shape[1]} columns, so they need {shape[1]} different "
            f"classes, not {names}."
        )
    position = {name: index for given in (names, known) for index, name in enumerate(given)}
    found = [position.get(label, position.get(_text(label), -1)) for label in labels]
    if max(found) < 0:
        raise InputError(
            f"No label, such as {labels[0]!r}, is one of the classes, such as {known[0]!r}. Name "
            "each column's class with classes=, or leave that out and give column numbers."
        )
    positions = np.array(found)
    novel = [str(label) for label in seen[positions < 0]]
    positions[positions < 0] = len(names) + np.arange(len(novel))
    return names, novel, positions[codes]


def _inferred(labels: list[object], n_columns: int, columns: list[str] | None) -> Sequence[object]:
    """The naming of the columns that explains most labels; names win a tie with numbers."""
    numbers = range(n_columns)
    if columns is None:
        return numbers
    texts = set(map(_text, labels))
    names = max(class_names(columns), key=lambda names: len(texts.intersection(names)))
    if len(texts.intersection(names)) < sum(label in numbers for label in labels):
        return numbers
    return names


def _text(label: object) -> str:
    """Labels that are floats are whole numbers, so 1.0 names the class "1"."""
    return str(int(label) if isinstance(label, float) else label)
