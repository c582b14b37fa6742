"""Delimited text. CleverCSV finds the separator, and Python's csv module splits the rows."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, islice, pairwise

from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from demur.errors import InputError
from demur.files.grid import HEAD_ROWS, Body, find_head, to_table
from demur.files.preview import Layout
from demur.files.spec import SEPARATORS, ReadingSpec
from demur.files.table import RawRow, Table, gather
from demur.settings import Settings
from demur.wording import counted

csv.field_size_limit(max(csv.field_size_limit(), 2**22))

_ROWS_TO_JUDGE = 50
_BATCH_ROWS = 256
_END = "\0\0"
"""Added as a last line, which only a quotation that is never closed can swallow."""


def read_delimited(
    text: bytes, layout: Layout, spec: ReadingSpec, settings: Settings, expected: Collection[str]
) -> Table:
    first = spec.header or 1
    sample = list(islice(lines_of(text), first - 1, first - 1 + HEAD_ROWS))
    layout.separator = separator = spec.separator or _separator(sample)
    opening = chain.from_iterable(zip(*b, strict=True) for b in _split(text, separator, first, []))
    head = find_head(opening, layout, settings, spec.header, expected)
    width, others, spanning = len(head.names), list[RawRow](), list[int]()

    def full_rows() -> Iterator[Iterable[RawRow]]:
        for lines, cells in _split(text, separator, head.next_line, spanning):
            rows: Iterable[RawRow] = zip(lines, cells, strict=True)
            if set(map(len, cells)) != {width}:
                rows = list(rows)
                others.extend(row for row in rows if len(row[1]) not in (0, width))
                rows = [row for row in rows if len(row[1]) == width]
            yield rows

    body = Body(*gather(chain.from_iterable(full_rows()), width, settings), others)
    if spanning:
        head.warnings.append(
            f"Quoted line breaks are in {counted(len(spanning), 'row')}, the first at line "
            f"{spanning[0]}. If rows are missing, look there for a stray quotation mark."
        )
    return to_table(head, body, layout, settings)


def lines_of(text: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="\n")


def _separator(sample: list[str]) -> str:
    """The separator that splits the last rows, which are past any titles, most consistently."""
    lines = [re.sub("[ \0]+", " ", line.strip(" \n")) for line in sample if line.strip()]
    text = "\n".join(lines[-_ROWS_TO_JUDGE:])
    present = (name for name, mark in SEPARATORS.items() if mark in text or name == "comma")
    dialects = {name: SimpleDialect(SEPARATORS[name], '"', "") for name in present}
    # Sentences of one length look like columns too, but a header without spaces rules that out.
    if (
        lines
        and " " not in lines[0]
        and len({len(row) for row in csv.reader(lines)}) == 1
        and "," in lines[0]
    ):
        dialects.pop("space", None)
    scores = ConsistencyDetector().compute_consistency_scores(text, list(dialects.values()))
    return max(dialects, key=lambda name: scores[dialects[name]].Q or 0)


def _split(
    text: bytes, separator: str, line: int, spanning: list[int]
) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """Batches of rows, with the line on which each starts. `spanning` notes rows of several."""
    lines: Iterable[str] = islice(lines_of(text), line - 1, None)
    if separator == "space":
        lines = (each.strip().replace("\t", " ") + "\n" for each in lines)
    delimiter, first = SEPARATORS.get(separator, separator), line
    reader = csv.reader(chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    while True:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # A cell is too long, and the batch ends short.
            rows.extend(islice(reader, _BATCH_ROWS))
        starts: Sequence[int] = range(line, line + len(rows) + 1)
        if first + reader.line_num != starts[-1]:
            starts = list(accumulate((1 + "".join(row).count("\n") for row in rows), initial=line))
            spanning += [start for start, after in pairwise(starts) if after > start + 1]
        last = rows.pop() if rows and "".join(rows[-1]).endswith(_END) else None
        line = starts[len(rows)]
        yield starts[: len(rows)], rows
        if last == [_END]:
            return
        if len(rows) < _BATCH_ROWS:
            raise InputError(
                f"Line {line} has a quotation mark that is never closed, or a cell of more than "
                f"{csv.field_size_limit():,} characters. Mend the line."
            )
