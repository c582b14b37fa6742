"""A table's packed columns, each replaced by a column for every value in its cells."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from demur.errors import InputError
from demur.files import limits
from demur.files.table import Table
from demur.outputs.packed import PACKED, NotPackedError, Parts, is_ragged, unpack
from demur.settings import Settings
from demur.wording import listed, quoted

_FIRST_CELLS = 100
_FRACTION = r"[0-9]\.[0-9]*[1-9]|[0-9]e-[0-9]|[0-9]%\)"
_ONE_HOT = r"^\W*(?:[01]\.0?\W+)+$"


def unpacked(
    table: Table,
    settings: Settings,
    *,
    forced: Collection[str] = (),
    kept: Collection[str] = (),
    strict: bool = True,
) -> Table:
    """Unpack lists and objects, the texts that spell out numbers in them, and those `forced`.

    A text such as `[red, blue]` may be a category, so is unpacked only beside as many numbers.
    The columns to be `kept` stay whole. If `strict`, a broken cell among packed numbers is refused.
    """
    width = len(table.columns)

    def parts_of(name: str) -> Parts:
        try:
            return unpack(
                table.columns[name],
                lambda parts: limits.check_shape(len(table), width + parts - 1, settings),
            )
        except NotPackedError as error:
            if (name in forced and error.cell) or (
                strict and name not in table.nested and _holds_numbers(table.columns[name])
            ):
                raise InputError(
                    f"Column {quoted(name)} should hold a list or an object in every row, but "
                    f"holds {quoted(error.cell)}. Mend the cell, or ignore the column."
                ) from None
            return {}

    free = [name for name in table.columns if name not in kept]
    typed = {*forced, *table.nested}
    lists = [name for name in free if name in typed or is_packed(table.columns[name])]
    parts: dict[str, Parts] = {}
    for name in sorted(lists, key=lambda name: not _holds_numbers(table.columns[name])):
        sure = name in typed or _holds_numbers(table.columns[name])
        found = parts_of(name) if sure or parts else {}
        if found and strict and name not in forced and is_ragged(found):
            continue
        if found and (sure or found.keys() in [other.keys() for other in parts.values()]):
            parts[name], width = found, width + len(found) - 1
    columns = [
        (name + place, cells)
        for name, whole in table.columns.items()
        for place, cells in parts.get(name, {"": whole}).items()
    ]
    if len(dict(columns)) < len(columns):
        raise InputError(
            f"The parts of {listed(parts)} are named as other columns are. Rename them."
        )
    return replace(table, columns=dict(columns), nested=set(table.nested).difference(parts))


def is_packed(cells: pa.ChunkedArray) -> bool:
    return bool(_first_cells(cells))


def _first_cells(cells: pa.ChunkedArray) -> list[str]:
    """The first cells that are not empty, if nearly all of them look packed."""
    first = cells[:_FIRST_CELLS]
    first = first.filter(pc.not_equal(first, ""))
    looks = pc.mean(pc.match_substring_regex(first, PACKED).cast(pa.int8())).as_py()
    return first.to_pylist() if looks and looks >= 0.9 else []


def _holds_numbers(cells: pa.ChunkedArray) -> bool:
    """Whether the first cells are lists or objects, with fractions among their values."""
    texts = pa.array(_first_cells(cells), pa.string())
    if not pc.any(pc.match_substring_regex(texts, f"{_FRACTION}|{_ONE_HOT}")).as_py():
        return False
    try:
        # Accountants write a negative number as (0.5).
        return len(unpack(pa.chunked_array([texts[:1]]))) > str(texts[0]).startswith("(")
    except NotPackedError:
        return False
