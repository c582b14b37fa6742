"""A table of text cells: what every format becomes before anything decides what a column is."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.dataset import ColumnKind, named, pick
from demur.errors import InputError
from demur.files import limits
from demur.files.preview import Layout
from demur.outputs.packed import cell_of
from demur.settings import Settings
from demur.values import tidy
from demur.wording import listed, quoted

RawRow = tuple[int, list[str]]
"""A row's line number in its file, and its cells."""

BATCH_ROWS = 1_000
"""How many rows are held as Python objects at a time."""


@dataclass(frozen=True)
class Table:
    columns: dict[str, pa.ChunkedArray]
    """Each column's cells, as text. An empty cell is the empty text."""
    lines: NDArray[np.int64]
    layout: Layout
    declared: dict[str, ColumnKind] = field(default_factory=dict)
    """The kinds that the file itself states."""
    warnings: list[str] = field(default_factory=list)
    nested: Collection[str] = ()
    """The columns whose cells the file holds as lists or objects. Here they are JSON."""

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        """Name a row, given its position from 0, as a person would find it in the file."""
        line = self.lines[row]
        return f"row {line}" if self.layout.format != "text" else f"row {row + 1} (line {line})"

    def keep(self, rows: NDArray[np.bool_]) -> Self:
        columns = {name: cells.filter(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def match(self, name: str) -> str | None:
        return named(self.columns, name)

    def find(self, reference: str) -> str:
        return pick(self.columns, reference, "column")

    def find_all(self, references: Iterable[str]) -> list[str]:
        """The columns that are named. A packed cell's name stands for all of its parts."""
        cells = dict.fromkeys(map(cell_of, self.columns))
        found = []
        for reference in references:
            cell = None if self.match(reference) else named(cells, reference)
            found += [n for n in self.columns if cell_of(n) == cell] or [self.find(reference)]
        return list(dict.fromkeys(found))


def text_array(texts: list[str]) -> pa.Array:
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:
        raise InputError("A cell holds half of a Unicode character. Remove it.") from None


def gather(
    rows: Iterable[RawRow], width: int, settings: Settings
) -> tuple[list[pa.ChunkedArray], NDArray[np.int64]]:
    """Rows of one width as columns, and their lines."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines, rows = array("q"), iter(rows)
    while True:
        texts: list[str] = []  # Flat, since keeping each row's list would busy the collector.
        for line, row in islice(rows, BATCH_ROWS):
            lines.append(line)
            texts += row
        if not texts:
            return [pa.chunked_array(chunk, pa.string()) for chunk in chunks], np.array(lines)
        limits.check_rows(len(lines) - BATCH_ROWS, settings)  # Some may yet prove to be notes.
        cells = pc.utf8_trim_whitespace(text_array(texts))
        for position, chunk in enumerate(chunks):
            chunk.append(cells.take(np.arange(position, len(cells), width)))


def from_columns(
    names: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    lines: NDArray[np.int64],
    layout: Layout,
) -> Table:
    """Name the columns, leaving out those that have neither a name nor a value."""
    if not len(lines) or not names:
        raise InputError("The table has no rows of data.")
    kept = [
        (tidy(name), cells)
        for name, cells in zip(names, columns, strict=True)
        if name.strip() or pc.any(pc.not_equal(cells, "")).as_py()
    ]
    titled = [(name or f"column_{n}", cells) for n, (name, cells) in enumerate(kept, 1)]
    if twice := [name for name, count in Counter(name for name, _ in titled).items() if count > 1]:
        raise InputError(f"More than one column is named {listed(twice)}. Rename all but one.")
    table = Table(dict(titled), lines, layout)
    _check_storable(table)
    return table


def _check_storable(table: Table) -> None:
    for name, cells in table.columns.items():
        if "\0" in name or name.encode(errors="replace").decode() != name:
            raise InputError(f"The column name {quoted(name)} is not text. Check the encoding.")
        # The raw bytes are searched first, which is many times faster than searching each cell.
        if any(b"\0" in bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks):
            row = pc.index(pc.match_substring(cells, "\0"), True).as_py()
            if row >= 0:
                raise InputError(
                    f"Column {quoted(name)} holds a NUL character in {table.place(row)}. Remove it."
                )
