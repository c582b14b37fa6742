"""Storing and finding versions of profiles."""

from sqlalchemy.orm import Session

from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.services.audit import Action, record
from demur.services.caller import Caller
from demur.services.catalogue import list_rows, versions
from demur.services.views import CataloguedView, Page
from demur.specs.catalogue import Listing
from demur.specs.profile import ProfileSpec, UtilitiesSpec
from demur.store.tables.base import Json
from demur.store.tables.profiles import ProfileRow


class ProfileView(CataloguedView):
    version: int
    utilities: UtilitiesSpec
    rationale: str
    answers: Json | None
    money_per_unit: float | None
    currency: str | None


def create_profile(caller: Caller, spec: ProfileSpec) -> ProfileView:
    """Store the utilities as the next version of their name."""
    with caller.writing() as session:
        return ProfileView.model_validate(add_profile(session, caller, spec))


def add_profile(
    session: Session, caller: Caller, spec: ProfileSpec, *, reuse: bool = False
) -> ProfileRow:
    """With `reuse`, a version of the name with the same utilities is returned if there is one."""
    team_id, utilities = caller.require_team(), spec.utilities.build().to_dict()
    earlier = versions(session, ProfileRow, team_id, spec.name)
    for row in earlier:
        if reuse and row.utilities == utilities and row.archived_at is None:
            return row
    row = ProfileRow(
        team_id=team_id,
        author_id=caller.user_id,
        name=spec.name,
        version=len(earlier) + 1,
        utilities=utilities,
        rationale=spec.rationale,
    )
    session.add(row)
    record(session, caller, Action.CREATED, row, seals=[row], name=row.name, version=row.version)
    return row


def typed_profile(utilities: Utilities) -> ProfileSpec:
    """A profile for utilities that were given without a name."""
    if utilities == DEFAULT_UTILITIES:
        name, rationale = "Cautious", "The utilities of Pittarelli's glass and yeast studies."
    else:
        name, rationale = str(utilities)[:200], "Typed on the command line."
    return ProfileSpec(name=name, utilities=UtilitiesSpec.of(utilities), rationale=rationale)


def get_profile(caller: Caller, profile_id: int) -> ProfileView:
    with caller.reading() as session:
        return ProfileView.model_validate(caller.get(session, ProfileRow, profile_id))


def list_profiles(caller: Caller, listing: Listing) -> Page[ProfileView]:
    return list_rows(caller, ProfileRow, ProfileView, listing)
