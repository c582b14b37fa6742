"""Loading what is compared, in a number of queries that does not depend on how much that is."""

import io
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller, OwnedRow
from demur.datasets.tables import DatasetRow
from demur.errors import NotFoundError
from demur.experiment.held_out import held_out_decisions
from demur.experiment.spec import StoredSpec
from demur.files.parquet import from_parquet
from demur.method.intervals import Verdict
from demur.method.valuation import Decisions
from demur.profiles.profiles import ProfileView
from demur.profiles.tables import ProfileRow
from demur.runs.execution import load_inputs
from demur.runs.models import scored_rows
from demur.runs.tables import ModelRow, RunRow, SplitRow
from demur.store.blobs import get_blobs
from demur.store.rows import Status
from demur.store.views import View

LATEST_GATES = 5


class StoredRun(View):
    id: int
    name: str
    status: Status
    profile_ids: list[int]
    spec: StoredSpec
    versions: dict[str, str] | None
    dataset: str
    dataset_version: int
    content_hash: str
    table_blob: str
    split_id: int
    held_out_rows: int
    held_out_hash: str

    @property
    def sample(self) -> tuple[str | None, ...]:
        """A key shared by runs that scored the same rows, with the same weights and clusters."""
        spec = self.spec
        return (
            self.held_out_hash,
            spec.weight_column,
            spec.split,
            spec.group_column,
            spec.time_column,
        )


class StoredGate(View):
    """A model, with the few parts of its report that a comparison needs."""

    id: int
    run_id: int
    profile_id: int
    gate: str
    cases_blob: str
    delivered: float
    delivered_low: float | None
    delivered_high: float | None
    beats_constant: bool
    mismatched: bool
    misses_limits: bool
    net_gain: float
    low: float | None
    high: float | None
    verdict: Verdict
    utility: float
    cases: int
    rejection_rate: float
    classes: list[str]


class ComparedProfile(ProfileView):
    label: str
    """Its name, with as much more as it takes to tell it from the comparison's other profiles."""


def load_rows(
    session: Session, caller: Caller, table: type[OwnedRow], ids: Sequence[int]
) -> list[OwnedRow]:
    rows = session.scalars(select(table).where(table.id.in_(ids), caller.sees(table)))
    return _in_order(list(rows), ids, table.noun)


def load_profiles(
    session: Session, caller: Caller, ids: Sequence[int]
) -> dict[int, ComparedProfile]:
    profiles = list(map(ProfileView.model_validate, load_rows(session, caller, ProfileRow, ids)))
    names = Counter(profile.name for profile in profiles)
    titles = [p.title if names[p.name] == 1 else f"{p.name} v{p.version}" for p in profiles]
    return {
        profile.id: ComparedProfile(
            **dict(profile),
            label=title if titles.count(title) == 1 else f"{title} ({profile.team}, #{profile.id})",
        )
        for profile, title in zip(profiles, titles, strict=True)
    }


def load_runs(session: Session, caller: Caller, ids: Sequence[int]) -> dict[int, StoredRun]:
    own = ("id", "name", "status", "profile_ids", "spec", "versions", "split_id")
    query = (
        select(
            *(getattr(RunRow, name) for name in own),
            DatasetRow.name.label("dataset"),
            DatasetRow.version.label("dataset_version"),
            DatasetRow.content_hash,
            DatasetRow.table_blob,
            SplitRow.held_out_rows,
            SplitRow.held_out_hash,
        )
        .join_from(RunRow, DatasetRow)
        .join(SplitRow, SplitRow.id == RunRow.split_id)
        .where(RunRow.id.in_(ids), caller.sees(RunRow))
    )
    rows = _in_order(session.execute(query).all(), ids, "run")
    return {row.id: StoredRun.model_validate(row) for row in rows}


def load_gates(session: Session, caller: Caller, which: ColumnElement[bool]) -> list[StoredGate]:
    of_report = {
        "utility": ("expected_utility", "with_gate"),
        "cases": ("cases",),
        "rejection_rate": ("rejection_rate",),
        "classes": ("confusion", "classes"),
    }
    own = (name for name in StoredGate.model_fields if name not in of_report)
    query = select(
        *(getattr(ModelRow, name).label(name) for name in own),
        *(
            func.coalesce(ModelRow.amendments[path], ModelRow.report[path]).label(name)
            for name, path in of_report.items()
        ),
    ).where(which, caller.sees(ModelRow))
    return [StoredGate.model_validate(row) for row in session.execute(query.order_by(ModelRow.id))]


def latest_tuned_for(profile_ids: Sequence[int]) -> ColumnElement[bool]:
    """Each profile's latest models, leaving out the archived."""
    age = func.row_number().over(partition_by=ModelRow.profile_id, order_by=ModelRow.id.desc())
    ranked = (
        select(ModelRow.id, age.label("age"))
        .join(RunRow)
        .where(ModelRow.profile_id.in_(profile_ids))
        .where(ModelRow.archived_at.is_(None), RunRow.archived_at.is_(None))
        .subquery()
    )
    return ModelRow.id.in_(select(ranked.c.id).where(ranked.c.age <= LATEST_GATES))


def load_decisions(
    session: Session, gates: Collection[StoredGate], runs: dict[int, StoredRun]
) -> dict[int, Decisions]:
    stored = dict(get_blobs(session, {gate.cases_blob for gate in gates}))
    scored = {gate.id: pd.read_parquet(io.BytesIO(stored[gate.cases_blob])) for gate in gates}
    for gate in (gate for gate in gates if runs[gate.run_id].spec.vote_window):
        inputs = load_inputs(session, session.get_one(RunRow, gate.run_id))
        scored[gate.id] = scored_rows(session, session.get_one(ModelRow, gate.id), inputs)
    decisions = {}
    for digest, content in get_blobs(session, {runs[gate.run_id].table_blob for gate in gates}):
        dataset = from_parquet(content)
        for gate in (gate for gate in gates if runs[gate.run_id].table_blob == digest):
            spec = runs[gate.run_id].spec
            decisions[gate.id] = held_out_decisions(
                scored[gate.id], dataset, spec, gate.classes, gate.gate
            )
    return decisions


def _in_order(rows: Sequence[Any], ids: Sequence[int], what: str) -> list[Any]:
    by_id = {row.id: row for row in rows}
    if missing := [each for each in ids if each not in by_id]:
        raise NotFoundError(f"There is no {what} {missing[0]}.")
    return [by_id[each] for each in ids]
