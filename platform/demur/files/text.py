"""Text files: delimited tables, ARFF and JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import arff
import charset_normalizer

from demur.dataset import ColumnKind
from demur.errors import InputError, LimitError
from demur.files import limits
from demur.files.cells import is_value
from demur.files.grid import HEAD_ROWS, read_grid
from demur.files.header import usual_width
from demur.files.preview import Layout
from demur.files.records import from_records
from demur.files.table import Row, Table, cell_text, from_rows, tidy
from demur.files.wording import option
from demur.settings import Settings
from demur.specs.reading import SEPARATORS, ReadingSpec

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_LONGEST_LINE = 2**20
_JSON = re.compile(r'\s*(\[\s*)?\{\s*("|$)')
_ARFF_INTEGER = re.compile(r"^(\s*@attribute\s.*\s)integer\s*$", re.IGNORECASE)


def read_text(
    content: bytes, spec: ReadingSpec, settings: Settings, expected: Collection[str]
) -> Table:
    encoding = spec.encoding or _encoding(content)
    layout = Layout(format="text", encoding=encoding)
    count = max(content.count(b"\n"), content.count(b"\r"))
    limits.check_rows(count - max(HEAD_ROWS, settings.max_columns), settings)
    try:
        lines = _lines(content, encoding)
        head = list(islice(lines, HEAD_ROWS + (spec.header or 0)))
        first = next((t for line in head if (t := line.strip()) and t[0] != "%"), "%")
        lines = chain(head, lines)
        if first.lower().startswith("@relation") or (first == "%" and b"@" in content[:100_000]):
            table = _read_arff(lines, count, layout, settings)
        elif any(map(_JSON.match, head[:10])):
            table = _read_json(lines, first, layout, settings)
        else:
            layout.separator = spec.separator or _separator(head[max(0, (spec.header or 0) - 1) :])
            rows = _split(lines, layout.separator, skip=(spec.header or 1) - 1)
            table = read_grid(rows, layout, settings, header=spec.header, expected=expected)
    except UnicodeError:
        raise InputError(f"The file is not {encoding} text. Set {option('encoding')}.") from None
    if encoding == "cp1252" and not spec.encoding:
        table.warnings.append(
            "The file is not UTF-8, so it was read as Western European text (cp1252). "
            f"If letters look wrong, set {option('encoding')}."
        )
    return table


def _encoding(content: bytes) -> str:
    # The library's own ranking goes by how wordlike the text is, and can put cp1252 above UTF-8.
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1000)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > 0.2):
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or cp1252, nor Excel (.xlsx) or Parquet. "
            f"Save it as one of these, or set {option('encoding')}."
        )
    return match.encoding.replace("_", "-")


def _lines(content: bytes, encoding: str) -> Iterator[str]:
    stream = io.TextIOWrapper(io.BytesIO(content), encoding)
    line = stream.readline(_LONGEST_LINE).removeprefix("\ufeff")
    while line:
        if len(line) >= _LONGEST_LINE - 1:
            raise LimitError(
                f"A line is past the limit of {_LONGEST_LINE:,} characters. "
                "Save the table with one row on each line."
            )
        yield line
        line = stream.readline(_LONGEST_LINE)


def _split(lines: Iterable[str], separator: str, skip: int = 0) -> Iterator[Row]:
    lines = islice(lines, skip, None)
    if separator == "space":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    delimiter = SEPARATORS.get(separator, separator)
    # The empty last line is swallowed only by a quotation that is never closed.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
    line, row = skip + 1, None
    try:
        for cells in reader:
            if row:
                yield row
            row, line = (line, cells), skip + reader.line_num + 1
    except csv.Error:
        row = line, [""]
    if row and row[1]:
        raise InputError(
            f"Line {row[0]} has a quotation mark that is never closed, or a cell of more than "
            f"{csv.field_size_limit():,} characters. Mend the line."
        )


def _separator(head: list[str]) -> str:
    """The separator that gives most rows one length, and most cells a number or a date."""

    def merit(separator: str) -> float:
        rows = []
        try:
            for _, cells in islice(_split(head, separator), 50):
                rows += [cells] if cells else []
        except InputError:
            pass  # The head may end within a quotation.
        if not rows or (width := usual_width(rows)) == 1:
            return 0.3 if separator == "comma" else 0
        values = sum(is_value(cell.strip()) for cell in rows[-1][:100]) / len(rows[-1][:100])
        even = sum(len(row) == width for row in rows) / len(rows)
        if separator == "space":  # Spaces also part words, so they need more evidence.
            return even + values - (0.25 if even > 0.9 or values else 1)
        return even + values

    return max(SEPARATORS, key=merit)


def _read_arff(lines: Iterable[str], count: int, layout: Layout, settings: Settings) -> Table:
    layout.format = "ARFF"
    load: Callable[..., dict[str, list[list[object]]]] = arff.load
    # The library would silently drop a fraction found in a column declared as integer.
    at = 0
    lines = (_ARFF_INTEGER.sub(r"\1numeric", line) for n, line in enumerate(lines, 1) if (at := n))
    try:
        parsed = load(lines, return_type=arff.DENSE_GEN)
        types = {str(name): kind for name, kind in parsed["attributes"]}
        # A sparse row of a few bytes stands for a cell in every column.
        limits.check_shape(count - len(types) - HEAD_ROWS, len(types), settings)
        rows = ((n, [cell_text(v) for v in row]) for n, row in enumerate(parsed["data"], 1))
        table = from_rows(list(types), rows, layout, settings, trim=True)
    except InputError:
        raise
    except (arff.ArffException, ValueError, OverflowError) as error:
        # Its own messages lack the line's number, and fail on a value with a percent sign.
        fault = str(getattr(error, "message", error)).replace("%d", str(at))
        raise InputError(f"The ARFF file cannot be read: {fault}") from None
    declared: dict[str, ColumnKind] = {
        tidy(name): "categorical" for name, kind in types.items() if isinstance(kind, list)
    }
    return replace(table, declared=declared)


def _read_json(lines: Iterable[str], first: str, layout: Layout, settings: Settings) -> Table:
    layout.format = "JSON Lines"
    if first.startswith("["):
        raise InputError("The file is a JSON array. Save it as JSON Lines: one object a line.")

    def records() -> Iterator[tuple[int, dict[str, object]]]:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line, object_pairs_hook=_without_repeats)
            except (ValueError, RecursionError) as error:
                raise InputError(f"Line {number} is not one JSON object: {error}.") from None
            if not isinstance(record, dict):
                raise InputError(f"Line {number} is not one JSON object.")
            yield number, record

    return from_records(records(), layout, settings)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"it names {max(record, key=names.count)!r} twice")
    return record
