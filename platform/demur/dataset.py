"""A table in memory whose columns each have a known kind."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.copied_rows import equal_rows, were_copied
from demur.errors import InputError
from demur.outputs.shape import Outputs
from demur.values import as_text, tidy
from demur.wording import listed, quoted

ColumnKind = Literal[
    "numeric", "categorical", "identifier", "probability", "predicted", "label", "ignored"
]

OUTPUT_KINDS: tuple[ColumnKind, ...] = ("probability", "predicted")
"""The kinds of a model's scores and of its answers."""

INPUT_KINDS: tuple[ColumnKind, ...] = ("numeric", "categorical", *OUTPUT_KINDS)
"""The kinds that a model may read."""


@dataclass(frozen=True)
class Column:
    """A column's name and kind. A probability column that scores one class also names it."""

    name: str
    kind: ColumnKind
    missing: int = 0
    class_name: str | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and a label, or a model's `outputs`, a label and optionally its inputs.

    In `frame`, numeric and probability columns are float64, and scores are probabilities unless
    they are raw. Labels, answers and categories are text; no label is missing. Identifier and
    ignored columns are kept, as text, numbers or UTC timestamps, so that they can group, order or
    weight the rows.
    """

    frame: pd.DataFrame
    columns: tuple[Column, ...]
    outputs: Outputs | None = None
    erased: NDArray[np.bool_] | None = None
    """The rows that were emptied by an erasure. They keep their places and their labels."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.ones(len(self), dtype=bool) if self.erased is None else ~self.erased

    def remainder(self) -> "Dataset":
        """The dataset without its erased rows."""
        if self.erased is None:
            return self
        frame = self.frame[~self.erased].reset_index(drop=True)
        columns = (replace(c, missing=int(frame[c.name].isna().sum())) for c in self.columns)
        return Dataset(frame, tuple(columns), self.outputs)

    def names(self, *kinds: ColumnKind) -> list[str]:
        return [column.name for column in self.columns if column.kind in kinds]

    @property
    def label(self) -> str:
        return self.names("label")[0]

    @property
    def labels(self) -> "pd.Series[str]":
        return self.frame[self.label]

    @property
    def features(self) -> list[str]:
        return self.names("numeric", "categorical")

    @cached_property
    def has_copies(self) -> bool:
        return were_copied(self.frame[self.names(*INPUT_KINDS)], self.labels)

    @cached_property
    def copies(self) -> NDArray[np.intp]:
        """A number for each row, which it shares with its exact copies."""
        return equal_rows(self.frame[self.names(*INPUT_KINDS)], self.labels)


def plain_outputs(columns: Iterable[Column]) -> Outputs | None:
    """The shape that needs no description beyond the columns: a probability for each class."""
    of = dict(sorted((c.class_name, c.name) for c in columns if c.class_name is not None))
    return Outputs(classes=tuple(of), scores=tuple(of.values())) if of else None


def frame_as_file(frame: pd.DataFrame) -> bytes:
    """A caller's frame as Parquet. Python objects become text, which is read like any file's."""
    frame = frame.rename(columns=str)
    for position, (_, cells) in enumerate(frame.items()):
        if isinstance(cells.dtype, pd.CategoricalDtype):
            frame.isetitem(
                position, cells.map(as_text, na_action="ignore").astype("category").array
            )
        elif cells.dtype == object:
            frame.isetitem(position, cells.map(as_text).astype("str").array)
    return frame.to_parquet(index=False)


def named(names: Collection[str], name: str) -> str | None:
    """The one of `names` that is meant, in any letter case as long as only one fits."""
    if exact := [spelling for spelling in (name, tidy(name)) if spelling in names]:
        return exact[0]
    alike = [other for other in names if other.casefold() == tidy(name).casefold()]
    return alike[0] if len(alike) == 1 else None


def pick(names: Collection[str], reference: str, noun: str) -> str:
    """The one of `names` that is given by name, or by its position counted from 1."""
    positions = {str(position): name for position, name in enumerate(names, 1)}
    if found := named(names, reference) or positions.get(reference.strip()):
        return found
    raise InputError(f"There is no {noun} {quoted(reference)}. The {noun}s are {listed(names)}.")
