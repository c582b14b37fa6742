import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import dropwhile

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.worksheet import Worksheet

from demur.dataset import pick
from demur.errors import InputError
from demur.files import limits
from demur.files.grid import HEAD_ROWS, Body, TableHead, find_head, to_table
from demur.files.preview import Layout
from demur.files.spec import ReadingSpec
from demur.files.table import RawRow, Table, gather
from demur.settings import Settings
from demur.values import as_text
from demur.wording import listed, option, quoted

_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_GAP = (None,) * 64
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, SyntaxError, TypeError, ValueError),
)


def read_excel(
    content: bytes, spec: ReadingSpec, settings: Settings, expected: Collection[str]
) -> Table:
    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        limits.check_bytes(sum(part.file_size for part in parts), settings)
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            return _read_sheet(content, spec, settings, expected)
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            "The file is a zip archive, but not a valid Excel workbook. Unpack the table from it, "
            "or save it again as .xlsx or CSV."
        ) from None


def _read_sheet(
    content: bytes, spec: ReadingSpec, settings: Settings, expected: Collection[str]
) -> Table:
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        if spec.sheet or sheet.sheet_state == "visible":
            sheets[sheet.title] = sheet
    if spec.sheet:
        name = pick(list(sheets), spec.sheet, "sheet")
    else:
        filled = [
            title
            for title, sheet in sheets.items()
            if any(len(cells) > 1 for _, cells in _rows(sheet.values, settings))
        ]
        if len(filled) > 1:
            raise InputError(
                f"The workbook has tables on the sheets {listed(filled)}. "
                f"Choose one with {option('sheet')}, such as {quoted(filled[0])}."
            )
        name = (filled or list(sheets))[0]
    layout = Layout(format="Excel", sheet=name)
    head = find_head(_rows(sheets[name].values, settings), layout, settings, spec.header, expected)
    body = _body(_rows(sheets[name].values, settings), head, settings)
    table = to_table(head, body, layout, settings)
    if _has_formulas(content) and (cells := list(_uncomputed(content, sheets[name]))):
        table.warnings.append(
            f"The formulas in {listed(cells, 3)} have no stored value, so are read as empty cells. "
            "Open the workbook in a spreadsheet, and save it again."
        )
    return table


def _has_formulas(content: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        sheets = (name for name in archive.namelist() if "worksheets/" in name)
        return any(_FORMULA.search(archive.read(name)) for name in sheets)


def _uncomputed(content: bytes, values: Worksheet) -> Iterator[str]:
    """The cells whose formula no spreadsheet has computed, as when a program wrote the file."""
    formulas = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[values.title]
    formulas.reset_dimensions()
    for typed, computed in zip(formulas.rows, values.rows, strict=True):
        for cell, value in zip(typed, computed, strict=True):
            if cell.data_type == "f" and value.value is None and value.data_type == "n":
                yield cell.coordinate


def _body(rows: Iterable[RawRow], head: TableHead, settings: Settings) -> Body:
    """Rows stay packed until all are counted: two cells far apart stand for all between them."""
    width = widest = len(head.names)
    packed: list[tuple[int, str]] = []
    others: list[RawRow] = []
    for line, cells in dropwhile(lambda row: row[0] < head.next_line, rows):
        if len(cells) > width or (len(cells) == 1 and cells[0].startswith("# ")):
            others.append((line, cells))
        else:
            packed.append((line, "\0".join(cells) + "\0" * (width - len(cells))))  # Not in XML.
        widest = max(widest, len(cells))
        limits.check_bytes((len(packed) + len(others)) * widest * limits.CELL_BYTES, settings)
    unpacked = ((line, text.split("\0")) for line, text in packed)
    return Body(*gather(unpacked, width, settings), others)


def _rows(values: Iterable[Sequence[object]], settings: Settings) -> Iterator[RawRow]:
    """The rows that hold something, counted as they unpack: cells may share one long text."""
    size = 0
    for line, row in enumerate(values, 1):
        limits.check_rows(line - HEAD_ROWS, settings)
        texts = dict(_texts(row))
        size += len(row) + sum(map(len, texts.values()))
        limits.check_bytes(size, settings)
        if texts:
            cells = [""] * (max(texts) + 1)
            limits.check_columns(len(cells), settings)
            for place, text in texts.items():
                cells[place] = text
            yield line, cells


def _texts(row: Sequence[object]) -> Iterator[tuple[int, str]]:
    """Each text by its place. Formatting alone can make a row 16,384 cells long, so skip gaps."""
    for start in range(0, len(row), len(_GAP)):
        if (part := row[start : start + len(_GAP)]) != _GAP:
            for place, value in enumerate(part, start):
                if value is not None and (text := as_text(value)):
                    yield place, _decoded(text) if "_x" in text else text


def _decoded(text: str) -> str:
    """Excel writes a control character as its code, such as `_x000D_` for a carriage return."""
    decoded = unescape(text).replace("\r\n", "\n").replace("\r", "\n")
    return text if "\0" in decoded else decoded
