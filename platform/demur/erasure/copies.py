"""Following rows into the datasets that were made from theirs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from demur.dataset import INPUT_KINDS, Dataset
from demur.datasets.tables import DatasetRow
from demur.erasure.plans import Plan, Rows
from demur.method.arrays import Flags
from demur.retraining.tables import EventRow
from demur.runs.tables import RunRow

_SNAPSHOTS = select(EventRow.dataset_id).where(EventRow.dataset_id.is_not(None))


def snapshots_of(session: Session, deployment_id: int) -> list[DatasetRow]:
    own = DatasetRow.id.in_(_SNAPSHOTS.filter_by(deployment_id=deployment_id))
    return list(session.scalars(select(DatasetRow).where(own).order_by(DatasetRow.id)))


def case_column(snapshot: Dataset) -> str:
    """The column with the id of each case, which is empty for the rows of the first run."""
    return snapshot.columns[-2].name


def add_copies(plan: Plan) -> None:
    """Add every copy of the plan's rows, and the copies of those."""
    waiting = list(plan.found.values())
    while waiting:
        source = waiting.pop()
        for stored, is_snapshot in _relatives(plan, source.stored):
            copy = plan.open(stored)
            same_file = stored.file_blob and stored.file_blob in _files_of(source.stored)
            if stored.rows == source.stored.rows and same_file:
                rows = source.chosen
            else:
                free = copy.table.frame[case_column(copy.table)].isna() if is_snapshot else True
                rows = _equal_rows(source, copy, np.asarray(copy.table.present & free))
            if plan.add(copy, rows):
                waiting.append(copy)
            elif same_file:
                plan.found[stored.id] = copy


def _files_of(stored: DatasetRow) -> list[str]:
    """What a clone of it would have as its uploaded file."""
    return list(filter(None, (stored.file_blob, stored.table_blob)))


def _relatives(plan: Plan, source: DatasetRow) -> Iterator[tuple[DatasetRow, bool]]:
    """The team's datasets that may hold its rows, and whether each is a snapshot.

    A version that someone uploaded under the same name counts only if people are being erased. A
    dataset may be erased as a whole because that version has replaced it.
    """
    row, session = DatasetRow, plan.session
    runs = select(RunRow.id).filter_by(dataset_id=source.id)
    snapshots = set(session.scalars(_SNAPSHOTS.where(EventRow.origin_run_id.in_(runs))))
    copies = [
        row.id.in_(snapshots),
        row.copy_of == source.id,
        row.file_blob.in_(_files_of(source)),
        row.table_blob == source.table_blob,
    ]
    if source.file_name and not source.file_blob:  # Its clones lost their file along with it.
        alike = row.file_name == source.file_name, row.rows == source.rows
        copies.append(alike[0] & alike[1] & row.file_blob.is_(None))
    if plan.is_about_people:
        copies.append((row.name == source.name) & row.id.not_in(_SNAPSHOTS))
    others = select(row).filter_by(team_id=source.team_id).where(row.id != source.id)
    for stored in session.scalars(others.where(or_(*copies)).order_by(row.id)).all():
        yield stored, stored.id in snapshots


def _equal_rows(source: Rows, copy: Rows, free: Flags) -> Flags:
    """For each chosen row, one of the `free` rows that equals it in the columns they share."""
    kinds = (*INPUT_KINDS, "identifier", "label")
    names = [name for name in source.table.names(*kinds) if name in copy.table.names(*kinds)]
    if not set(names).intersection(source.table.names(*INPUT_KINDS)):
        return np.zeros(len(free), dtype=bool)
    ours, theirs = source.table.frame.loc[source.chosen, names], copy.table.frame[names]
    for name in names:
        if ours[name].dtype != theirs[name].dtype:  # One of the two has read numbers as text.
            ours[name], theirs[name] = (
                pd.to_numeric(frame[name], errors="coerce").astype(float)
                for frame in (ours, theirs)
            )
    wanted, keys = (pd.util.hash_pandas_object(each, index=False) for each in (ours, theirs))
    # Rows that are chosen already come first, so that they count towards what is wanted.
    order = np.flatnonzero(free)[np.argsort(~copy.chosen[free], kind="stable")]
    keys = keys.iloc[order]
    is_wanted = keys.groupby(keys.to_numpy()).cumcount() < keys.map(wanted.value_counts())
    found = np.zeros(len(free), dtype=bool)
    found[order] = is_wanted
    return found
