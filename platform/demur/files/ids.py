"""A file that lists ids."""

from pathlib import Path

from demur.errors import InputError
from demur.files.export import unguarded
from demur.files.formats import read_table
from demur.files.spec import ReadingSpec
from demur.settings import Settings
from demur.wording import listed


def read_ids(source: Path, spec: ReadingSpec, settings: Settings) -> list[str]:
    """Its column `id`, or else its only column, whose first cell then counts as an id too."""
    table = read_table(source, spec, settings, ["id"])
    if (name := table.match("id")) is None:
        if len(table.columns) > 1:
            raise InputError(
                f"The file has no column `id`. Its columns are {listed(table.columns)}. Name one "
                "of them `id`, or put one id on each line."
            )
        if spec.header is None and table.layout.header:
            table = read_table(source, spec.model_copy(update={"header": 0}), settings, [])
        name = next(iter(table.columns))
    return [unguarded(cell) for cell in table.columns[name].to_pylist() if cell]
