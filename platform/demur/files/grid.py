"""Finding the table in a grid of cells, among titles, comments, empty rows and totals."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.errors import InputError
from demur.files import limits
from demur.files.cells import is_value
from demur.files.header import find_start, usual_width
from demur.files.preview import Layout
from demur.files.table import RawRow, Table, from_columns, gather
from demur.settings import Settings
from demur.wording import counted, option, quoted

HEAD_ROWS = 200
"""How many rows are looked at to find the separator and the header."""

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_ID = re.compile(r"\S*[0-9]\S*")


@dataclass(frozen=True)
class TableHead:
    names: list[str]
    """One for each column; empty where it has none."""
    next_line: int
    """The line on which the body starts."""
    warnings: list[str]


@dataclass(frozen=True)
class Body:
    """What lies below the header: rows with a cell for each name, and `others` of any length."""

    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int64]
    others: list[RawRow]


def find_head(
    rows: Iterable[RawRow],
    layout: Layout,
    settings: Settings,
    header: int | None,
    expected: Collection[str],
) -> TableHead:
    """Where the table starts. A row that holds an `expected` name is taken for the header."""
    rows = (row for row in rows if "".join(row[1]).strip() and row[0] >= (header or 0))
    lines, head = [], []
    for line, cells in islice(rows, HEAD_ROWS):
        limits.check_columns(len(cells) - 1, settings)  # A row may end in a separator.
        lines.append(line)
        head.append([cell.strip() for cell in cells])
    if header and lines[:1] != [header]:
        raise InputError(f"Line {header} holds no column names. Check {option('header')}.")
    if not head:
        raise InputError("The file is empty.")

    # A sheet's rows end at their last value, so their lengths say nothing.
    width = usual_width(head) if layout.sheet is None else max(map(len, head))
    start, named = (0, True) if header else find_start(head, width, expected)
    named = named and header != 0
    layout.header = lines[start] if named else 0
    warnings = [f"Skipped {counted(start, 'line')} above the table."] if start else []
    names = _fit_header(head[start:], width, layout, warnings) if named else [""] * width
    if start + named == len(lines):
        raise InputError("The table has no rows of data.")
    return TableHead(names, lines[start + named], warnings)


def _fit_header(
    rows: list[list[str]], width: int, layout: Layout, warnings: list[str]
) -> list[str]:
    names, *body = rows
    while len(names) > width and not names[-1]:
        names = names[:-1]
    if layout.sheet is not None or not any(len(row) == width and row[-1] for row in body):
        return names + [""] * (width - len(names))
    if len(names) == width - 1:
        warnings.append("The header is one name short, so the first column is taken as unnamed.")
        return ["", *names]
    return names


def to_table(head: TableHead, body: Body, layout: Layout, settings: Settings) -> Table:
    """The body's rows of data, without empty rows, notes, totals and repeated headers."""
    names = head.names
    columns, lines, skipped = _fit_others(body, len(names), layout, settings)
    data = ~_rows_equal(columns, [""] * len(names))
    if any(names) and not is_value(names[-1]):
        repeats = _rows_equal(columns, names)
        skipped += lines[repeats].tolist()
        data &= ~repeats
    footer = _footer(columns, np.flatnonzero(data))
    skipped += lines[footer].tolist()
    data[footer] = False
    if not data.all():
        columns, lines = [cells.filter(data) for cells in columns], lines[data]
    limits.check_rows(len(lines), settings)
    table = from_columns(names, columns, lines, layout)
    limits.check_columns(len(table.columns), settings)
    warnings = list(head.warnings)
    if skipped:
        warnings.append(
            f"Skipped {counted(len(skipped), 'line')} of notes, totals or repeated headers, "
            f"the first at line {min(skipped)}."
        )
    return replace(table, warnings=warnings)


def _fit_others(
    body: Body, width: int, layout: Layout, settings: Settings
) -> tuple[list[pa.ChunkedArray], NDArray[np.int64], list[int]]:
    """The columns and their lines, with the other rows that are data; and the lines of notes."""
    others = [row for row in body.others if "".join(row[1]).strip()]
    filled = body.lines[~_rows_equal(body.columns, [""] * width)] if others else body.lines
    last = max([*filled[-1:], *(line for line, cells in others if len(cells) > width), 0])
    fitted, notes = [], []
    for line, cells in others:
        text = cells[0].strip()
        # A lone text is a note below the table, but a broken row within it.
        lone = len(cells) == 1 and not is_value(text)
        if text.startswith("# ") or (lone and (line > last or text.startswith("#"))):
            notes.append(line)
        elif len(cells) > width and not "".join(cells[width:]).strip():
            fitted.append((line, cells[:width]))
        else:
            raise InputError(
                f"Line {line}, which starts with {quoted(text)}, has {counted(len(cells), 'cell')} "
                f"where the table has {width}. Mend the line, or set {option('separator')} or "
                f"{option('header')} if the file was split wrongly ({layout})."
            )
    if not fitted:
        return body.columns, body.lines, notes
    more, lines = gather(fitted, width, settings)
    lines = np.append(body.lines, lines)
    order = lines.argsort()
    joined = (
        pa.chunked_array(a.chunks + b.chunks) for a, b in zip(body.columns, more, strict=True)
    )
    return [cells.take(order) for cells in joined], lines[order], notes


def _rows_equal(columns: list[pa.ChunkedArray], texts: list[str]) -> NDArray[np.bool_]:
    equal = np.ones(len(columns[0]), bool)
    for cells, text in zip(columns, texts, strict=True):
        if equal.any():
            equal &= pc.equal(cells, text).to_numpy()
    return equal


def _footer(columns: list[pa.ChunkedArray], rows: NDArray[np.intp]) -> list[int]:
    """Those of the last `rows` that are totals, or notes that a spreadsheet filled out."""
    footer = []
    for row in rows[:0:-1][:HEAD_ROWS]:
        cells = [column[row].as_py() for column in columns]
        place = next(place for place, text in enumerate(cells) if text)
        first, *rest = filter(None, cells)
        is_total = _TOTAL.fullmatch(first) and all(map(is_value, rest)) and (rest or "" in cells)
        lone = not rest and len(cells) > 2 and place < len(cells) - 1
        is_note = lone and not is_value(first) and not _ID.fullmatch(first)
        # A text that recurs in its column is a category or a class.
        if not (is_total or is_note) or pc.sum(pc.equal(columns[place], first)).as_py() > 1:
            break
        footer.append(int(row))
    return footer
