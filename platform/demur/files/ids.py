"""A file that lists ids."""

from pathlib import Path

from demur.errors import InputError
from demur.files.export import unguarded
from demur.files.formats import read_table
from demur.files.spec import ReadingSpec
from demur.settings import Settings
from demur.wording import listed, option


def read_ids(source: Path, spec: ReadingSpec, settings: Settings) -> list[str]:
    """Its column `id`, or else its only column, whose first cell then counts as an id too."""
    try:
        table = read_table(source, spec, settings, ["id"])
    except InputError:
        # One id alone was taken for a header. Any other fault is met again.
        table = read_table(source, _without_header(spec), settings, [])
    if (name := table.match("id")) is None:
        if len(table.columns) > 1:
            raise InputError(
                f"The file has no column `id`. Its columns are {listed(table.columns)}. Name one "
                f"of them `id` or, if each line is one id, set {option('separator')} to tab."
            )
        if spec.header is None and table.layout.header:
            table = read_table(source, _without_header(spec), settings, [])
        name = next(iter(table.columns))
    return [unguarded(cell) for cell in table.columns[name].to_pylist() if cell]


def _without_header(spec: ReadingSpec) -> ReadingSpec:
    return spec.model_copy(update={"header": 0})
