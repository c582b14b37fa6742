"""Text files: their decoding, the choice of their format, and JSON Lines."""

import codecs
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from demur.errors import InputError, LimitError
from demur.files import limits
from demur.files.delimited import lines_of, read_delimited
from demur.files.grid import HEAD_ROWS
from demur.files.preview import Layout
from demur.files.records import from_records
from demur.files.spec import ReadingSpec
from demur.files.table import Table
from demur.files.weka import read_arff
from demur.nesting import check_nesting
from demur.settings import Settings
from demur.wording import option

_MARKED = {
    codecs.BOM_UTF32_LE: "utf-32le",
    codecs.BOM_UTF32_BE: "utf-32be",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_UNMARKED = ("utf-8", "cp1252", "latin-1")
"""What spreadsheets save, in the order in which it is tried. The last takes any bytes."""

_LINE_BYTES = 2**20
_CONTROL = re.compile(r"[\0-\x08]")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*("|$)')


def read_text(
    content: bytes, spec: ReadingSpec, settings: Settings, expected: Collection[str]
) -> Table:
    count = _count_lines(content, settings)
    text, encoding = _decode(content, spec.encoding)
    layout = Layout(format="text", encoding=encoding)
    # An ARFF file may start with any number of comments.
    first = next((t for line in lines_of(text) if (t := line.strip()) and t[0] != "%"), "")
    if first.lower().startswith("@relation"):
        table = read_arff(lines_of(text), count, layout, settings)
    elif any(map(_JSON.match, islice(lines_of(text), 10))):
        table = _read_json(lines_of(text), count, layout, settings)
    else:
        table = read_delimited(text, layout, spec, settings, expected)
    if not spec.encoding and not encoding.startswith("utf"):
        table.warnings.append(
            f"The file is not UTF-8, so it was read as {encoding}. "
            f"If letters look wrong, set {option('encoding')}."
        )
    return table


def line_ends(content: bytes) -> int:
    return max(content.count(b"\n"), content.count(b"\r"))


def check_lines(count: int, settings: Settings) -> None:
    """Refuse too many lines. Rows are counted again later, since titles are not rows."""
    limits.check_rows(count - HEAD_ROWS - settings.max_columns, settings)


def _count_lines(content: bytes, settings: Settings) -> int:
    """Refuse too many lines, or too long a one, before any memory is spent on decoding."""
    count = line_ends(content)
    check_lines(count, settings)
    for end in range(_LINE_BYTES, len(content), _LINE_BYTES):
        if all(content.find(mark, end - _LINE_BYTES, end) < 0 for mark in b"\n\r"):
            raise LimitError(
                f"A line is past the limit of {_LINE_BYTES:,} bytes. "
                "Save the table with one row on each line."
            )
    return count


def _decode(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 with plain line feeds, and the encoding that it came in."""
    marked = (name for mark, name in _MARKED.items() if content.startswith(mark))
    for tried in [given] if (given := encoding or next(marked, None)) else _UNMARKED:
        with suppress(UnicodeError):
            text = content.decode(tried)
            plain = text.replace("\ufeff", "").encode()  # Joined files have a mark each.
            break
    else:
        raise InputError(f"The file is not {tried} text. Set {option('encoding')}.")
    if len(_CONTROL.findall(text, 0, 1000)) > 2:
        raise InputError(
            "The file is not text, Excel (.xlsx) or Parquet. "
            f"Save it as one of these, or set {option('encoding')}."
        )
    return plain.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), tried


def _read_json(lines: Iterable[str], count: int, layout: Layout, settings: Settings) -> Table:
    layout.format = "JSON Lines"
    names: set[str] = set()

    def records() -> Iterator[tuple[int, dict[str, object]]]:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if line.lstrip().startswith("["):
                raise InputError(
                    f"Line {number} starts a JSON array. Save it as JSON Lines: one object a line."
                )
            check_nesting(line, f"Line {number}")
            try:
                record = json.loads(line, object_pairs_hook=_without_repeats)
            except ValueError as error:
                fault = getattr(error, "msg", error)  # Without its own line number, always 1.
                raise InputError(f"Line {number} is not one JSON object: {fault}.") from None
            if not isinstance(record, dict):
                raise InputError(f"Line {number} is not one JSON object.")
            if not names.issuperset(record):  # Each name stands for a cell in every row.
                names.update(record)
                limits.check_shape(count - HEAD_ROWS, len(names), settings)
            yield number, record

    return from_records(records(), layout, settings)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"it names {max(record, key=names.count)!r} twice")
    return record
