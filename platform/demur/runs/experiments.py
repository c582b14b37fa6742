from collections.abc import Iterable, Sequence
from contextlib import suppress

from sqlalchemy import exists, select
from sqlalchemy.orm import Session, aliased

from demur.accounts.caller import Caller
from demur.catalogue.lists import list_rows
from demur.catalogue.requests import Listing
from demur.datasets.datasets import open_for_work
from demur.datasets.tables import DatasetRow
from demur.errors import InputError
from demur.experiment.spec import ExperimentSpec, StoredSpec
from demur.files.spec import ReadingSpec
from demur.method.limits.terms import Limits
from demur.method.money import Money
from demur.method.utilities import Utilities
from demur.profiles.profiles import ProfileView, add_profile, stored_utilities, typed_profile
from demur.profiles.tables import ProfileRow
from demur.runs.hooks import holds_out_latest_cases
from demur.runs.requests import NewExperiment, Submission
from demur.runs.runs import by_setting
from demur.runs.submission import add_experiment
from demur.runs.tables import ExperimentRow
from demur.specs.commands import file_command, spec_flags
from demur.store.database import lock
from demur.store.views import CataloguedView, Page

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
    with caller.writing() as session:
        stored, dataset = open_for_work(session, caller, new.dataset_id)
        profiles = submitted_profiles(session, caller, new, stored, last_leads=last_leads)
        name = new.name or stored.name
        return add_experiment(session, caller, name, stored, dataset, profiles, new.spec).id


def submitted_profiles(
    session: Session, caller: Caller, new: Submission, stored: DatasetRow, *, last_leads: bool
) -> list[ProfileRow]:
    profiles = [caller.get(session, ProfileRow, each) for each in new.profile_ids]
    if typed := list(map(typed_profile, new.typed_utilities())):
        # As for a file, since two callers could take the profiles' names in opposite orders.
        lock(session, "file experiment", stored.team_id)
        owner = caller.in_team(stored.team_id)
        profiles += [add_profile(session, owner, each, reuse=True) for each in typed]
    return profiles[-1:] + profiles[:-1] if last_leads else profiles


def get_experiment(caller: Caller, experiment_id: int) -> ExperimentView:
    with caller.reading() as session:
        experiment = caller.get(session, ExperimentRow, experiment_id)
        found = ExperimentSummary.model_validate(experiment)
        dataset = session.get_one(DatasetRow, found.dataset_id)
        rows = session.scalars(select(ProfileRow).where(ProfileRow.id.in_(found.profile_ids)))
        profiles = sorted(rows, key=lambda row: found.profile_ids.index(row.id))
        return ExperimentView(
            **dict(found),
            profiles=[ProfileView.model_validate(row) for row in profiles],
            dataset_version=dataset.version,
            dataset_rows=dataset.rows,
            window=dataset.file_name is None and holds_out_latest_cases(session, experiment),
            command=repeating_command("run", dataset, profiles, spec_flags(found.spec)),
        )


def run_with_limits(caller: Caller, experiment_id: int, profile_id: int, limits: Limits) -> int:
    """Queue the experiment under other limits, with this profile first, and return its run's id."""
    source = get_experiment(caller, experiment_id)
    if source.window:
        raise InputError("This run holds out a deployment's cases. Start from its first run.")
    changes = limits.model_dump(include={"max_rejected", "max_error"})
    new = NewExperiment(
        dataset_id=source.dataset_id,
        profile_ids=sorted(source.profile_ids, key=lambda each: each != profile_id),
        name=source.name,
        spec=ExperimentSpec.parse(source.spec.model_dump() | changes),
    )
    return create_experiment(caller, new)


def list_experiments(caller: Caller, listing: Listing) -> Page[ExperimentSummary]:
    return list_rows(caller, ExperimentRow, ExperimentSummary, listing, **by_setting(ExperimentRow))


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


def repeating_command(
    name: str, dataset: DatasetRow, profiles: Sequence[ProfileRow], options: Iterable[str]
) -> str | None:
    """Quoted for a POSIX shell. None if the dataset has no file."""
    if dataset.file_name is None or dataset.file_blob is None:
        return None
    words = ["--name", dataset.name]
    # Utilities written out mean the same on any installation, whatever versions a profile gains.
    stated = [stored_utilities(profile.utilities) for profile in profiles]
    flags = ["--money" if isinstance(each, Money) else "--utilities" for each in stated]
    typed = list(map(_as_text, stated))
    written = all(typed) and flags == sorted(flags)  # The command puts money first.
    for profile, flag, text in zip(profiles, flags, typed, strict=True):
        words += [flag, text] if written else ["--profile", str(profile.id)]
    reading = ReadingSpec.model_validate(dataset.reading or {})
    return file_command(name, dataset.file_name, [], [*words, *spec_flags(reading), *options])


def _as_text(utilities: Utilities) -> str:
    """Empty if the text would not read back, as when a refined class has a comma in its name."""
    with suppress(InputError):
        if type(utilities).parse(str(utilities)) == utilities:
            return str(utilities)
    return ""
