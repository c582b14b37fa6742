"""Counting a sweep's runs, and submitting them all in one transaction."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import find_named
from demur.dataset import Dataset
from demur.datasets.datasets import NewDataset, open_for_work, remainder_of
from demur.datasets.tables import DatasetRow
from demur.experiment.splitting import make_split
from demur.experiment.sweep.plan import Plan, plan_sweep
from demur.experiment.sweep.spec import SweepSpec
from demur.profiles.profiles import stored_utilities
from demur.profiles.requests import ProfileSpec
from demur.profiles.tables import ProfileRow
from demur.runs.experiments import submitted_profiles
from demur.runs.submission import add_file, add_run, add_split, store_experiment, utilities_for
from demur.runs.tables import SplitRow
from demur.store.audit import Action, record
from demur.store.chain import digest
from demur.sweeps.requests import NewSweep
from demur.sweeps.tables import SweepRow


def count_runs(caller: Caller, new: NewSweep) -> Plan:
    """What `submit_sweep` would queue. Nothing is stored."""
    with caller.writing() as session:
        stored = caller.get(session, DatasetRow, new.dataset_id)
        dataset = remainder_of(session, stored)
        profiles = [caller.get(session, ProfileRow, each) for each in new.profile_ids]
    utilities = [*utilities_for(stored, profiles), *new.typed_utilities()]
    return plan_sweep(dataset, new, utilities, caller.db.settings).plan


def count_file_runs(
    caller: Caller, new: NewDataset, profiles: Sequence[ProfileSpec | str], spec: SweepSpec
) -> Plan:
    with caller.writing() as session:
        utilities = [
            stored_utilities(find_named(session, caller, ProfileRow, profile).utilities)
            if isinstance(profile, str)
            else profile.build()
            for profile in profiles
        ]
    return plan_sweep(new.dataset, spec, utilities, caller.db.settings).plan


def submit_sweep(caller: Caller, new: NewSweep, *, last_leads: bool = False) -> int:
    with caller.writing() as session:
        stored, dataset = open_for_work(session, caller, new.dataset_id)
        profiles = submitted_profiles(session, caller, new, stored, last_leads=last_leads)
        return _add_sweep(session, caller, new.name or stored.name, stored, dataset, profiles, new)


def submit_file_sweep(
    caller: Caller, new: NewDataset, profiles: Sequence[ProfileSpec | str], spec: SweepSpec
) -> int:
    with caller.writing() as session:
        stored, rows = add_file(session, caller, new, profiles)
        return _add_sweep(session, caller, new.name, stored, new.dataset, rows, spec)


def _add_sweep(
    session: Session,
    caller: Caller,
    name: str,
    stored: DatasetRow,
    dataset: Dataset,
    profiles: Sequence[ProfileRow],
    spec: SweepSpec,
) -> int:
    profiles = list(dict.fromkeys(profiles))
    planned = plan_sweep(dataset, spec, utilities_for(stored, profiles), caller.db.settings)
    sweep = SweepRow(
        team_id=stored.team_id,
        author_id=caller.user_id,
        name=name,
        dataset_id=stored.id,
        profile_ids=[profile.id for profile in profiles],
        spec=spec.model_dump(mode="json", include=set(SweepSpec.model_fields)),
        plan=planned.plan.model_dump(mode="json", exclude_computed_fields=True),
        runs=planned.plan.runs,
    )
    session.add(sweep)
    record(session, caller, Action.SUBMITTED, sweep, name=name, runs=sweep.runs)
    splits: dict[str, SplitRow] = {}
    for setting, own, split, fit in planned.runs():
        if split not in splits:
            divided = make_split(dataset, own)
            splits[split] = add_split(session, caller, stored, divided, own, own.split_kind)
        add_run(
            session,
            caller,
            store_experiment(session, caller, name, splits[split], profiles, own),
            sweep_id=sweep.id,
            sweep_setting=setting,
            shared_fit=fit and digest({"sweep": sweep.id, "fit": fit}),
        )
    return sweep.id
