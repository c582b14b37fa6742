"""Finding the cases and rows that someone names, in the log and in the team's datasets."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.datasets.tables import DatasetRow
from demur.erasure.copies import SNAPSHOTS, add_copies, relatives_of, snapshots_of
from demur.erasure.ids import as_logged, id_columns, id_key, own_id_column, with_id
from demur.erasure.namesakes import add_namesakes, note_namesakes, note_other_logs
from demur.erasure.plans import Plan, Rows
from demur.erasure.requests import Target
from demur.erasure.row_numbers import from_ranges
from demur.erasure.tables import ErasureRow
from demur.errors import InputError, NotFoundError
from demur.experiment.snapshot import case_column
from demur.retraining.tables import EventRow
from demur.runs.tables import ModelRow, RunRow
from demur.serving.deployments import find_deployment
from demur.serving.tables import DeploymentRow, ErasedPartRow, LabelRow, PredictionRow, VersionRow
from demur.settings import Settings
from demur.store.database import among
from demur.wording import counted, listed


def plan_for(session: Session, caller: Caller, target: Target) -> Plan:
    if target.deployment is not None:
        deployment = find_deployment(session, caller, target.deployment)
        plan = plan_for_cases(session, deployment, target.ids or [], caller.db.settings)
    else:
        stored = caller.get(session, DatasetRow, target.dataset_id or 0)
        plan = _plan_for_rows(session, stored, target, caller.db.settings)
    if not (plan.cases or plan.found):
        what = f"nothing with the id {listed(plan.unknown)}" if plan.unknown else "nothing left"
        said = f"There is {what} to erase. It may have been erased already."
        raise NotFoundError(" ".join([said, *plan.all_notes()]))
    return plan


def plan_for_cases(
    session: Session, deployment: DeploymentRow, ids: Sequence[str], settings: Settings
) -> Plan:
    plan = Plan(session, "cases", deployment=deployment)
    query = select(PredictionRow.id, PredictionRow.case_id, PredictionRow.inputs)
    own = query.filter_by(deployment_id=deployment.id).order_by(PredictionRow.id)
    cases = session.execute(own.where(among(PredictionRow.case_id, as_logged(ids)))).all()
    plan.cases = [case.id for case in cases]
    known = {id_key(case.case_id): case.inputs for case in cases}
    keys = {*known, *map(id_key, ids)}

    for stored in (snapshots := snapshots_of(session, deployment.id)):
        rows = plan.open(stored)
        plan.add(rows, with_id(rows.table.frame[case_column(rows.table)], keys))
    _add_former_holders(plan, [case.id for case in cases if case.inputs is None], snapshots)
    served = select(RunRow.dataset_id).select_from(VersionRow).join(ModelRow).join(RunRow)
    fitted_to = session.scalars(served.where(VersionRow.deployment_id == deployment.id)).all()
    add_namesakes(plan, ids, known, fitted_to, settings)
    add_copies(plan)
    note_other_logs(plan, ids)
    return plan


def _add_former_holders(plan: Plan, expired: list[int], snapshots: list[DatasetRow]) -> None:
    """An expired case's rows are empty, so take every snapshot between its label and its expiry."""
    labelled = select(func.min(LabelRow.created_at)).where(among(LabelRow.prediction_id, expired))
    if not expired or not (since := plan.session.scalar(labelled)):
        return
    expiries = select(ErasedPartRow.erasure_id).where(among(ErasedPartRow.prediction_id, expired))
    last = select(func.max(ErasureRow.created_at)).where(ErasureRow.id.in_(expiries))
    until = plan.session.scalars(last).one()
    plan.former_holders = [
        each.id for each in snapshots if each.erased_rows and since < each.created_at < until
    ]
    if plan.former_holders:
        plan.notes.append(
            "Some inputs had expired, so every model that may have learned from them is listed."
        )


def _plan_for_rows(
    session: Session, stored: DatasetRow, target: Target, settings: Settings
) -> Plan:
    plan = Plan(session, "rows" if target.ids or target.rows else "dataset", dataset=stored)
    rows = plan.open(stored)
    if target.ids:
        _add_by_id(plan, rows, target.ids, settings)
    elif target.rows:
        plan.add(rows, from_ranges(target.rows, stored.rows))
    else:
        plan.add(rows, np.ones(stored.rows, dtype=bool))
    add_copies(plan)
    ids = list(target.ids or ())
    if target.rows:
        own = rows.table.frame.loc[rows.chosen, id_columns(stored)].to_numpy().ravel()
        ids = list(set(map(id_key, own)) - {""})
        note_namesakes(plan, ids, [stored.id, *relatives_of(session, stored)])
    if session.scalar(select(exists(SNAPSHOTS.where(EventRow.dataset_id == stored.id)))):
        ids += rows.table.frame[case_column(rows.table)][rows.chosen].dropna().tolist()
    note_other_logs(plan, ids)
    return plan


def _add_by_id(plan: Plan, rows: Rows, ids: Sequence[str], settings: Settings) -> None:
    stored, frame = rows.stored, rows.table.frame
    if (column := own_id_column(stored)) is None:
        raise InputError(
            f"Dataset {stored.id} has {counted(len(id_columns(stored)), 'column')} of ids, so name "
            "its rows by their numbers."
        )
    plan.add(rows, chosen := with_id(frame[column], set(map(id_key, ids))))
    known = {
        id_key(cells[column]): {str(name): cell for name, cell in cells.items()}
        for cells in frame[chosen].to_dict("records")
    }
    add_namesakes(plan, ids, known, _versions(plan, stored), settings)


def _versions(plan: Plan, stored: DatasetRow) -> Sequence[int]:
    own = select(DatasetRow.id).filter_by(team_id=stored.team_id, name=stored.name)
    return plan.session.scalars(own).all()
