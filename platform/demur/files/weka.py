"""Weka's ARFF files. The library that parses them knows no dates, row weights or tabs."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import arff
import pandas as pd
import pyarrow as pa

from demur.dataset import ColumnKind
from demur.errors import InputError
from demur.files import limits
from demur.files.grid import HEAD_ROWS
from demur.files.preview import Layout
from demur.files.table import Table, from_columns, gather
from demur.settings import Settings
from demur.values import as_text, tidy
from demur.wording import quoted

_QUOTED = "|".join(rf"{mark}(?:[^{mark}\\]|\\.)*+{mark}" for mark in "'\"")
_TYPE = re.compile(rf"(@attribute +(?:{_QUOTED}|\S+) +)(integer|date)\b *(.*)", re.IGNORECASE)
_GAP = re.compile(rf"({_QUOTED})|[ \t,]++")
_WEIGHT = re.compile(r"(?<=[^ ,])[ ,]++\{ *+([0-9.eE+-]++) *+\}$")
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d"}
_DATE_PARTS |= {"HH": "%H", "mm": "%M", "ss": "%S", "'": ""}


def read_arff(lines: Iterable[str], count: int, layout: Layout, settings: Settings) -> Table:
    layout.format = "ARFF"
    load: Callable[..., dict[str, list[list[object]]]] = arff.load
    plain = _PlainLines(lines)
    try:
        parsed = load(plain, return_type=arff.DENSE_GEN)
        types = {str(name): kind for name, kind in parsed["attributes"]}
        # A sparse row of a few bytes stands for a cell in every column.
        limits.check_shape(count - len(types) - HEAD_ROWS, len(types), settings)
        rows = ((n, [*map(as_text, row), plain.weight]) for n, row in enumerate(parsed["data"], 1))
        (*columns, weights), numbers = gather(rows, len(types) + 1, settings)
        limits.check_rows(len(numbers), settings)
    except InputError:
        raise
    except (arff.ArffException, ValueError, OverflowError) as error:
        # Its own messages lack the line's number, and fail on a value with a percent sign.
        fault = str(getattr(error, "message", error)).replace("%d", str(plain.number))
        raise InputError(f"The ARFF file cannot be read: {fault}") from None
    for position, pattern in plain.date_patterns.items():
        columns[position] = _in_iso_form(columns[position], pattern)
    declared: dict[str, ColumnKind] = {
        tidy(name): "categorical" for name, kind in types.items() if isinstance(kind, list)
    }
    if not plain.weighted:
        return replace(from_columns(list(types), columns, numbers, layout), declared=declared)
    name = "row_weight" if "weight" in map(str.casefold, types) else "weight"
    table = from_columns([name, *types], [weights, *columns], numbers, layout)
    note = f"The rows' weights are in the column {quoted(name)}. Name it as a run's weight column."
    return replace(table, declared=declared | {name: "ignored"}, warnings=[note])


class _PlainLines:
    """The lines as the library reads them. `number` and `weight` are those of the latest."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = lines
        self.number, self.weight, self.weighted = 0, "1", False
        self.date_patterns: dict[int, str] = {}

    def __iter__(self) -> Iterator[str]:
        attributes = 0
        for line in map(str.strip, self._lines):
            self.number += 1
            if line.startswith("@"):
                yield self._declaration(_without_tabs(line, " "), attributes)
                attributes += line[:10].lower() == "@attribute"
            else:
                yield line if line.startswith("%") else self._row(line)

    def _declaration(self, line: str, position: int) -> str:
        if not (found := _TYPE.fullmatch(line)):
            return line
        if found[2].lower() == "integer":  # The library would silently drop a fraction.
            return f"{found[1]}numeric"
        self.date_patterns |= {position: found[3].strip("'\"")} if found[3] else {}
        return f"{found[1]}string"

    def _row(self, line: str) -> str:
        line = _without_tabs(line, " " if line.startswith("{") else ",")
        found = _WEIGHT.search(line) if line.endswith("}") else None
        self.weight, self.weighted = found[1] if found else "1", self.weighted or bool(found)
        return line[: found.start()] if found else line


def _without_tabs(line: str, separator: str) -> str:
    def replaced(gap: re.Match[str]) -> str:
        if gap[1] or "\t" not in gap[0]:
            return gap[0]
        return "," * gap[0].count(",") or separator

    return _GAP.sub(replaced, line) if "\t" in line else line


def _in_iso_form(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Dates in the stated pattern of Java's. In one that is unusual, they are read as any are."""
    form = re.sub("|".join(_DATE_PARTS), lambda part: _DATE_PARTS[part[0]], pattern)
    with suppress(ValueError, re.error):
        dates = pd.to_datetime(cells.to_pandas(), format=form).astype("str").fillna("")
        return pa.chunked_array([dates.tolist()], pa.string())
    return cells
