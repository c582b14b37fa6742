"""Which rows of one table are copies of some rows of another.

An erasure cannot be undone, so a row that may be someone else's is only `doubtful`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from demur.dataset import INPUT_KINDS
from demur.erasure.plans import Rows
from demur.method.arrays import Flags
from demur.values import as_text, loose

_MOSTLY_DISTINCT = 0.9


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
    def singled_out(self) -> "pd.Series[bool]":
        """Their rows that equal a chosen one and no other, where few rows are equal by chance."""
        alone, others = ~self.theirs.duplicated(keep=False), self.ours.drop(self.chosen.index)
        return self.equal & alone & ~self.theirs.isin(others) & (alone.mean() >= _MOSTLY_DISTINCT)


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


def match_rows(source: Rows, copy: Rows, free: Flags, *, made_by_demur: bool) -> Match:
    """The `free` rows that equal the source's chosen ones in every column that both tables have.

    Any one of several equal rows will do, unless the copy has other columns that tell them apart.
    """
    shared = [str(name) for name in source.table.frame if name in copy.table.frame]
    inputs, found = copy.table.names(*INPUT_KINDS), np.zeros((2, len(free)), dtype=bool)
    if not (shared_inputs := [name for name in inputs if name in shared]):
        return Match(*found)
    keys, are_most = _keys(source, copy, free, shared), 2 * len(shared_inputs) > len(inputs)
    if made_by_demur or len(shared) == len(copy.table.columns):
        # Rows that are chosen already come first, so that they count towards what is wanted.
        theirs = keys.theirs.iloc[np.argsort(~copy.chosen[free], kind="stable")]
        same = theirs.groupby(theirs).cumcount() < theirs.map(keys.chosen.value_counts())
        same = same.sort_index()
    else:
        same = keys.singled_out & are_most
    left = keys.chosen.index[~keys.chosen.isin(keys.theirs[same])]
    doubtful = keys.theirs.isin(keys.chosen[left])
    if len(left) and are_most:  # Their id or their label may have been corrected.
        alike = _keys(source, copy, free, shared_inputs)
        doubtful |= alike._replace(chosen=alike.chosen[left]).singled_out
    found[:, free] = same, doubtful
    return Match(*found)


def _keys(source: Rows, copy: Rows, free: Flags, names: list[str]) -> _Keys:
    ours, theirs = source.table.frame[names], copy.table.frame[names]
    for name in names:
        if ours[name].dtype != theirs[name].dtype:  # One of the two has read numbers as text.
            ours[name], theirs[name] = _loosely(ours[name]), _loosely(theirs[name])
    own, other = (pd.util.hash_pandas_object(each, index=False) for each in (ours, theirs))
    return _Keys(own[source.chosen], own[source.table.present], other[free])


def _loosely(cells: pd.Series) -> pd.Series:
    return cells.map({value: loose(as_text(value)) for value in cells.dropna().unique()}).astype(
        str
    )
