"""Looking for a person's id in the team's other datasets, and in its other deployments' logs."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, func, select

from demur.dataset import INPUT_KINDS, Dataset
from demur.datasets.tables import DatasetRow
from demur.erasure.copies import SNAPSHOTS
from demur.erasure.ids import as_logged, id_columns, id_key, own_id_column
from demur.erasure.plans import Plan, Rows
from demur.errors import InputError
from demur.files.formats import read_table
from demur.files.spec import ReadingSpec
from demur.serving.tables import DeploymentRow, PredictionRow
from demur.settings import Settings
from demur.store.blobs import get_blob
from demur.store.database import among
from demur.store.rows import Json
from demur.values import as_text, loose, tidy
from demur.wording import counted, quoted

People = Mapping[str, Json | None]
"""The inputs that are known of each person, by the `id_key` of their id."""


def add_namesakes(
    plan: Plan, ids: Sequence[str], known: People, close: Collection[int], settings: Settings
) -> None:
    """Add the rows with these ids in the team's uploaded datasets, and note the ids that have none.

    An equal id is not enough, since any two files may both count from 1. The inputs must agree too,
    unless the id is more than a number and the dataset is among the `close` ones.
    """
    people, found = {**dict.fromkeys(map(id_key, ids)), **known}, set(known)
    for rows in _uploaded(plan):
        is_close = rows.stored.id in close
        found |= _add_rows(plan, rows, people, is_close=is_close)
        if rows.stored.file_blob and (keys := _only_in_file(plan, rows, people, settings)):
            if rows.stored is plan.dataset or (is_close and not all(map(str.isdecimal, keys))):
                plan.found[rows.stored.id] = rows
                found |= keys
            elif rows.stored.id not in plan.found:
                plan.notes.append(
                    f"Dataset {rows.stored.id}, {quoted(rows.stored.name)}, has such an id in its "
                    "uploaded file, in a row with no label, which stays. If it is about the same "
                    "person, erase the id from that dataset."
                )
    plan.unknown = [each for each in dict.fromkeys(ids) if id_key(each) not in found]


def note_namesakes(plan: Plan, keys: Collection[str], within: Collection[int]) -> None:
    """Name the other rows that have these ids, in some datasets."""
    for rows in _uploaded(plan, DatasetRow.id.in_(within)):
        _add_rows(plan, rows, dict.fromkeys(keys), is_close=False)


def note_other_logs(plan: Plan, ids: Collection[str]) -> None:
    """Another deployment's case is a case of its own, which may be someone else's."""
    row, own = DeploymentRow, plan.deployment.id if plan.deployment else 0
    logged = among(PredictionRow.case_id, as_logged(ids))
    cases = select(func.count()).where(PredictionRow.deployment_id == row.id, logged)
    query = select(row.id, row.name, row.archived_at, cases.scalar_subquery())
    others = query.where(row.team_id == plan.team_id, row.id != own).order_by(row.id)
    plan.notes += [
        f"The {'archived ' if archived else ''}deployment {key}, {quoted(name)}, keeps "
        f"{counted(count, 'case')} with such an id, and may retrain on that. If it is about the "
        f"same person, erase the id from deployment {key} too."
        for key, name, archived, count in plan.session.execute(others)
        if count
    ]


def _uploaded(plan: Plan, *which: ColumnElement[bool]) -> Iterator[Rows]:
    query = select(DatasetRow).filter_by(team_id=plan.team_id).order_by(DatasetRow.id)
    for stored in plan.session.scalars(query.where(DatasetRow.id.not_in(SNAPSHOTS), *which)).all():
        if _searched_columns(stored) and stored.erased_rows != stored.rows:
            yield plan.open(stored)


def _searched_columns(stored: DatasetRow) -> list[str]:
    """People also keep an id out of a model by ignoring its column."""
    ignored = (each["name"] for each in stored.preview["columns"] if each["kind"] == "ignored")
    return list(dict.fromkeys([*id_columns(stored), *ignored]))


def _namesakes(rows: Rows, keys: Collection[str]) -> Iterator[tuple[int, str, str]]:
    """Each row, column and key where a cell has such an id, in any letter case or padding."""
    spelt: defaultdict[str, list[str]] = defaultdict(list)
    for key in keys:
        spelt[loose(key)].append(key)
    for name in _searched_columns(rows.stored):
        cells = rows.table.frame[name]
        wanted = [value for value in cells.dropna().unique() if loose(as_text(value)) in spelt]
        for row in np.flatnonzero(cells.isin(wanted)).tolist():
            yield from ((row, name, key) for key in spelt[loose(as_text(cells.iloc[row]))])


def _add_rows(plan: Plan, rows: Rows, people: People, *, is_close: bool) -> set[str]:
    table, found = rows.table, set()
    own, of_ids = own_id_column(rows.stored), id_columns(rows.stored)
    named = (plan.dataset and own_id_column(plan.dataset)) or ""
    same, doubted = np.zeros((2, len(table)), dtype=bool)
    for row, name, key in _namesakes(rows, people):
        is_own = is_close and name == own and id_key(table.frame[name].iloc[row]) == key
        names = _agreeing(table, row, people[key] or {})
        is_enough = not key.isdecimal() and named.casefold() in ("", name.casefold())
        if (is_own and (names or is_enough)) or _is_alone(table.frame[names], row):
            same[row] = True
            found.add(key)
        # An ignored column may hold any numbers.
        doubted[row] |= name in of_ids or not key.isdecimal()
    plan.add(rows, same)
    plan.doubt(rows, doubted, "such an id")
    return found


def _only_in_file(plan: Plan, rows: Rows, people: People, settings: Settings) -> set[str]:
    """The ids of rows that the stored table leaves out, since they have no label."""
    stored, frame = rows.stored, rows.table.frame
    if not id_columns(stored):
        return set()
    names = [column.name for column in rows.table.columns]
    content = get_blob(plan.session, stored.file_blob or "")
    try:
        file = read_table(content, ReadingSpec(**stored.reading or {}), settings, names)
    except InputError as error:  # A limit may have been lowered, and must not stop an erasure.
        plan.notes.append(f"The uploaded file of dataset {stored.id} was not searched. {error}")
        return set()
    found: set[str] = set()
    for name in id_columns(stored) if len(file.lines) > stored.rows else ():
        if column := file.match(name):
            written = {id_key(cell) for cell in file.columns[column].to_pylist() if cell}
            found |= written.intersection(people).difference(map(id_key, frame[name]))
    return found


def _agreeing(table: Dataset, row: int, inputs: Json) -> list[str]:
    """The inputs that a row shares with a person, if they are most of its own and all agree."""
    known = {tidy(name).casefold(): value for name, value in inputs.items()}
    names = [name for name in table.names(*INPUT_KINDS) if name.casefold() in known]

    def is_same(name: str) -> bool:
        one, other = as_text(table.frame[name].iloc[row]), as_text(known[name.casefold()])
        try:
            return math.isclose(float(one), float(other), rel_tol=1e-6)
        except ValueError:
            return loose(one) == loose(other)

    are_most = 2 * len(names) > len(table.names(*INPUT_KINDS))
    return names if are_most and all(map(is_same, names)) else []


def _is_alone(cells: pd.DataFrame, row: int) -> bool:
    """Values that many rows have may agree by chance."""
    if cells.empty:
        return False
    own = cells.iloc[row]
    return int(((cells == own) | (cells.isna() & own.isna())).all(axis=1).sum()) == 1
