"""Starting experiments on stored datasets, and finding them."""

from sqlalchemy import exists, select
from sqlalchemy.orm import aliased

from demur.experiment.spec import StoredSpec
from demur.method.utilities import Utilities
from demur.services.caller import Caller
from demur.services.catalogue import list_rows
from demur.services.command import run_command
from demur.services.datasets import load_dataset
from demur.services.filters import by_setting, conditions
from demur.services.profiles import ProfileView, add_profile, typed_profile
from demur.services.submission import add_experiment
from demur.services.views import CataloguedView, Page
from demur.specs.catalogue import Listing
from demur.specs.new_experiment import NewExperiment
from demur.store.database import lock
from demur.store.tables.datasets import DatasetRow
from demur.store.tables.profiles import ProfileRow
from demur.store.tables.retraining import is_window
from demur.store.tables.runs import ExperimentRow

OFFERED_PROFILES = 50


class ExperimentSummary(CataloguedView):
    dataset_id: int
    dataset: str
    split_id: int
    profile_ids: list[int]
    spec: StoredSpec


class ExperimentView(ExperimentSummary):
    profiles: list[ProfileView]
    dataset_version: int
    dataset_rows: int
    window: bool
    """Whether its held-out rows are a deployment's latest cases, and were not drawn by `spec`."""
    command: str | None
    """The command that repeats it, unless its dataset came from no file."""


def create_experiment(caller: Caller, new: NewExperiment, *, last_leads: bool = False) -> int:
    """Queue an experiment, and return the id of its run. Typed utilities become profiles.

    The first profile gives the run its headline. Stored profiles come first, unless `last_leads`.
    """
    typed = [typed_profile(Utilities.parse(text)) for text in new.utilities]
    with caller.writing() as session:
        stored = caller.get(session, DatasetRow, new.dataset_id)
        dataset = load_dataset(session, stored)
        profiles = [caller.get(session, ProfileRow, each) for each in new.profile_ids]
        if typed:
            # As for a file, since two callers could take the profiles' names in opposite orders.
            lock(session, "file experiment", stored.team_id)
            owner = caller.in_team(stored.team_id)
            profiles += [add_profile(session, owner, each, reuse=True) for each in typed]
        if last_leads:
            profiles = profiles[-1:] + profiles[:-1]
        name = new.name or stored.name
        return add_experiment(session, caller, name, stored, dataset, profiles, new.spec).id


def get_experiment(caller: Caller, experiment_id: int) -> ExperimentView:
    with caller.reading() as session:
        found = ExperimentSummary.model_validate(caller.get(session, ExperimentRow, experiment_id))
        source = select(DatasetRow, is_window(found.split_id)).filter_by(id=found.dataset_id)
        dataset, window = session.execute(source).one()
        rows = session.scalars(select(ProfileRow).where(ProfileRow.id.in_(found.profile_ids)))
        profiles = sorted(rows, key=lambda row: found.profile_ids.index(row.id))
        return ExperimentView(
            **dict(found),
            profiles=[ProfileView.model_validate(row) for row in profiles],
            dataset_version=dataset.version,
            dataset_rows=dataset.rows,
            window=window,
            command=run_command(dataset, profiles, found.spec),
        )


def list_experiments(caller: Caller, listing: Listing) -> Page[ExperimentSummary]:
    wanted = conditions(ExperimentRow, listing, **by_setting(ExperimentRow))
    return list_rows(caller, ExperimentRow, ExperimentSummary, listing, *wanted)


def offered_profiles(caller: Caller, team_id: int, chosen: list[int]) -> list[ProfileView]:
    """The `chosen` profiles in their order, then the team's newest by name, one version of each."""
    own = select(ProfileRow).where(caller.sees(ProfileRow), ProfileRow.team_id == team_id)
    later = aliased(ProfileRow)
    superseded = exists().where(
        later.team_id == team_id,
        later.name == ProfileRow.name,
        later.version > ProfileRow.version,
        later.archived_at.is_(None),
    )
    newest = own.filter_by(archived_at=None).where(~superseded).order_by(ProfileRow.id.desc())
    with caller.reading() as session:
        rows = session.scalars(own.where(ProfileRow.id.in_(chosen)))
        first = sorted(rows, key=lambda row: chosen.index(row.id))
        rest = sorted(session.scalars(newest.limit(OFFERED_PROFILES)), key=lambda row: row.name)
        return [ProfileView.model_validate(row) for row in dict.fromkeys([*first, *rest])]
