"""Loading what is compared, in a number of queries that does not depend on how much that is."""

import io
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from demur.errors import NotFoundError
from demur.experiment.outcomes import Outcomes
from demur.experiment.report import Estimate, Verdict
from demur.experiment.revaluing import ScoredGate, Valuation
from demur.files.parquet import from_parquet
from demur.method.utilities import DEFAULT_UTILITIES
from demur.services.caller import Caller, OwnedRow, noun
from demur.services.profiles import ProfileView
from demur.services.views import View
from demur.specs.experiment import ExperimentSpec
from demur.store.blobs import get_blobs
from demur.store.tables.base import Status
from demur.store.tables.datasets import DatasetRow, SplitRow
from demur.store.tables.profiles import ProfileRow
from demur.store.tables.runs import ModelRow, RunRow

LATEST_GATES = 5


class StoredRun(View):
    id: int
    name: str
    status: Status
    profile_ids: list[int]
    spec: ExperimentSpec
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
        """Equal for runs that scored the same rows, weighted and clustered in the same way."""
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
    net_gain: float
    low: float | None
    high: float | None
    verdict: Verdict
    utility: float
    cases: int
    rejection_rate: float
    classes: list[str]

    @property
    def reported(self) -> Valuation:
        gain = Estimate(value=self.net_gain, low=self.low, high=self.high)
        return Valuation(net_gain=gain, verdict=self.verdict, utility=self.utility)


def load_rows(
    session: Session, caller: Caller, table: type[OwnedRow], ids: Sequence[int]
) -> list[OwnedRow]:
    rows = session.scalars(select(table).where(table.id.in_(ids), caller.sees(table)))
    return _in_order(list(rows), ids, noun(table))


def load_profiles(session: Session, caller: Caller, ids: Sequence[int]) -> dict[int, ProfileView]:
    rows = load_rows(session, caller, ProfileRow, ids)
    return {row.id: ProfileView.model_validate(row) for row in rows}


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
    own = ("id", "run_id", "profile_id", "gate", "cases_blob", "net_gain", "low", "high", "verdict")
    query = select(
        *(getattr(ModelRow, name) for name in own),
        ModelRow.report["expected_utility", "with_gate"].label("utility"),
        ModelRow.report["cases"].label("cases"),
        ModelRow.report["rejection_rate"].label("rejection_rate"),
        ModelRow.report["confusion", "classes"].label("classes"),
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


def load_scored(
    session: Session, gates: Collection[StoredGate], runs: dict[int, StoredRun]
) -> dict[int, ScoredGate]:
    """Each model's held-out verdicts by its id, to be valued `under` some utilities."""
    cases = dict(get_blobs(session, {gate.cases_blob for gate in gates}))
    scored = {}
    for digest, content in get_blobs(session, {runs[gate.run_id].table_blob for gate in gates}):
        dataset = from_parquet(content)
        for gate in (gate for gate in gates if runs[gate.run_id].table_blob == digest):
            spec, rows = runs[gate.run_id].spec, pd.read_parquet(io.BytesIO(cases[gate.cases_blob]))
            scored[gate.id] = ScoredGate(
                Outcomes.of(rows, dataset, spec, tuple(gate.classes), DEFAULT_UTILITIES),
                rows["rejected"].to_numpy(),
                can_reject=(spec.gate if spec.protocol == "nested" else gate.gate) != "none",
            )
    return scored


def _in_order(rows: Sequence[Any], ids: Sequence[int], what: str) -> list[Any]:
    by_id = {row.id: row for row in rows}
    if missing := [each for each in ids if each not in by_id]:
        raise NotFoundError(f"There is no {what} {missing[0]}.")
    return [by_id[each] for each in ids]
