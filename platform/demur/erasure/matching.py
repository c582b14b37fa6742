"""Which rows of one table are copies of some rows of another.

An erasure cannot be undone, so a row that may be someone else's is only `doubtful`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from demur.copied_rows import MOSTLY_DISTINCT
from demur.dataset import INPUT_KINDS
from demur.erasure.plans import Rows
from demur.method.arrays import Flags
from demur.values import as_text, loose


class Match(NamedTuple):
    same: Flags
    doubtful: Flags


class _Keys(NamedTuple):
    """A hash of each row's values in some columns, for the two tables' rows that count."""

    chosen: "pd.Series[int]"
    ours: "pd.Series[int]"
    theirs: "pd.Series[int]"

    @property
    def equal(self) -> "pd.Series[bool]":
        return self.theirs.isin(self.chosen)

    @property
    def seldom_equal(self) -> bool:
        return bool((~self.theirs.duplicated(keep=False)).mean() >= MOSTLY_DISTINCT)

    @property
    def singled_out(self) -> "pd.Series[bool]":
        """Their rows that equal a chosen one and no other, where few rows are equal by chance."""
        if not (equal := self.equal).any():
            return equal
        others = self.theirs.isin(self.ours.drop(self.chosen.index))
        return equal & ~self.theirs.duplicated(keep=False) & ~others & self.seldom_equal


def line_up(source: Rows, copy: Rows) -> bool:
    """Whether two readings of a file have the same rows in the same places.

    They may be of two sheets, or leave out different rows for lack of a label. A few columns may
    differ even so, by the options that they were read with.
    """
    one, other = ((each.stored.rows, each.stored.preview["layout"]) for each in (source, copy))
    if one != other:
        return False
    both = source.table.present & copy.table.present
    ours, theirs = source.table.frame[both], copy.table.frame[both]
    alike = [name for name in ours if name in theirs and ours[name].dtype == theirs[name].dtype]
    return 2 * sum(ours[name].equals(theirs[name]) for name in alike) > len(alike)


def match_rows(source: Rows, copy: Rows, free: Flags, *, made_from_it: bool) -> Match:
    """The `free` rows that equal the source's chosen ones in every column that both tables have.

    Any one of several equal rows will do if the copy is known to be `made_from_it`.
    """
    shared = _shared_columns(source, copy)
    inputs, found = copy.table.names(*INPUT_KINDS), np.zeros((2, len(free)), dtype=bool)
    if not (shared_inputs := [name for name in inputs if name in shared]):
        return Match(*found)
    ours = pd.DataFrame({name: source.table.frame[own] for name, own in shared.items()})
    theirs, are_most = copy.table.frame[list(shared)], 2 * len(shared_inputs) > len(inputs)

    def keyed(own: "pd.Series[int]", other: "pd.Series[int]", chosen: Flags) -> _Keys:
        return _Keys(own[chosen], own[source.table.present], other[free])

    own_hashes, their_hashes = _exact_hashes(ours, theirs)
    keys = keyed(own_hashes, their_hashes, source.chosen)
    has_no_more = len(shared) == len(copy.table.columns)
    if made_from_it or (has_no_more and (keys.seldom_equal or copy.table.has_copies)):
        # Rows that are chosen already come first, so that they count towards what is wanted.
        ranked = keys.theirs.iloc[np.argsort(~copy.chosen[free], kind="stable")]
        same = ranked.groupby(ranked).cumcount() < ranked.map(keys.chosen.value_counts())
        same = same.sort_index()
    else:
        same = (keys.singled_out & are_most) | (keys.equal & copy.chosen[free])
    left = source.chosen.copy()
    left[left] = ~keys.chosen.isin(keys.theirs[same])
    doubtful = keys.theirs.isin(keys.ours[left[source.table.present]])
    if left.any() and are_most:
        near = (_near_hashes(frame, shared_inputs) for frame in (ours, theirs))
        for own, other in zip(*near, strict=True):
            doubtful |= keyed(own, other, left).singled_out
    found[:, free] = same, doubtful
    return Match(*found)


def twins(rows: Rows) -> Flags:
    """The rows that equal a chosen one, in a table whose rows are mostly different cases."""
    table = rows.table
    distinct = len(np.unique(table.copies[table.present]))
    are_telling = 2 * distinct > table.present.sum() or table.has_copies
    return np.isin(table.copies, table.copies[rows.chosen]) & are_telling


def _shared_columns(source: Rows, copy: Rows) -> dict[str, str]:
    """The source's name for each column of the copy that it has, in any letter case."""
    own = [column.name for column in source.table.columns]
    spelt = {name.casefold(): name for name in own} | {name: name for name in own}
    found = {c.name: spelt.get(c.name) or spelt.get(c.name.casefold()) for c in copy.table.columns}
    return {name: source_name for name, source_name in found.items() if source_name}


def _exact_hashes(ours: pd.DataFrame, theirs: pd.DataFrame) -> Iterator["pd.Series[int]"]:
    # One of the two may have read numbers as text.
    unlike = [str(name) for name in ours if ours[name].dtype != theirs[name].dtype]
    for frame in ours, theirs:
        yield _hashed(frame.assign(**{name: _loosely(frame[name]) for name in unlike}))


def _near_hashes(frame: pd.DataFrame, inputs: list[str]) -> Iterator["pd.Series[int]"]:
    """Of the inputs, and of all columns but each one, whatever their letter case and precision.

    A copy may have had its id, its label or one cell corrected.
    """
    hashes = {}
    for number, (name, cells) in enumerate(frame.items()):
        rounded = cells.dtype.kind == "f" and name in inputs
        hashes[name] = _hashed(cells.astype(np.float32) if rounded else _loosely(cells))
        hashes[name] *= np.uint64(2 * number + 1)
    columns = pd.DataFrame(hashes)
    yield columns[inputs].sum(axis=1)
    whole = columns.sum(axis=1)
    yield from (whole - own for own in hashes.values())


def _hashed(cells: pd.DataFrame | pd.Series) -> "pd.Series[int]":
    return pd.util.hash_pandas_object(cells, index=False)


def _loosely(cells: pd.Series) -> pd.Series:
    spelt = {value: loose(as_text(value)) for value in cells.dropna().unique()}
    return cells.map(spelt).astype(str)
