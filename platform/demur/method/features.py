"""Tables of numbers and categories, turned into the float matrices that models read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from demur.errors import InputError
from demur.method.arrays import Floats
from demur.method.state import Stored
from demur.values import Spellings, as_text, merged

Table = pd.DataFrame | ArrayLike
Case = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Features(Stored):
    """The columns that a model reads, and the categories of those that are not numeric.

    Encoding keeps a number, turns a category into its position, and gives NaN for a missing cell
    or an unseen category. Columns are matched by name if `named`, and otherwise by position.
    """

    tag = "features"

    names: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]
    named: bool

    @classmethod
    def of(cls, X: Table) -> Self:
        """The columns of a training table. Numbers and booleans are numeric; the rest are text."""
        frame = as_frame(X)
        names = tuple(str(name) for name in frame.columns)
        if 0 in frame.shape:
            raise InputError(f"X has {len(frame)} rows and {len(names)} columns; it needs both.")
        _refuse_repeats(names)
        categories = tuple(_categories(column) for _, column in frame.items())
        return cls(names, categories, named=isinstance(X, pd.DataFrame))

    @property
    def categorical(self) -> list[bool]:
        return [values is not None for values in self.categories]

    @cached_property
    def has_parts(self) -> bool:
        """Whether some columns may have come packed in one cell."""
        return any(name.endswith("]") for name in self.names)

    def encodes_as(self, other: "Features") -> bool:
        return self.categories == other.categories and self.names == other.names

    def encode(self, X: Table) -> Floats:
        """One row of floats for each row of `X`. Columns that the model does not read are left."""
        if type(X) is np.ndarray and self._is_encoded(X):
            return np.ascontiguousarray(X, dtype=np.float64)
        frame = self._select(as_frame(X), by_name=self.named and isinstance(X, pd.DataFrame))
        if len(frame) == 1:  # Taking a frame apart into columns costs far more than one row does.
            if self._numeric and self._is_encoded(row := frame.to_numpy()):
                return np.array(row, dtype=np.float64, order="C")
            cells = map(frame.iat.__getitem__, self._first_row)
            return self.encode_cases([dict(zip(self.names, cells, strict=True))])
        values = np.empty(frame.shape)
        for index, (_, column) in enumerate(frame.items()):
            values[:, index] = self._encode_column(index, column)
        return values

    def encode_cases(self, cases: Sequence[Case]) -> Floats:
        """The same matrix, from mappings of column names to values, without pandas' costs."""
        return np.array([self._encode_case(case) for case in cases], dtype=np.float64)

    def _encode_case(self, case: Case) -> list[float]:
        row = []
        for name, positions in zip(self.names, self._positions, strict=True):
            try:
                value = case[name]
                if positions is None:
                    row.append(np.nan if value is None or value is pd.NA else float(value))
                else:
                    row.append(positions.of(value))
            except KeyError:
                raise InputError(f"The case lacks the column {name!r}.") from None
            except (TypeError, ValueError, OverflowError):
                raise InputError(f"The column {name!r} holds {value!r}, not a number.") from None
        return row

    @cached_property
    def _positions(self) -> list["_Positions | None"]:
        return [None if values is None else _Positions(values) for values in self.categories]

    @cached_property
    def _columns(self) -> pd.Index:
        return pd.Index(self.names)

    @cached_property
    def _first_row(self) -> list[tuple[int, int]]:
        return [(0, at) for at in range(len(self.names))]

    @cached_property
    def _numeric(self) -> bool:
        return not any(self.categorical)

    def _is_encoded(self, values: np.ndarray) -> bool:
        fits = values.shape[1:] == (len(self.names),) and values.dtype.kind in "fiub"
        return fits and self._numeric

    def _select(self, frame: pd.DataFrame, *, by_name: bool) -> pd.DataFrame:
        if not by_name:
            if frame.shape[1] != len(self.names):
                raise InputError(
                    f"X has {frame.shape[1]} features, but Demur is expecting "
                    f"{len(self.names)} features as input."
                )
            return frame
        header: Any = frame.columns  # The stubs of pandas lack ExtensionArray.equals.
        if header.nlevels == 1 and header.array.equals(self._columns.array):
            return frame
        if (given := tuple(map(str, frame.columns.tolist()))) == self.names:
            return frame
        position = {name: index for index, name in enumerate(given)}
        if lacking := [name for name in self.names if name not in position]:
            raise InputError(f"X lacks the columns {', '.join(map(repr, lacking))}.")
        if len(position) < len(given):
            _refuse_repeats([name for name in given if name in self.names])
        return frame.iloc[:, [position[name] for name in self.names]]

    def _encode_column(self, index: int, column: pd.Series) -> Floats:
        positions = self._positions[index]
        if positions is not None:
            # As Python objects, 1 and True would be one category.
            texts = column.map(as_text, na_action="ignore") if column.dtype == object else column
            codes, seen = pd.factorize(texts)
            known = [positions.of(value) for value in seen]
            return np.array([*known, np.nan], dtype=np.float64)[codes]
        try:
            if column.dtype.kind in "mMc":  # These would be converted without a word.
                raise TypeError(f"it holds {column.dtype}")
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The column {self.names[index]!r} needs numbers: {error}.") from None


class _Positions:
    """The position of each of a column's categories, however it is spelt."""

    def __init__(self, categories: Sequence[str]) -> None:
        self._spellings = Spellings(categories)
        self._positions: dict[str | None, int] = {name: n for n, name in enumerate(categories)}

    def of(self, value: object) -> float:
        if type(value) is str and value in self._positions:
            return self._positions[value]
        missing = not isinstance(value, str) and not as_text(value)
        return np.nan if missing else self._positions.get(self._spellings.match(value), np.nan)


def row_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    """One finite, non-negative weight for each row; 1 when none are given."""
    if sample_weight is None:
        return np.ones(rows)
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but there are {rows} rows.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError("Sample weights must be finite, not negative, and not all zero.")
    return weights


def _refuse_repeats(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two columns of X are named {repeated[0]!r}.")


def is_table(X: Table) -> bool:
    """Texts, images, sparse matrices and ragged lists are for the classifier alone."""
    if isinstance(X, pd.DataFrame):
        return True
    try:
        return np.asarray(X).ndim == 2
    except ValueError:
        return False


def as_frame(X: Table) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2:
        return pd.DataFrame(X).add_prefix("x")  # Masked cells are missing.
    values = check_array(X, dtype=None, ensure_all_finite=False)
    if values.dtype.kind == "U":
        values = np.array(X, dtype=object)  # One word in a list must not turn its numbers to text.
    return pd.DataFrame(values, columns=[f"x{index}" for index in range(values.shape[1])])


def _categories(column: pd.Series) -> tuple[str, ...] | None:
    if pd.api.types.is_numeric_dtype(column.infer_objects()):
        return None
    return tuple(sorted(set(merged(set(map(as_text, column.dropna().tolist()))).values())))
