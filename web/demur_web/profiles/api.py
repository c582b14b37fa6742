from demur.catalogue.requests import Listing
from demur.profiles import profiles
from demur.profiles.profiles import InterviewView, ProfileView
from demur.profiles.requests import LotteriesSpec, ProfileSpec
from demur.store.views import View
from demur_web.guard import caller
from demur_web.lists import add_list
from demur_web.openapi import Api

blueprint = Api("profiles")

add_list(blueprint, "profiles", Listing, ProfileView, profiles.list_profiles)


class Versions(View):
    items: list[ProfileView]


@blueprint.post("/profiles", status=201)
def create_profile(spec: ProfileSpec) -> ProfileView:
    """Store utilities, costs or answers to lotteries as the next version of their name."""
    return profiles.create_profile(caller(), spec)


@blueprint.post("/profiles/interview")
def next_question(lotteries: LotteriesSpec) -> InterviewView:
    """The lottery question that follows these choices or, after the last, the utilities.

    Nothing is stored. Create the profile with the same value as its `lotteries`.
    """
    caller().require_writer()
    return profiles.next_question(lotteries)


@blueprint.get("/profiles/<int:profile_id>")
def get_profile(profile_id: int) -> ProfileView:
    """One version of a profile, with its author, rationale, answers and warnings."""
    return profiles.get_profile(caller(), profile_id)


@blueprint.get("/profiles/<int:profile_id>/versions")
def list_versions(profile_id: int) -> Versions:
    """Every version of a profile's name, latest first."""
    return Versions(items=profiles.list_versions(caller(), profile_id))
