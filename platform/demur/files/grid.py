"""Finding the table in a grid of cells, among titles, comments, empty rows and totals."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from demur.errors import InputError
from demur.files import limits
from demur.files.cells import is_value
from demur.files.header import find_start, usual_width
from demur.files.preview import Layout
from demur.files.table import Row, Table, from_rows
from demur.files.wording import counted, option, quoted
from demur.settings import Settings

HEAD_ROWS = 200
"""How many rows are looked at to find the separator and the header."""

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read_grid(
    rows: Iterator[Row],
    layout: Layout,
    settings: Settings,
    *,
    header: int | None,
    expected: Collection[str],
) -> Table:
    """The table in `rows`. A row that holds an `expected` name is taken for the header."""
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

    skipped: list[int] = []
    body = chain(islice(zip(lines, head, strict=True), start + named, None), rows)
    table = from_rows(names, _fit_rows(body, names, layout, skipped), layout, settings, trim=True)
    if len(table) > 1 and _is_total([cells[-1].as_py() for cells in table.columns.values()]):
        skipped.append(int(table.lines[-1]))
        table = table.keep(np.asarray(table.lines != table.lines[-1]))
    if skipped:
        warnings.append(
            f"Skipped {counted(len(skipped), 'line')} of notes, totals or repeated headers, "
            f"the first at line {min(skipped)}."
        )
    return replace(table, warnings=warnings)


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


def _fit_rows(
    rows: Iterator[Row], names: list[str], layout: Layout, skipped: list[int]
) -> Iterator[Row]:
    """The rows of data, each as long as the header. The lines of others go into `skipped`."""
    width = len(names)
    notes: list[Row] = []  # A lone text is a note below the table, but a broken row within it.
    for line, cells in rows:
        if len(cells) == 1 < width and not is_value(cells[0].strip()):
            if not cells[0].startswith("#"):
                notes.append((line, cells))
                continue
        elif len(cells) != width and not cells[0].startswith("# "):
            cells = _fit_row(line, cells, width, layout)
        if len(cells) != width or (cells == names and not is_value(cells[-1])):
            skipped.append(line)
            continue
        if notes:
            yield from ((at, _fit_row(at, note, width, layout)) for at, note in notes)
            notes = []
        yield line, cells
    skipped += [line for line, _ in notes]


def _fit_row(line: int, cells: list[str], width: int, layout: Layout) -> list[str]:
    if layout.sheet is not None:
        cells = cells + [""] * (width - len(cells))
    if len(cells) >= width and not "".join(cells[width:]).strip():
        return cells[:width]
    raise InputError(
        f"Line {line}, which starts with {quoted(cells[0])}, has {counted(len(cells), 'cell')} "
        f"where the table has {width}. Mend the line, or set {option('separator')} or "
        f"{option('header')} if the file was split wrongly ({layout})."
    )


def _is_total(cells: list[str]) -> bool:
    first, *rest = [cell for cell in cells if cell] or [""]
    return bool(_TOTAL.fullmatch(first)) and all(map(is_value, rest)) and "" in cells
