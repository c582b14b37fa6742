"""Refusals of input that is too large. Each names its limit and the setting that moves it."""

from demur.errors import LimitError
from demur.settings import Settings

CELL_BYTES = 8
"""What a cell of a packed format counts for at least: its size as a number in memory."""


def check_bytes(count: int, settings: Settings) -> None:
    _check(count, settings.max_file_bytes, "bytes, as stored or once unpacked", "FILE_BYTES")


def check_rows(count: int, settings: Settings) -> None:
    _check(count, settings.max_rows, "rows", "ROWS")


def check_columns(count: int, settings: Settings) -> None:
    _check(count, settings.max_columns, "columns", "COLUMNS")


def check_shape(rows: int, columns: int, settings: Settings) -> None:
    check_rows(rows, settings)
    check_columns(columns, settings)
    check_bytes(rows * columns * CELL_BYTES, settings)


def _check(count: int, limit: int, unit: str, setting: str) -> None:
    if count > limit:
        raise LimitError(
            f"The table is past the limit of {limit:,} {unit}. "
            f"Use a part of it, or raise DEMUR_MAX_{setting}."
        )
