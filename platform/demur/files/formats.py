"""Opening a file of any supported format. Its content decides which, never its name."""

import gzip
import io
import zlib
from collections.abc import Collection
from pathlib import Path

from demur.errors import InputError
from demur.files import limits
from demur.files.spec import ReadingSpec
from demur.files.table import Table
from demur.files.text import check_lines, line_ends, read_text
from demur.files.typed import read_parquet
from demur.settings import Settings

_PARQUET, _ZIP = b"PAR1", b"PK\x03\x04"


def read_table(
    source: Path | bytes, spec: ReadingSpec, settings: Settings, expected: Collection[str]
) -> Table:
    """The cells of a file. `expected` holds names that help to tell a header from data."""
    content = source if isinstance(source, bytes) else _load(source, settings)
    limits.check_bytes(len(content), settings)
    if gzipped := content.startswith(b"\x1f\x8b"):
        content = _unpack(content, settings)
    if content.startswith(_PARQUET) and b"\0" in content:
        table = read_parquet(content, settings)
    elif content.startswith(_ZIP):
        from demur.files.excel import read_excel  # openpyxl is slow to import.

        table = read_excel(content, spec, settings, expected)
    elif content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("The file is an old or locked Excel workbook. Save it as .xlsx or CSV.")
    else:
        table = read_text(content, spec, settings, expected)
    table.layout.gzipped = gzipped
    return table


def _load(path: Path, settings: Settings) -> bytes:
    try:
        limits.check_bytes(path.stat().st_size, settings)
        content = io.BytesIO()
        with path.open("rb") as file:
            while block := file.read(2**22):  # A pipe states no size.
                content.write(block)
                limits.check_bytes(content.tell(), settings)
        return content.getvalue()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _unpack(content: bytes, settings: Settings) -> bytes:
    """Decompress twice: first only to measure, so that a file that is too large costs no memory."""
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            is_text, lines = not stream.peek(4).startswith((_PARQUET, _ZIP)), 0
            while block := stream.read(2**20):
                limits.check_bytes(stream.tell(), settings)
                lines += line_ends(block) if is_text else 0
                check_lines(lines, settings)
            size = stream.tell()
            stream.seek(0)
            return stream.read(size)
    except (OSError, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut short. Pack it again.") from None
