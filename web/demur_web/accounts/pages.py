from functools import partial

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.accounts import people, sign_on, tokens
from demur.accounts.requests import Access, Invitation, NewName, TeamSpec
from demur.accounts.tables import ApiToken, Team, User
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.forms import from_form
from demur_web.guard import caller, sign_in_url
from demur_web.marks import shows

blueprint = Blueprint("people", __name__)


@blueprint.get("/people")
@shows(within=[Team, ApiToken])
def index() -> str:
    return render_template(
        "people/index.html", people=people.list_people(caller()), spec=Invitation
    )


@blueprint.post("/people")
def invite() -> str:
    caller().require_administrator()
    with showing_refusal():
        invited = people.invite(caller(), from_form(Invitation))
        return _person_page(invited.person.id, sign_in_url(invited.secret))
    return index()


@blueprint.route("/people/<int:user_id>", methods=["GET", "POST"])
@shows(User)
def show(user_id: int) -> ResponseReturnValue:
    if request.method == "POST":
        caller().require_administrator()
        with (
            showing_refusal(),
            unless_changed(partial(_access, user_id), Access, names=caller().teams),
        ):
            person = people.set_access(caller(), user_id, from_form(Access))
            flash(f"The access of {person.name} is saved.")
            return redirect(url_for(".index"))
    return _person_page(user_id)


@blueprint.post("/people/<int:user_id>/name")
def rename(user_id: int) -> ResponseReturnValue:
    caller().require_administrator()

    def stored() -> Values:
        return {"name": people.get_person(caller(), user_id).name}

    with showing_refusal(), unless_changed(stored):
        person = people.rename_person(caller(), user_id, from_form(NewName))
        flash(f"{person.name} signs in under that name from now on.")
        return redirect(url_for(".index"))
    return _person_page(user_id)


@blueprint.post("/people/<int:user_id>/link")
def new_link(user_id: int) -> str:
    return _person_page(user_id, sign_in_url(people.issue_link(caller(), user_id)))


@blueprint.post("/people/<int:user_id>/disconnect")
def disconnect(user_id: int) -> ResponseReturnValue:
    person = sign_on.disconnect(caller(), user_id)
    flash(f"{person.name} is disconnected, and needs a new sign-in link.")
    return redirect(url_for(".show", user_id=user_id))


@blueprint.post("/teams")
def create_team() -> ResponseReturnValue:
    caller().require_administrator()
    with showing_refusal():
        typed = {"name": request.form.get("team", "")}
        team = people.create_team(caller(), TeamSpec.parse(typed, {"name": "Name of the team"}))
        flash(f"The team {team.name} is created.")
        return redirect(url_for(".index"))
    return index()


@blueprint.route("/teams/<int:team_id>", methods=["GET", "POST"])
def team(team_id: int) -> ResponseReturnValue:
    if request.method == "POST":
        caller().require_administrator()

        def stored() -> Values:
            return {"name": people.get_team(caller(), team_id).name}

        with showing_refusal(), unless_changed(stored):
            renamed = people.rename_team(caller(), team_id, from_form(NewName))
            flash(f"The team is now called {renamed.name}.")
            return redirect(url_for(".index"))
    members = [person for person in people.list_people(caller()) if team_id in person.team_ids]
    return render_template(
        "people/team.html", team=people.get_team(caller(), team_id), members=members
    )


def _access(user_id: int) -> Values:
    return people.get_person(caller(), user_id).model_dump(include=set(Access.model_fields))


def _person_page(user_id: int, link: str | None = None) -> str:
    return render_template(
        "people/show.html",
        person=people.get_person(caller(), user_id),
        tokens=tokens.list_tokens(caller(), user_id),
        link=link,
        access=_access(user_id),
        spec=Access,
    )
