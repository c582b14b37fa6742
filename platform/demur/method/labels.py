"""Reading the labels that a caller gives, and matching them to columns of probabilities."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target

from demur.errors import InputError
from demur.method.arrays import Floats, Integers
from demur.method.decision import choose_answers
from demur.method.probabilities import class_names
from demur.outputs.classes import Labels
from demur.values import Spellings, as_text, spelt_as
from demur.wording import listed


def read_labels(
    y: ArrayLike, rows: int, classes: ArrayLike | None = None, *, novel: bool = False
) -> tuple[np.ndarray, Integers]:
    """The classes (by default the sorted labels), and each label's position in them.

    Any other label is refused or, if `novel` ones are allowed, has the position −1.
    """
    # Given a Series of nullable integers or booleans, scikit-learn would make floats of them.
    labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    if len(labels) != rows:
        raise InputError(f"There are {rows} rows but {len(labels)} labels.")
    if not rows:
        raise InputError("There are no rows to fit.")
    if (missing := pd.isna(labels)).any():
        raise InputError(f"Row {missing.argmax()} has no label.")
    codes, seen = pd.factorize(labels)
    if len({isinstance(label, str) for label in seen}) > 1:
        raise InputError("Some labels are text and some are not. Give them all one type.")
    if type_of_target(seen[:20], input_name="y", raise_unknown=True) == "continuous":
        raise InputError("The labels are continuous numbers, not classes.")
    names = np.sort(seen) if classes is None else np.asarray(classes)
    positions = pd.Index(names).get_indexer(pd.Index(seen)).astype(np.int64)
    if positions.min() < 0 and not novel:
        raise InputError(f"The label {str(seen[positions.argmin()])!r} is not among the classes.")
    return names, positions[codes]


def match_labels(
    y: ArrayLike, proba: Floats, classes: ArrayLike | None, columns: list[str] | None
) -> tuple[list[object], list[str], Integers]:
    """The classes as given, the novel ones as text, and each label's position in the two.

    Without `classes`, labels are the names of the `columns` or else their numbers.
    """
    rows, width = proba.shape
    seen, codes = read_labels(y, rows)
    labels = seen.tolist()
    known = _inferred(labels, width, columns) if classes is None else np.ravel(classes).tolist()
    names = list(map(as_text, known))
    if len(set(names)) != width or len(names) != width:
        raise InputError(
            f"The probabilities have {width} columns, so they need {width} different classes, "
            f"not {names}."
        )
    spelt = spelt_as(names, map(as_text, labels))
    found = [names.index(name) if name in names else -1 for name in spelt.values()]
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
    novel = list(map(as_text, seen[positions < 0]))
    positions[positions < 0] = len(names) + np.arange(len(novel))
    typed = typed_as(labels, names) if classes is None and not isinstance(known, range) else known
    return list(typed), novel, positions[codes]


def typed_as(labels: Sequence[object], classes: Sequence[str]) -> Sequence[object]:
    """Classes that were read from text, as values of the labels' own type if all are labels."""
    spelt = spelt_as(classes, map(as_text, labels)).values()
    label_of = dict(zip(spelt, labels, strict=True))
    return [label_of[name] for name in classes] if label_of.keys() >= set(classes) else classes


def _inferred(labels: list[object], n_columns: int, columns: list[str] | None) -> Sequence[object]:
    """The naming of the columns that explains most labels; names win a tie with numbers."""
    numbers = range(n_columns)
    if columns is None:
        return numbers

    def explained(names: Sequence[str]) -> int:
        return len(set(spelt_as(names, map(as_text, labels)).values()).intersection(names))

    held = Labels(map(as_text, labels)).held_by(columns)
    names = max([*class_names(columns), held], key=explained)
    return numbers if explained(names) < sum(label in numbers for label in labels) else names


def _counted_otherwise(proba: Floats, positions: Integers, codes: Integers) -> bool:
    """Whether labels such as 1 to K, or −1 and 1, are the columns' classes and not their numbers.

    Read as numbers, they would pass for a novel class and a classifier that is nearly always wrong.
    """
    if len(positions) != proba.shape[1] or positions.min() >= 0:
        return False
    predicted = choose_answers(proba)
    return bool((predicted == codes).sum() > (predicted == positions[codes]).sum())


def require_classes(names: Iterable[str], classes: Sequence[str]) -> list[str]:
    """The classes that the names mean."""
    spellings, found = Spellings(classes), []
    for name in names:
        if (match := spellings.match(name)) is None:
            raise InputError(f"There is no class {name!r}. The classes are {listed(classes)}.")
        found.append(match)
    return found
