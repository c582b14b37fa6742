"""Delimited text. The csv module splits the first rows, which may be ragged, and Arrow the body."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from demur.errors import InputError
from demur.files.cells import is_value
from demur.files.grid import HEAD_ROWS, Body, Head, find_head, to_table
from demur.files.header import usual_width
from demur.files.preview import Layout
from demur.files.spec import SEPARATORS, ReadingSpec
from demur.files.table import Row, Table
from demur.settings import Settings
from demur.wording import counted

_BLOCK_BYTES = 2**22
"""How much Arrow splits at a time. No row can be longer."""


def read_delimited(
    text: bytes, layout: Layout, spec: ReadingSpec, settings: Settings, expected: Collection[str]
) -> Table:
    """The table in UTF-8 text whose lines end in a line feed."""
    first = spec.header or 1
    sample = list(islice(lines_of(text), first - 1, first - 1 + HEAD_ROWS))
    layout.separator = separator = spec.separator or _separator(sample)
    rows = _split(islice(lines_of(text), first - 1, None), separator, first)
    head = find_head(rows, layout, settings, spec.header, expected)
    skipped = sum(map(len, islice(io.BytesIO(text), head.next_line - 1)))
    return to_table(head, _split_body(text[skipped:], separator, head), layout, settings)


def lines_of(text: bytes) -> Iterator[str]:
    return map(bytes.decode, io.BytesIO(text))


def _separator(sample: list[str]) -> str:
    """The separator that gives most rows one length, and most cells a number or a date."""

    def merit(separator: str) -> float:
        try:
            rows = list(islice((cells for _, cells in _split(sample, separator) if cells), 50))
        except InputError:
            rows = []
        if not rows or (width := usual_width(rows)) == 1:
            return 0.3 if separator == "comma" else 0
        values = sum(is_value(cell.strip()) for cell in rows[-1][:100]) / len(rows[-1][:100])
        even = sum(len(row) == width for row in rows) / len(rows)
        if separator == "space":  # Spaces also part words, so they need more evidence.
            return even + values - (0.25 if even > 0.9 or values else 1)
        return even + values

    return max(SEPARATORS, key=merit)


def _split(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[Row]:
    if separator == "space":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    delimiter = SEPARATORS.get(separator, separator)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error:
        raise _unclosed(line) from None


def _split_body(text: bytes, separator: str, head: Head) -> Body:
    delimiter, width = SEPARATORS.get(separator, separator), len(head.names)
    # A last row that is too long: only a quotation that is never closed can swallow it.
    text += ("\n" + delimiter.join(['""'] * (width + 1))).encode()
    # Arrow knows no runs of spaces, padding before a quotation, or separators beyond ASCII.
    if separator == "space" or not delimiter.isascii() or b' "' in text:
        text, delimiter = _plain_csv(_split(lines_of(text), separator, head.next_line)), ","
    columns, odd, finished = _split_in_bulk(text, delimiter, width)

    # Arrow numbers rows, not lines: it skips empty lines, and a row may span several.
    lengths = np.fromiter(map(len, io.BytesIO(text)), np.int64)
    filled = np.flatnonzero(lengths > 1) + head.next_line
    spans = _spans(columns, odd, len(filled))
    lines = filled[spans.cumsum() - spans]
    if not finished:
        raise _unclosed(filled[spans.sum()])
    others = [next(_split([row], delimiter, lines[n])) for n, row in odd.items()]
    if len(lines) - 1 not in odd or others.pop()[1] != [""] * (width + 1):
        raise _unclosed(lines[-1])
    if len(broken := lines[spans > 1]):
        head.warnings.append(
            f"Quoted line breaks are in {counted(len(broken), 'row')}, the first at line "
            f"{broken[0]}. If rows are missing, look there for a stray quotation mark."
        )
    for position, cells in enumerate(columns):  # One by one, so that no second table is held.
        columns[position] = pc.utf8_trim_whitespace(cells)
    return Body(columns, np.delete(lines, list(odd)), others)


def _plain_csv(rows: Iterable[Row]) -> bytes:
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(cells for _, cells in rows)
    return file.getvalue().encode()


def _split_in_bulk(
    text: bytes, delimiter: str, width: int
) -> tuple[list[pa.ChunkedArray], dict[int, str], bool]:
    """The columns, each row of another width by its number from 0, and whether the text ended."""
    odd: dict[int, str] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(width)))
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    options = (
        # Rows have numbers only on one thread.
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pa.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pa.csv.ConvertOptions(column_types=schema),
    )
    batches, finished = [], False
    with suppress(pa.ArrowInvalid):  # A row outgrew a block.
        for batch in pa.csv.open_csv(pa.BufferReader(text), *options):
            batches.append(batch)
        finished = True
    return pa.Table.from_batches(batches, schema).columns, odd, finished


def _spans(columns: list[pa.ChunkedArray], odd: dict[int, str], lines: int) -> NDArray[np.int64]:
    """How many of the text's `lines` each row takes. Empty ones do not count."""
    spans = np.ones(len(columns[0]) + len(odd), np.int64)
    if len(spans) < lines:
        spans[list(odd)] = [len(re.split("\n+", row.rstrip("\n"))) for row in odd.values()]
        usual = np.delete(np.arange(len(spans)), list(odd))
        for cells in columns:
            spans[usual] += pc.count_substring_regex(cells, "\n+").to_numpy()
    return spans


def _unclosed(line: int) -> InputError:
    return InputError(
        f"Line {line} has a quotation mark that is never closed, or a cell of more than "
        f"{csv.field_size_limit():,} characters. Mend the line."
    )
