"""CSV exports in which a user's text stays text when a spreadsheet opens them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from demur.errors import InputError

# What a spreadsheet would compute. A plain number or a lone sign is safe. A text that only looks
# guarded is guarded again, so that the guard can always be taken off.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?:[=@]|[-+](?![0-9.]*(?:[eE][-+]?[0-9]+)?\Z)))")


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The lines of a CSV file, one at a time, so that a large export can be streamed."""
    line = io.StringIO()
    writer = csv.writer(line)
    for row in chain([header], rows):
        writer.writerow(map(_cell, row))
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(csv_lines(header, rows))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def unguarded(text: str) -> str:
    """A text as it was before an export put an apostrophe in front of it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell(value: object) -> str:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    return "" if isinstance(value, float) and math.isnan(value) else str(value)
