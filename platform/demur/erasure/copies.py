"""Following rows into the datasets that were made from theirs."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal, get_args

from sqlalchemy import ColumnElement, case, select
from sqlalchemy.orm import Session

from demur.datasets.tables import DatasetRow
from demur.erasure.matching import line_up, match_rows, twins
from demur.erasure.plans import Plan, Rows
from demur.erasure.tables import Kind
from demur.experiment.snapshot import case_column
from demur.method.arrays import Flags
from demur.retraining.tables import EventRow
from demur.runs.tables import RunRow
from demur.wording import quoted

Tie = Literal["snapshot", "copy", "clone", "origin", "version"]
"""What another dataset is to one whose rows are erased. Being clones goes both ways."""

# A whole dataset may be erased because one that somebody made from it has replaced it.
_FOLLOWED: dict[Kind, tuple[Tie, ...]] = {
    "cases": get_args(Tie),
    "rows": get_args(Tie),
    "expiry": ("snapshot", "copy", "clone"),
    "dataset": ("snapshot", "copy"),
}

SNAPSHOTS = select(EventRow.dataset_id).where(EventRow.dataset_id.is_not(None))


def snapshots_of(session: Session, deployment_id: int) -> list[DatasetRow]:
    own = DatasetRow.id.in_(SNAPSHOTS.filter_by(deployment_id=deployment_id))
    return list(session.scalars(select(DatasetRow).where(own).order_by(DatasetRow.id)))


def add_copies(plan: Plan) -> None:
    """Add every copy of the plan's rows, and the copies of those."""
    waiting, spared = list(plan.found.values()), {}
    while waiting:
        source = waiting.pop()
        for stored, tie in _relatives(plan.session, source.stored):
            if tie not in _FOLLOWED[plan.kind]:
                spared[stored.id] = stored
                continue
            copy, shares_file = plan.open(stored), bool(_files(stored) & _files(source.stored))
            rows = _copied_rows(plan, source, copy, tie)
            if plan.add(copy, rows) or (shares_file and stored.id not in plan.found):
                plan.found[stored.id] = copy
                waiting.append(copy)
    for each in plan.found.values() if plan.is_about_people else ():
        plan.doubt(each, twins(each), "the same values")
    plan.notes += [
        f"Dataset {key}, version {stored.version} of {quoted(stored.name)}, may hold the same "
        "rows, and stays. Erase it too if they must go everywhere."
        for key, stored in sorted(spared.items())
        if key not in plan.found and stored.erased_rows != stored.rows
    ]


def relatives_of(session: Session, source: DatasetRow) -> list[int]:
    return [stored.id for stored, _ in _relatives(session, source)]


def families(datasets: Collection[DatasetRow]) -> dict[int, int]:
    """The `family` of each of the datasets that are about to lose their files, by its id."""
    found: dict[int, int] = {}
    for each in sorted(datasets, key=lambda stored: stored.id):
        kin = (found[o.id] for o in datasets if o.id in found and _files(o) & _files(each))
        found[each.id] = each.family or min(kin, default=each.id)
    return found


def _copied_rows(plan: Plan, source: Rows, copy: Rows, tie: Tie) -> Flags:
    if tie == "clone" and line_up(source, copy):
        return source.chosen
    free = copy.table.present & (_original_rows(copy) if tie == "snapshot" else True)
    if tie == "origin":
        source = replace(source, chosen=source.chosen & _original_rows(source))
    is_same_sheet = (
        tie == "clone" and copy.stored.preview["layout"] == source.stored.preview["layout"]
    )
    found = match_rows(
        source, copy, free, made_from_it=is_same_sheet or tie in ("snapshot", "copy")
    )
    plan.doubt(copy, found.doubtful, "the same values")
    return found.same


def _original_rows(snapshot: Rows) -> Flags:
    return snapshot.table.frame[case_column(snapshot.table)].isna().to_numpy()


def _files(stored: DatasetRow) -> set[str]:
    """A clone has one of these as its uploaded file."""
    return set(filter(None, (stored.file_blob, stored.table_blob)))


def _relatives(session: Session, source: DatasetRow) -> Iterator[tuple[DatasetRow, Tie]]:
    """The team's datasets that may hold its rows, each with its closest tie."""
    row, files = DatasetRow, _files(source)
    runs = select(RunRow.id).filter_by(dataset_id=source.id)
    origins = select(RunRow.dataset_id).join(EventRow, EventRow.origin_run_id == RunRow.id)
    same_file = (
        row.file_blob.in_(files)
        | row.table_blob.in_(files)
        | (row.family == (source.family or source.id))
    )
    ties: dict[Tie, ColumnElement[bool]] = {
        "snapshot": row.id.in_(SNAPSHOTS.where(EventRow.origin_run_id.in_(runs))),
        "copy": row.copy_of == source.id,
        "clone": same_file | (row.id == (source.copy_of or 0)),
        "origin": row.id.in_(origins.where(EventRow.dataset_id == source.id)),
        "version": (row.name == source.name) & row.id.not_in(SNAPSHOTS),
    }
    tie = case(*((holds, name) for name, holds in ties.items()))
    others = select(row, tie).filter_by(team_id=source.team_id).where(row.id != source.id)
    yield from session.execute(others.where(tie.is_not(None)).order_by(row.id)).all()
