"""Submitting experiments: checked first, then stored and queued in one transaction."""

from collections.abc import Sequence
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import find_named
from demur.dataset import Dataset
from demur.datasets.datasets import NewDataset, add_dataset, load_dataset, open_for_work
from demur.datasets.tables import DatasetRow
from demur.errors import InputError
from demur.experiment.resolve import check
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split, minding_copies, outer_folds
from demur.method.splits import Role, Split
from demur.method.utilities import Utilities
from demur.profiles.profiles import add_profile, stored_utilities
from demur.profiles.requests import ProfileSpec
from demur.profiles.tables import ProfileRow
from demur.runs.jobs import BEHIND_SINGLE_RUNS
from demur.runs.tables import ExperimentRow, RunRow, SplitRow
from demur.store.audit import create
from demur.store.blobs import get_blob, put_blob
from demur.store.database import lock
from demur.store.erasing import hold_off_erasure
from demur.work import attempts


def submit_file(
    caller: Caller, new: NewDataset, profiles: Sequence[ProfileSpec | str], spec: ExperimentSpec
) -> int:
    """Store a table and queue an experiment on it, for new profiles or stored ones by name."""
    with caller.writing() as session:
        return add_file_experiment(session, caller, new, profiles, spec).id


def run_again(caller: Caller, experiment_id: int) -> int:
    with caller.writing() as session:
        hold_off_erasure(session)
        experiment = caller.get(session, ExperimentRow, experiment_id)
        if session.get_one(DatasetRow, experiment.dataset_id).erased_rows is None:
            return add_run(session, caller, experiment).id
        return _run_without_erased_rows(session, caller, experiment).id


def _run_without_erased_rows(session: Session, caller: Caller, source: ExperimentRow) -> RunRow:
    """A new experiment, which holds out the same rows as far as they are left."""
    stored, dataset = open_for_work(session, caller, source.dataset_id)
    spec = ExperimentSpec.stored(source.spec)
    profiles = [session.get_one(ProfileRow, each) for each in source.profile_ids]
    check(dataset, spec, utilities_for(stored, profiles), caller.db.settings.max_subsets)
    present = load_dataset(session, session.get_one(DatasetRow, source.dataset_id)).present
    assignment = get_blob(session, session.get_one(SplitRow, source.split_id).assignment_blob)
    held_out = Split.from_bytes(assignment).roles[present] == Role.HELD_OUT
    made = make_split(dataset, spec, held_out=None if spec.protocol == "nested" else held_out)
    split = add_split(session, caller, stored, made, spec, f"as split {source.split_id}")
    experiment = store_experiment(session, caller, source.name, split, profiles, spec)
    return add_run(session, caller, experiment)


def add_file_experiment(
    session: Session,
    caller: Caller,
    new: NewDataset,
    profiles: Sequence[ProfileSpec | str],
    spec: ExperimentSpec,
) -> RunRow:
    stored, rows = add_file(session, caller, new, profiles)
    return add_experiment(session, caller, new.name, stored, new.dataset, rows, spec)


def add_file(
    session: Session, caller: Caller, new: NewDataset, profiles: Sequence[ProfileSpec | str]
) -> tuple[DatasetRow, list[ProfileRow]]:
    # One lock for all the names, since two callers could otherwise take them in opposite orders.
    lock(session, "file experiment", caller.require_team())
    rows = [
        find_named(session, caller, ProfileRow, profile)
        if isinstance(profile, str)
        else add_profile(session, caller, profile, reuse=True)
        for profile in profiles
    ]
    return add_dataset(session, caller, new, reuse=True), rows


def add_experiment(
    session: Session,
    caller: Caller,
    name: str,
    stored: DatasetRow,
    dataset: Dataset,
    profiles: Sequence[ProfileRow],
    spec: ExperimentSpec,
    *,
    latest: NDArray[np.bool_] | None = None,
) -> RunRow:
    """Add an experiment with its split and first run. `latest` picks the held-out rows."""
    profiles = list(dict.fromkeys(profiles))
    if latest is None:
        spec = minding_copies(dataset, spec)
    check(dataset, spec, utilities_for(stored, profiles), caller.db.settings.max_subsets)
    kind = spec.split_kind if latest is None else "latest cases held out"
    split = add_split(
        session, caller, stored, make_split(dataset, spec, held_out=latest), spec, kind
    )
    return add_run(session, caller, store_experiment(session, caller, name, split, profiles, spec))


def utilities_for(stored: DatasetRow, profiles: Sequence[ProfileRow]) -> list[Utilities]:
    for profile in profiles:
        if profile.team_id != stored.team_id:
            raise InputError(f"The profile {profile.name!r} belongs to another team than the data.")
    return [stored_utilities(profile.utilities) for profile in profiles]


def store_experiment(
    session: Session,
    caller: Caller,
    name: str,
    split: SplitRow,
    profiles: Sequence[ProfileRow],
    spec: ExperimentSpec,
) -> ExperimentRow:
    experiment = ExperimentRow(
        team_id=split.team_id,
        author_id=caller.user_id,
        name=name,
        dataset_id=split.dataset_id,
        split_id=split.id,
        profile_ids=[profile.id for profile in profiles],
        spec=spec.model_dump(mode="json"),
    )
    create(session, caller, experiment, name=name)
    return experiment


def add_split(
    session: Session,
    caller: Caller,
    stored: DatasetRow,
    split: Split,
    spec: ExperimentSpec,
    kind: str,
) -> SplitRow:
    lock(session, "splits", stored.id)
    assignment = put_blob(session, split.to_bytes())
    same = select(SplitRow).filter_by(dataset_id=stored.id, assignment_blob=assignment)
    if row := session.scalar(same):
        return row
    held_out = np.logical_or.reduce(
        [outer_fold.roles == Role.HELD_OUT for outer_fold in outer_folds(split, spec)]
    )
    row = SplitRow(
        team_id=stored.team_id,
        author_id=caller.user_id,
        dataset_id=stored.id,
        name=f"{stored.name}: {spec.protocol}, {kind}, seed {spec.seed}",
        training_rows=len(split.rows(Role.TRAINING)),
        held_out_rows=int(held_out.sum()),
        assignment_blob=assignment,
        held_out_hash=sha256(stored.content_hash.encode() + held_out.tobytes()).hexdigest(),
    )
    create(session, caller, row, name=row.name)
    return row


def add_run(
    session: Session, caller: Caller, experiment: ExperimentRow, **of_sweep: object
) -> RunRow:
    run = RunRow(
        team_id=experiment.team_id,
        author_id=caller.user_id,
        name=experiment.name,
        experiment_id=experiment.id,
        dataset_id=experiment.dataset_id,
        split_id=experiment.split_id,
        profile_ids=experiment.profile_ids,
        spec=experiment.spec,
        **of_sweep,
    )
    demotion = BEHIND_SINGLE_RUNS if of_sweep else 0
    attempts.submit(
        session, caller, run, demoted_by=demotion, name=run.name, experiment_id=experiment.id
    )
    return run
