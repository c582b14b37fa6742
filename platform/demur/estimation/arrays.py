"""Arrays from callers, checked, and the batches of samples that every estimator works on."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.errors import InputError

Floats = NDArray[np.float64]
Labels = NDArray[np.int16]
Weights = NDArray[np.int8]
"""How many times each point is in each training set: [sample, refit, point]."""

MAX_POINTS = 10_000
"""Points and bins are numbered in 16 bits, and leave-one-out takes the square of this in bytes."""

_LARGEST = 1e150  # Sums of the squares of larger numbers would overflow.


@dataclass(frozen=True)
class Samples:
    """Samples of one size: `X[sample, point, feature]` and `y[sample, point]`.

    A user's data is a batch of one, so it runs through the same code that built its calibration
    table. In the discrete model the only feature is the number of the point's bin.
    """

    X: Floats
    y: Labels
    classes: int = 2

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike) -> Self:
        """A batch of one. Labels other than 0 and 1 are numbered in sorted order."""
        points, labels = finite(X, "X"), np.asarray(y)
        if points.ndim == 1:
            points = points[:, None]
        if points.ndim != 2 or not points.size or labels.shape != (len(points),):
            raise InputError(
                f"X has shape {points.shape} and y has shape {labels.shape}; "
                "give one row of features and one label for each case."
            )
        if np.abs(points).max() > _LARGEST:
            raise InputError(f"X holds a number beyond ±{_LARGEST:g}. Rescale that feature.")
        classes, codes = _numbered(labels)
        return cls(np.ascontiguousarray(points[None]), codes.astype(np.int16)[None], classes)

    @property
    def n(self) -> int:
        return int(self.y.shape[1])

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of points of each class: [sample, class]."""
        return np.stack([(self.y == label).sum(axis=1) for label in range(self.classes)], axis=1)

    def counts(self, bins: int) -> Floats:
        """In the discrete model, the number of points by sample, class and bin."""
        shape = (len(self.y), self.classes, bins)
        rows = np.arange(len(self.y))[:, None]
        cells = np.ravel_multi_index((rows, self.y, self.X[..., 0].astype(np.int64)), shape)
        return np.bincount(cells.ravel(), minlength=math.prod(shape)).reshape(shape).astype(float)


def _numbered(labels: NDArray[np.generic]) -> tuple[int, NDArray[np.generic]]:
    """The number of classes, and each label's class."""
    import pandas as pd  # Here, so that a spec loads without it.

    if pd.isna(labels).any():
        raise InputError("y has a missing label. Leave out the rows that have none.")
    if set(labels.tolist()) <= {0, 1}:
        return 2, labels
    try:
        names, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError(
            "y mixes text and numbers. Give every label as one or the other."
        ) from None
    if len(names) < 2:
        raise InputError(f"Every label is {names.tolist()[0]!r}; an error rate needs two classes.")
    return len(names), codes


def finite(values: ArrayLike, name: str) -> Floats:
    """A copy of `values` as finite numbers, or a refusal that names them."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers only, in rows of one length.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a missing or infinite value.")
    return array


def shaped(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    """Finite numbers, repeated as needed to fill `shape`."""
    array = finite(values, name)
    try:
        return np.broadcast_to(array, shape).copy()
    except ValueError:
        raise InputError(f"{name} has shape {array.shape}, which does not fit {shape}.") from None


def positive(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    """The weights of a Dirichlet or beta prior."""
    array = shaped(values, name, shape)
    if (array <= 0).any():
        raise InputError(f"Every weight in {name} must be above 0, or the prior is improper.")
    return array


def loss_table(loss: ArrayLike | None, classes: int) -> Floats:
    """Costs by predicted class and true class; by default 1 for each error."""
    if loss is None:
        return 1 - np.eye(classes)
    table = finite(loss, "loss")
    if table.shape != (classes, classes):
        raise InputError(f"loss must be {classes} by {classes}: predicted class, then true class.")
    return table
