"""Looking for a person's id in the team's other datasets, and in its other deployments' logs."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, func, select

from demur.dataset import INPUT_KINDS, Dataset
from demur.datasets.tables import DatasetRow
from demur.erasure.copies import SNAPSHOTS
from demur.erasure.plans import Plan, Rows
from demur.erasure.row_numbers import as_ranges
from demur.errors import InputError
from demur.files.formats import read_table
from demur.files.spec import ReadingSpec
from demur.method.arrays import Flags
from demur.serving.tables import DeploymentRow, PredictionRow
from demur.settings import Settings
from demur.store.blobs import get_blob
from demur.store.database import among
from demur.store.rows import Json
from demur.values import as_text, loose, plain, tidy
from demur.wording import counted, quoted

People = Mapping[str, Json | None]
"""The inputs that are known of each person, by the `id_key` of their id."""

_NAMES_OF_IDS = ("id", "case", "case_id")


def add_namesakes(
    plan: Plan, people: People, close: Collection[int], settings: Settings
) -> set[str]:
    """Add the people's rows in the team's uploaded datasets, and return the ids that have some.

    An equal id is not enough, since any two files may both count from 1. The inputs must agree too,
    unless the id is more than a number and the dataset is among the `close` ones.
    """
    found = set()
    for rows in _uploaded(plan):
        is_close = rows.stored.id in close
        found |= _add_rows(plan, rows, people, is_close=is_close)
        if rows.stored.file_blob and (keys := _only_in_file(plan, rows, people, settings)):
            if rows.stored is plan.dataset or (is_close and not all(map(str.isdecimal, keys))):
                plan.found[rows.stored.id] = rows
                found |= keys
            elif rows.stored.id not in plan.found:
                _note(plan, rows, "in its uploaded file, in a row with no label, which stays")
    return found


def note_namesakes(plan: Plan, keys: Collection[str], within: Collection[int]) -> None:
    """Name the other rows that have these ids, in some datasets."""
    for rows in _uploaded(plan, DatasetRow.id.in_(within)):
        _add_rows(plan, rows, dict.fromkeys(keys), is_close=False)


def note_other_logs(plan: Plan, ids: Collection[str]) -> None:
    """Another deployment's case is a case of its own, which may be someone else's."""
    row, own = DeploymentRow, plan.deployment.id if plan.deployment else 0
    logged = among(PredictionRow.case_id, {*ids, *map(tidy, ids)})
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


def id_columns(stored: DatasetRow) -> list[str]:
    return [
        column["name"]
        for column in stored.preview["columns"]
        if column["kind"] == "identifier" or column["name"].casefold().strip("_") in _NAMES_OF_IDS
    ]


def with_id(cells: pd.Series, keys: Collection[str]) -> Flags:
    wanted = [value for value in cells.dropna().unique() if id_key(value) in keys]
    return cells.isin(wanted).to_numpy()


def id_key(value: object) -> str:
    return plain(tidy(as_text(value)))


def _uploaded(plan: Plan, *which: ColumnElement[bool]) -> Iterator[Rows]:
    query = select(DatasetRow).filter_by(team_id=plan.team_id).order_by(DatasetRow.id)
    for stored in plan.session.scalars(query.where(DatasetRow.id.not_in(SNAPSHOTS), *which)).all():
        if id_columns(stored) and stored.erased_rows != stored.rows:
            yield plan.open(stored)


def _add_rows(plan: Plan, rows: Rows, people: People, *, is_close: bool) -> set[str]:
    table, found = rows.table, set()
    same, doubted = np.zeros((2, len(table)), dtype=bool)
    for name in id_columns(rows.stored):
        for row in np.flatnonzero(with_id(table.frame[name], people)).tolist():
            key = id_key(table.frame[name].iloc[row])
            if is_close and not key.isdecimal():
                same[row] = True
            elif names := _agreeing(table, row, people[key] or {}):
                same[row] = is_close or _is_alone(table.frame[names], row)
            if same[row]:
                found.add(key)
            doubted[row] = True
    plan.add(rows, same)
    if (doubted := doubted & ~rows.chosen & table.present).any():
        _note(plan, rows, f"in other rows, which stay: {as_ranges(doubted):.200}")
    return found


def _note(plan: Plan, rows: Rows, where: str) -> None:
    plan.notes.append(
        f"Dataset {rows.stored.id}, {quoted(rows.stored.name)}, has such an id {where}. If it is "
        "about the same person, erase the id from that dataset."
    )


def _only_in_file(plan: Plan, rows: Rows, people: People, settings: Settings) -> set[str]:
    """The ids of rows that the stored table leaves out, since they have no label."""
    stored, frame = rows.stored, rows.table.frame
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
    own = cells.iloc[row]
    return int(((cells == own) | (cells.isna() & own.isna())).all(axis=1).sum()) == 1
