"""A table in memory whose columns each have a known kind."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from demur.errors import InputError
from demur.wording import listed, quoted

ColumnKind = Literal["numeric", "categorical", "identifier", "probability", "label", "ignored"]

Scale = Literal["probabilities", "logits", "percentages"]
"""How a model's outputs are written."""


@dataclass(frozen=True)
class Column:
    """A column's name and kind. A probability column also names its class."""

    name: str
    kind: ColumnKind
    missing: int = 0
    class_name: str | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and a label, or a model's class probabilities, a label and optionally its inputs.

    In `frame`, numeric and probability columns are float64, and each row's probabilities sum to 1.
    Labels and categories are text, as typed; no label is missing. Identifier and ignored columns
    are kept, as text, numbers or UTC timestamps, so that they can group, order or weight the rows.
    """

    frame: pd.DataFrame
    columns: tuple[Column, ...]

    def __len__(self) -> int:
        return len(self.frame)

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

    @property
    def probabilities(self) -> dict[str, str]:
        """The probability column of each class; empty when Demur fits the classifier itself."""
        return {c.class_name: c.name for c in self.columns if c.class_name is not None}


def frame_as_file(frame: pd.DataFrame) -> bytes:
    """A caller's frame as Parquet. Mixed Python objects become text, read like any file's."""
    mixed = [name for name, kind in frame.dtypes.items() if kind == "object"]
    return frame.astype(dict.fromkeys(mixed, "str")).rename(columns=str).to_parquet(index=False)


def tidy(text: str) -> str:
    """Text without padding, and with one spelling for each accented letter."""
    return unicodedata.normalize("NFC", text.strip())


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
