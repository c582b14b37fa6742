from collections import ChainMap
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy.orm import Session

from demur.runs.tables import ExperimentRow, RunRow
from demur.store.subjects import Hook


class SnapshotOrigin(NamedTuple):
    """Where a dataset came from, if retraining took it from a deployment's labelled cases."""

    event_id: int
    run_id: int | None
    """The run that trained the event's challenger."""
    split_id: int
    """That run's split, which holds out the latest cases whatever a spec that uses it says."""
    first_run_id: int | None
    """The run that a person deployed."""
    unlabelled: str | None
    """Which of the latest cases the labels do not cover, if any: "accepted" or "rejected"."""


@Hook
def run_job_ended(session: Session, run_id: int) -> None:
    """Called when a job of this run ends, which may mean that the run has ended."""


@Hook
def find_snapshots(session: Session, dataset_ids: Collection[int]) -> dict[int, SnapshotOrigin]:
    """The origins of those of these datasets that are snapshots."""
    raise NotImplementedError


def snapshot_origins(session: Session, *dataset_ids: int) -> Mapping[int, SnapshotOrigin]:
    return ChainMap(*find_snapshots(session, dataset_ids))


def holds_out_latest_cases(session: Session, row: ExperimentRow | RunRow) -> bool:
    origin = snapshot_origins(session, row.dataset_id).get(row.dataset_id)
    return origin is not None and origin.split_id == row.split_id
