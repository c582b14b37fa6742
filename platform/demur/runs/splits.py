from collections.abc import Iterator

import numpy as np
from sqlalchemy import func, select

from demur.accounts.caller import Caller
from demur.catalogue.lists import list_rows
from demur.catalogue.requests import Listing
from demur.method.splits import Role, Split
from demur.runs.tables import ExperimentRow, SplitRow
from demur.store.blobs import get_blob
from demur.store.views import CataloguedView, Page

_ROLES = {role: role.name.lower().replace("_", "-") for role in Role}


class SplitSummary(CataloguedView):
    dataset_id: int
    dataset: str
    training_rows: int
    held_out_rows: int
    held_out_hash: str
    assignment_blob: str


class SplitView(SplitSummary):
    experiment_id: int
    """The experiment that first asked for it."""
    roles: dict[str, int]
    folds: list[int]


def list_splits(caller: Caller, listing: Listing) -> Page[SplitSummary]:
    return list_rows(caller, SplitRow, SplitSummary, listing)


def get_split(caller: Caller, split_id: int) -> SplitView:
    with caller.reading() as session:
        row = caller.get(session, SplitRow, split_id)
        split = Split.from_bytes(get_blob(session, row.assignment_blob))
        first = select(func.min(ExperimentRow.id)).where(ExperimentRow.split_id == split_id)
        return SplitView(
            **dict(SplitSummary.model_validate(row)),
            experiment_id=session.scalars(first).one(),
            roles={name: rows for role, name in _ROLES.items() if (rows := len(split.rows(role)))},
            folds=np.bincount(split.folds[split.folds >= 0]).tolist(),
        )


def assignment(caller: Caller, split_id: int) -> Iterator[tuple[int, str, int | None]]:
    """Each row's number, role and fold. Rows and folds are counted from 1."""
    with caller.reading() as session:
        digest = caller.get(session, SplitRow, split_id).assignment_blob
        split = Split.from_bytes(get_blob(session, digest))
    pairs = enumerate(zip(split.roles.tolist(), split.folds.tolist(), strict=True), 1)
    return ((row, _ROLES[role], fold + 1 or None) for row, (role, fold) in pairs)
