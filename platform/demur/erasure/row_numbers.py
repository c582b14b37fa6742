"""Sets of a table's rows as text, counted from 1, as in "3,10-12"."""

import re

import numpy as np

from demur.errors import InputError
from demur.method.arrays import Flags
from demur.wording import quoted

_RANGE = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12}))?")


def as_ranges(rows: Flags) -> str:
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2).tolist()
    return ",".join(f"{start + 1}-{end}" if end > start + 1 else str(end) for start, end in edges)


def from_ranges(text: str, count: int) -> Flags:
    rows = np.zeros(count, dtype=bool)
    for part in re.sub(r"\s*[-–]\s*", "-", text).replace(",", " ").replace(";", " ").split():
        if not (found := _RANGE.fullmatch(part)):
            raise InputError(f"{quoted(part)} names no rows. Write them as in 3,10-12.")
        first, last = int(found[1]), int(found[2] or found[1])
        if not 1 <= first <= last <= count:
            raise InputError(f"There are no rows {part}: the table's go from 1 to {count:,}.")
        rows[first - 1 : last] = True
    return rows


def count_in(text: str) -> int:
    return sum(int(last or first) - int(first) + 1 for first, last in _RANGE.findall(text))
