"""Which class each column of probabilities speaks for, and which column each label means."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.classifiers.base import read_labels
from demur.method.features import as_text
from demur.method.probabilities import class_names


def match_labels(
    y: ArrayLike, proba: Floats, classes: ArrayLike | None, columns: list[str] | None
) -> tuple[list[str], list[str], Integers]:
    """The classes and the novel classes as text, and each label's position in the two together.

    Without `classes`, labels are the names of the `columns` or else their numbers.
    """
    rows, width = proba.shape
    seen, codes = read_labels(y, rows)
    labels = seen.tolist()
    known = _inferred(labels, width, columns) if classes is None else np.ravel(classes).tolist()
    names = [str(name) for name in known]
    if len(set(names)) != width or len(names) != width:
        raise InputError(
            f"The probabilities have {width} columns, so they need {width} different classes, "
            f"not {names}."
        )
    position = {name: index for given in (names, known) for index, name in enumerate(given)}
    found = [position.get(label, position.get(as_text(label), -1)) for label in labels]
    if max(found) < 0:
        raise InputError(
            f"No label, such as {labels[0]!r}, is one of the classes, such as {known[0]!r}. Name "
            "each column's class with classes=, or leave that out and give column numbers."
        )
    positions = np.array(found)
    if isinstance(known, range) and _counted_otherwise(proba, positions, codes):
        raise InputError(
            f"The labels run from {labels[0]!r} to {labels[-1]!r}, but the columns are numbered "
            f"from 0 to {width - 1}. Name each column's class with classes=."
        )
    novel = [str(label) for label in seen[positions < 0]]
    positions[positions < 0] = len(names) + np.arange(len(novel))
    return names, novel, positions[codes]


def _inferred(labels: list[object], n_columns: int, columns: list[str] | None) -> Sequence[object]:
    """The naming of the columns that explains most labels; names win a tie with numbers."""
    numbers = range(n_columns)
    if columns is None:
        return numbers
    texts = set(map(as_text, labels))
    names = max(class_names(columns), key=lambda names: len(texts.intersection(names)))
    if len(texts.intersection(names)) < sum(label in numbers for label in labels):
        return numbers
    return names


def _counted_otherwise(proba: Floats, positions: Integers, codes: Integers) -> bool:
    """Whether labels such as 1 to K, or −1 and 1, are the columns' classes and not their numbers.

    Read as numbers, they would pass for a novel class and a classifier that is nearly always wrong.
    """
    if len(positions) != proba.shape[1] or positions.min() >= 0:
        return False
    predicted = proba.argmax(axis=1)
    return bool((predicted == codes).sum() > (predicted == positions[codes]).sum())
