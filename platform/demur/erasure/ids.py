"""The columns that hold a dataset's ids, and the spellings that are one id."""

import re
from collections.abc import Collection, Iterable

import pandas as pd

from demur.datasets.tables import DatasetRow
from demur.method.arrays import Flags
from demur.values import as_text, plain, spellings_of, tidy

_NAMES_OF_IDS = ("id", "case", "case_id")
_WHOLE_WITH_ZEROS = re.compile(r"(-?[0-9]+)\.0+")


def id_key(value: object) -> str:
    text = plain(tidy(as_text(value)))
    return whole[1] if (whole := _WHOLE_WITH_ZEROS.fullmatch(text)) else text


def as_logged(ids: Iterable[str]) -> set[str]:
    """Each way in which a caller may have sent these ids, also with a space at either end."""
    return {
        f"{before}{text}{after}"
        for each in ids
        for text in {each, *spellings_of(tidy(each)), *spellings_of(id_key(each))}
        for before in ("", " ")
        for after in ("", " ")
    }


def with_id(cells: pd.Series, keys: Collection[str]) -> Flags:
    wanted = [value for value in cells.dropna().unique() if id_key(value) in keys]
    return cells.isin(wanted).to_numpy()


def id_columns(stored: DatasetRow) -> list[str]:
    columns = stored.preview["columns"]
    return [c["name"] for c in columns if c["kind"] == "identifier" or _is_named_id(c["name"])]


def own_id_column(stored: DatasetRow) -> str | None:
    """The column that names each row's own person, where others may name a referrer or an agent."""
    names = id_columns(stored)
    names = list(filter(_is_named_id, names)) or names
    return names[0] if len(names) == 1 else None


def _is_named_id(name: str) -> bool:
    return name.casefold().strip("_") in _NAMES_OF_IDS
