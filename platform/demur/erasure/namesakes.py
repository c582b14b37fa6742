"""Looking for a person's id in the team's other datasets, and in its other deployments' logs."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from sqlalchemy import func, select

from demur.dataset import INPUT_KINDS, Dataset
from demur.datasets.tables import DatasetRow
from demur.erasure.copies import SNAPSHOTS
from demur.erasure.plans import Plan, Rows
from demur.erasure.row_numbers import as_ranges
from demur.method.arrays import Flags
from demur.serving.tables import DeploymentRow, PredictionRow
from demur.store.database import among
from demur.store.rows import Json
from demur.values import as_text, loose, plain, tidy
from demur.wording import counted, quoted

People = Mapping[str, Json | None]
"""The inputs that are known of each person, by the `id_key` of their id."""

_NAMES_OF_IDS = ("id", "case", "case_id")


def add_namesakes(plan: Plan, people: People, close: Collection[int]) -> set[str]:
    """Add the people's rows in the team's uploaded datasets, and return the ids that have some.

    An equal id is not enough, since any two files may both count from 1. The inputs must agree too,
    unless the id is more than a number and the dataset is among the `close` ones.
    """
    uploaded = select(DatasetRow).filter_by(team_id=plan.team_id)
    uploaded = uploaded.where(DatasetRow.id.not_in(SNAPSHOTS)).order_by(DatasetRow.id)
    found = set()
    for stored in plan.session.scalars(uploaded).all():
        if id_columns(stored) and stored.erased_rows != stored.rows:
            found |= _add_rows(plan, plan.open(stored), people, is_close=stored.id in close)
    return found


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


def _add_rows(plan: Plan, rows: Rows, people: People, *, is_close: bool) -> set[str]:
    table, found = rows.table, set()
    same, doubted = np.zeros((2, len(table)), dtype=bool)
    for name in id_columns(rows.stored):
        for row in np.flatnonzero(with_id(table.frame[name], people)).tolist():
            key = id_key(table.frame[name].iloc[row])
            if (is_close and not key.isdecimal()) or _agree(table, row, people[key] or {}):
                same[row] = True
                found.add(key)
            else:
                doubted[row] = True
    plan.add(rows, same)
    if (doubted := doubted & ~rows.chosen & table.present).any():
        plan.notes.append(
            f"Dataset {rows.stored.id}, {quoted(rows.stored.name)}, has such an id beside other "
            f"values, so these rows of it stay: {as_ranges(doubted):.200}. If they are about the "
            "same person, erase them from that dataset."
        )
    return found


def _agree(table: Dataset, row: int, inputs: Json) -> bool:
    logged = {tidy(name).casefold(): value for name, value in inputs.items()}
    names = [name for name in table.names(*INPUT_KINDS) if name.casefold() in logged]

    def is_same(one: str, other: str) -> bool:
        try:
            return math.isclose(float(one), float(other), rel_tol=1e-6)
        except ValueError:
            return loose(one) == loose(other)

    return bool(names) and all(
        is_same(as_text(table.frame[name].iloc[row]), as_text(logged[name.casefold()]))
        for name in names
    )
