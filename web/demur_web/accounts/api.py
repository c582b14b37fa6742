from demur.accounts import people, sign_on, tokens
from demur.accounts.people import Person, TeamView
from demur.accounts.requests import Access, Invitation, NewName, PeopleListing, TeamSpec, TokenSpec
from demur.accounts.tokens import NewToken, TokenView
from demur.store.views import View
from demur_web.guard import caller, sign_in_url
from demur_web.marks import auditors_too, reviewers_too
from demur_web.openapi import Api

blueprint = Api("people")


class People(View):
    items: list[Person]


class Teams(View):
    items: list[TeamView]


class Tokens(View):
    items: list[TokenView]


class Link(View):
    person: Person
    link: str


@blueprint.get("/me")
@reviewers_too
def get_me() -> Person:
    """Get the user that the token acts as."""
    return people.get_person(caller(), caller().user_id)


@blueprint.get("/people")
def list_people(listing: PeopleListing) -> People:
    """List all users, or find one by name. Only administrators and auditors may."""
    if listing.name:
        found = people.find_person(caller(), listing.name)
        return People(items=[found] if found else [])
    return People(items=people.list_people(caller()))


@blueprint.post("/people", status=201)
def invite(spec: Invitation) -> Link:
    """Add a person, and get the one-time link to pass on to them."""
    caller().refuse_expiring_token()
    invited = people.invite(caller(), spec)
    return Link(person=invited.person, link=sign_in_url(invited.secret))


@blueprint.put("/people/<int:user_id>")
def set_access(user_id: int, spec: Access) -> Person:
    """Set a person's role and teams, or deactivate them."""
    return people.set_access(caller(), user_id, spec)


@blueprint.patch("/people/<int:user_id>")
def rename_person(user_id: int, spec: NewName) -> Person:
    """Change the name that a person signs in with. Their password and tokens go on working."""
    return people.rename_person(caller(), user_id, spec)


@blueprint.delete("/people/<int:user_id>/identity")
def disconnect(user_id: int) -> Person:
    """Part a person's account from single sign-on, and end their sessions."""
    return sign_on.disconnect(caller(), user_id)


@blueprint.post("/people/<int:user_id>/links", status=201)
def create_link(user_id: int) -> Link:
    """Create a one-time sign-in link for a person. Their earlier links stop working."""
    caller().refuse_expiring_token()
    link = sign_in_url(people.issue_link(caller(), user_id))
    return Link(person=people.get_person(caller(), user_id), link=link)


@blueprint.get("/people/<int:user_id>/tokens")
@reviewers_too
def list_tokens(user_id: int) -> Tokens:
    """List a person's tokens, without their secrets. Administrators and auditors see anyone's."""
    return Tokens(items=tokens.list_tokens(caller(), people.get_person(caller(), user_id).id))


@blueprint.get("/teams")
def list_teams() -> Teams:
    """List the caller's teams. The header `Demur-Team: ID` picks one to work in."""
    return Teams(items=people.list_teams(caller()))


@blueprint.post("/teams", status=201)
def create_team(spec: TeamSpec) -> TeamView:
    """Add a team."""
    return people.create_team(caller(), spec)


@blueprint.patch("/teams/<int:team_id>")
def rename_team(team_id: int, spec: NewName) -> TeamView:
    """Rename a team. In MLflow, its deployed models answer to both the new name and the old."""
    return people.rename_team(caller(), team_id, spec)


@blueprint.post("/tokens", status=201)
@auditors_too
@reviewers_too
def create_token(spec: TokenSpec) -> NewToken:
    """Create a token for the caller. Its secret is shown only in this response.

    A token that expires can only create tokens that expire no later.
    """
    return tokens.issue_token(caller(), spec)


@blueprint.delete("/tokens/<int:token_id>")
@auditors_too
@reviewers_too
def revoke_token(token_id: int) -> TokenView:
    """Revoke a token, at once and for good."""
    return tokens.revoke_token(caller(), token_id)
