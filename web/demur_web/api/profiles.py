"""Profiles: versions of a team's utilities."""

from flask import Response

from demur.services import profiles
from demur.services.profiles import InterviewView, ProfileView
from demur.services.views import Page
from demur.specs.catalogue import Listing
from demur.specs.profile import LotteriesSpec, ProfileSpec
from demur_web.api.base import api_blueprint
from demur_web.catalogue import export
from demur_web.guard import caller

blueprint = api_blueprint("profiles", __name__)


@blueprint.get("/profiles")
@blueprint.input(Listing, location="query", arg_name="listing")
@blueprint.output(Page[ProfileView])
def list_profiles(listing: Listing) -> Page[ProfileView]:
    """The profiles, a version an item."""
    return profiles.list_profiles(caller(), listing)


@blueprint.get("/profiles.csv")
@blueprint.input(Listing, location="query", arg_name="listing")
def export_profiles(listing: Listing) -> Response:
    """Every profile that matches, as CSV."""
    return export("profiles", ProfileView, profiles.list_profiles, listing)


@blueprint.post("/profiles")
@blueprint.input(ProfileSpec, arg_name="spec")
@blueprint.output(ProfileView, status_code=201)
def create_profile(spec: ProfileSpec) -> ProfileView:
    """Store utilities, costs or answers to lotteries as the next version of their name."""
    return profiles.create_profile(caller(), spec)


@blueprint.post("/profiles/interview")
@blueprint.input(LotteriesSpec, arg_name="lotteries")
@blueprint.output(InterviewView)
def next_question(lotteries: LotteriesSpec) -> InterviewView:
    """The lottery question that follows these choices or, after the last, the utilities.

    Nothing is stored. Create the profile with the same value as its `lotteries`.
    """
    caller().require_writer()
    return profiles.next_question(lotteries)


@blueprint.get("/profiles/<int:profile_id>")
@blueprint.output(ProfileView)
def get_profile(profile_id: int) -> ProfileView:
    """One version, with its author, rationale, answers and warnings."""
    return profiles.get_profile(caller(), profile_id)


@blueprint.get("/profiles/<int:profile_id>/versions")
@blueprint.output(Page[ProfileView])
def list_versions(profile_id: int) -> Page[ProfileView]:
    """Every version of a profile's name, latest first, on one page."""
    found = profiles.list_versions(caller(), profile_id)
    return Page(items=found, total=len(found), page=1, per_page=len(found))
