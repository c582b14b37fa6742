"""Delimited text. CleverCSV finds the separator, and Python's csv module splits the rows."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from demur.errors import InputError
from demur.files.grid import HEAD_ROWS, Body, find_head, to_table
from demur.files.preview import Layout
from demur.files.spec import SEPARATORS, ReadingSpec
from demur.files.table import Row, Table, gather
from demur.settings import Settings
from demur.wording import counted

csv.field_size_limit(max(csv.field_size_limit(), 2**22))

_ROWS_TO_JUDGE = 50
_END = "\0\0"
"""Added as a last line, which only a quotation that is never closed can swallow."""


def read_delimited(
    text: bytes, layout: Layout, spec: ReadingSpec, settings: Settings, expected: Collection[str]
) -> Table:
    """The table in UTF-8 text whose lines end in a line feed."""
    first = spec.header or 1
    sample = list(islice(lines_of(text), first - 1, first - 1 + HEAD_ROWS))
    layout.separator = separator = spec.separator or _separator(sample)
    spanning: list[int] = []

    def rows(start: int) -> Iterator[Row]:
        spanning.clear()
        return _split(islice(lines_of(text), start - 1, None), separator, start, spanning)

    head = find_head(rows(first), layout, settings, spec.header, expected)
    width, others = len(head.names), list[Row]()

    def full_rows() -> Iterator[Row]:
        for row in rows(head.next_line):
            if len(row[1]) == width:
                yield row
            elif row[1]:
                others.append(row)

    body = Body(*gather(full_rows(), width, settings, trim=True), others)
    if spanning:
        head.warnings.append(
            f"Quoted line breaks are in {counted(len(spanning), 'row')}, the first at line "
            f"{spanning[0]}. If rows are missing, look there for a stray quotation mark."
        )
    return to_table(head, body, layout, settings)


def lines_of(text: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="\n")


def _separator(sample: list[str]) -> str:
    """The one under which the last rows, which are past any titles, are most consistent."""
    lines = [re.sub("[ \0]+", " ", line.strip(" \n")) for line in sample if line.strip()]
    text = "\n".join(lines[-_ROWS_TO_JUDGE:])
    present = (name for name, mark in SEPARATORS.items() if mark in text or name == "comma")
    dialects = {name: SimpleDialect(SEPARATORS[name], '"', "") for name in present}
    scores = ConsistencyDetector().compute_consistency_scores(text, list(dialects.values()))
    return max(dialects, key=lambda name: scores[dialects[name]].Q or 0)


def _split(lines: Iterable[str], separator: str, line: int, spanning: list[int]) -> Iterator[Row]:
    """Each row with its first line. That line is added to `spanning` if the row takes several."""
    if separator == "space":
        lines = (text.strip().replace("\t", " ") + "\n" for text in lines)
    delimiter, first = SEPARATORS.get(separator, separator), line
    reader = csv.reader(chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            if cells and cells[-1].endswith(_END):
                if cells == [_END]:
                    return
                break
            yield line, cells
            if (following := first + reader.line_num) > line + 1:
                spanning.append(line)
            line = following
    raise InputError(
        f"Line {line} has a quotation mark that is never closed, or a cell of more than "
        f"{csv.field_size_limit():,} characters. Mend the line."
    )
