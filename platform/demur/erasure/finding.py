"""Finding the cases and rows that someone names, in the log and in the team's datasets."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.dataset import INPUT_KINDS, Dataset
from demur.datasets.tables import DatasetRow
from demur.erasure.copies import add_copies, case_column, snapshots_of
from demur.erasure.plans import Plan, Rows
from demur.erasure.requests import Target
from demur.erasure.row_numbers import as_ranges, from_ranges
from demur.errors import InputError, NotFoundError
from demur.method.arrays import Flags
from demur.runs.tables import ModelRow, RunRow
from demur.serving.deployments import find_deployment
from demur.serving.log import logged_ids
from demur.serving.tables import DeploymentRow, PredictionRow, VersionRow
from demur.store.database import among
from demur.store.rows import Json
from demur.values import as_text, loose, plain, tidy
from demur.wording import counted, listed, quoted

_NAMES_OF_IDS = ("id", "case", "case_id")


def plan_for(session: Session, caller: Caller, target: Target) -> Plan:
    if target.deployment is not None:
        deployment = find_deployment(session, caller, target.deployment)
        plan = plan_for_cases(session, deployment, target.ids or [])
    else:
        plan = _plan_for_rows(
            session, caller.get(session, DatasetRow, target.dataset_id or 0), target
        )
    if not (plan.cases or plan.found):
        what = f"nothing with the id {listed(plan.unknown)}" if plan.unknown else "nothing left"
        raise NotFoundError(
            " ".join([f"There is {what} to erase. It may have been erased already.", *plan.notes])
        )
    return plan


def plan_for_cases(session: Session, deployment: DeploymentRow, ids: Sequence[str]) -> Plan:
    plan = Plan(session, "cases", deployment=deployment)
    # An id that was pasted may have lost, or gained, a space at either end.
    logged = logged_ids(session, deployment.id, {*ids, *map(tidy, ids)})
    query = select(PredictionRow.id, PredictionRow.case_id, PredictionRow.inputs)
    own = query.filter_by(deployment_id=deployment.id).order_by(PredictionRow.id)
    cases = session.execute(own.where(among(PredictionRow.case_id, logged.values()))).all()
    plan.cases = [case.id for case in cases]
    inputs = dict.fromkeys(map(_key, ids)) | {_key(case.case_id): case.inputs for case in cases}
    seen = {_key(case.case_id) for case in cases}

    snapshots = snapshots_of(session, deployment.id)
    for stored in snapshots:
        rows = plan.open(stored)
        plan.add(rows, _with_id(rows.table.frame[case_column(rows.table)], inputs))
    for stored, is_own in _other_datasets(plan, deployment, {each.id for each in snapshots}):
        seen |= _add_namesakes(plan, plan.open(stored), inputs, is_own=is_own)
    plan.unknown = [each for each in dict.fromkeys(ids) if _key(each) not in seen]
    add_copies(plan)
    return plan


def _plan_for_rows(session: Session, stored: DatasetRow, target: Target) -> Plan:
    plan = Plan(session, "rows" if target.ids or target.rows else "dataset", dataset=stored)
    rows, chosen = plan.open(stored), np.ones(stored.rows, dtype=bool)
    if target.rows:
        chosen = from_ranges(target.rows, stored.rows)
    elif target.ids:
        if len(names := _id_columns(stored)) != 1:
            raise InputError(
                f"Dataset {stored.id} has {counted(len(names), 'column')} of ids, so name its "
                "rows by their numbers."
            )
        cells = rows.table.frame[names[0]]
        chosen = _with_id(cells, set(map(_key, target.ids)))
        seen = set(map(_key, cells[chosen]))
        plan.unknown = [each for each in dict.fromkeys(target.ids) if _key(each) not in seen]
    plan.add(rows, chosen)
    add_copies(plan)
    return plan


def _other_datasets(
    plan: Plan, deployment: DeploymentRow, snapshots: Collection[int]
) -> list[tuple[DatasetRow, bool]]:
    """The team's datasets with ids, and whether the deployment's models were fitted to each."""
    served = select(RunRow.dataset_id).select_from(VersionRow).join(ModelRow).join(RunRow)
    own = set(plan.session.scalars(served.where(VersionRow.deployment_id == deployment.id)))
    every = select(DatasetRow).filter_by(team_id=deployment.team_id).order_by(DatasetRow.id)
    return [
        (stored, stored.id in own)
        for stored in plan.session.scalars(every.where(DatasetRow.id.not_in(snapshots)))
        if _id_columns(stored) and stored.erased_rows != stored.rows
    ]


def _add_namesakes(
    plan: Plan, rows: Rows, inputs: Mapping[str, Json | None], *, is_own: bool
) -> set[str]:
    """Add the rows that are one of the cases, and return their ids.

    An equal id is not enough, since any two files may both count from 1. The inputs must agree too,
    unless the id is more than a number and the deployment was trained on this very table.
    """
    table, found = rows.table, set()
    same, doubted = np.zeros((2, len(table)), dtype=bool)
    for name in _id_columns(rows.stored):
        for row in np.flatnonzero(_with_id(table.frame[name], inputs)).tolist():
            key = _key(table.frame[name].iloc[row])
            if (is_own and not key.isdecimal()) or _agree(table, row, inputs[key] or {}):
                same[row] = True
                found.add(key)
            else:
                doubted[row] = True
    plan.add(rows, same)
    if (doubted := doubted & ~same & table.present).any():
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


def _id_columns(stored: DatasetRow) -> list[str]:
    return [
        column["name"]
        for column in stored.preview["columns"]
        if column["kind"] == "identifier" or column["name"].casefold().strip("_") in _NAMES_OF_IDS
    ]


def _with_id(cells: pd.Series, keys: Collection[str]) -> Flags:
    wanted = [value for value in cells.dropna().unique() if _key(value) in keys]
    return cells.isin(wanted).to_numpy()


def _key(value: object) -> str:
    return plain(tidy(as_text(value)))
