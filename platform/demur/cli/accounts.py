"""`demur invite` and `demur token`, which hand out sign-in links and API tokens, and `whoami`."""

from dataclasses import replace
from typing import get_args

import click

from demur.accounts import people
from demur.accounts.caller import Caller
from demur.accounts.people import Person
from demur.accounts.requests import OVERSEERS, Invitation, Role, Scope, TokenSpec
from demur.accounts.tokens import issue_token
from demur.cli.host import acting
from demur.cli.options import json_option
from demur.cli.output import print_notes, print_result
from demur.cli.routing import AnyCaller, routed
from demur.cli.target import target
from demur.cli.teams import list_teams, team_id_of
from demur.errors import ConflictError, InputError
from demur.remote import Remote
from demur.specs.base import checked_name
from demur.store.views import View


class _Link(View):
    person: Person
    link: str


def _link(caller: Caller, person: Person, secret: str) -> _Link:
    if (root := caller.db.settings.public_url) is None:
        root = "http://127.0.0.1:8000"
        print_notes(f"If Demur is not at {root}, change the link, or set DEMUR_PUBLIC_URL.")
    return _Link(person=person, link=f"{root.rstrip('/')}/sign-in/{secret}")


def _first_link(caller: Caller, invitation: Invitation) -> _Link:
    caller.refuse_expiring_token()
    invited = people.invite(caller, invitation)
    return _link(caller, invited.person, invited.secret)


def _later_link(caller: Caller, user_id: int) -> _Link:
    caller.refuse_expiring_token()
    return _link(caller, people.get_person(caller, user_id), people.issue_link(caller, user_id))


def _named(caller: Caller, name: str) -> list[Person]:
    found = people.find_person(caller, name)
    return [found] if found else []


def _own_person(caller: Caller) -> Person:
    return people.get_person(caller, caller.user_id)


_invite = routed(_first_link, "POST /people")
_new_link = routed(_later_link, "POST /people/{user_id}/links")
_find_people = routed(_named, "GET /people", take="items")
_get_me = routed(_own_person, "GET /me")
_issue_token = routed(issue_token, "POST /tokens")


@click.command()
@click.argument("name")
@click.option("--role", type=click.Choice(get_args(Role)), help="[default: member]")
@click.option("--team", "teams", multiple=True, help="A team to join; may repeat.")
@json_option
def invite(name: str, role: Role | None, teams: tuple[str, ...], as_json: bool) -> None:
    """Print a one-time sign-in link for NAME, who is added unless they exist.

    Their earlier links stop working.
    """
    with acting() as caller:
        found = _find_people(caller, checked_name(name))
        if not found:
            team_ids = [team_id_of(caller, team) for team in teams]
            role = role or "member"
            if not team_ids and role not in OVERSEERS:
                choices = ", ".join(team.name for team in list_teams(caller))
                raise InputError(f"A {role} needs a team. Give --team, with one of: {choices}.")
            wanted = {"name": name, "role": role, "team_ids": team_ids}
            made = _invite(caller, Invitation.parse(wanted))
        elif role or teams:
            raise ConflictError(f"{name!r} exists. Change their role or teams on the People page.")
        else:
            made = _new_link(caller, found[0].id)
    person = made.person.model_dump(include={"id", "name", "role"})
    print_result(as_json, person | {"link": made.link}, made.link)


@click.command()
@click.argument("name")
@click.option("--user", help="Whom the token acts as. Only on the host.  [default: you]")
@click.option(
    "--expires", help=" ".join(str(TokenSpec.model_fields["expires_at"].description).split())
)
@click.option("--deployment", help="Limit it to sending cases and labels to this deployment.")
@click.option(
    "--scope",
    type=click.Choice(get_args(Scope)),
    help="What it may send to that deployment.  [default: both]",
)
@json_option
def token(
    name: str,
    user: str | None,
    expires: str | None,
    deployment: str | None,
    scope: Scope | None,
    as_json: bool,
) -> None:
    """Print a new API token. NAME says what will use it."""
    given: dict[str, object] = {"name": name, "expires_at": expires, "scope": scope}
    with acting() as caller:
        holder = caller if user is None else _as_user(caller, user)
        if deployment is not None:
            from demur.cli.watching import get_deployment  # Loads the numerical libraries.

            given["deployment_id"] = get_deployment(holder, deployment).id
        spec = TokenSpec.parse(given, {"expires_at": "--expires"})
        new = _issue_token(holder, spec)
    print_result(as_json, new, new.secret)


@click.command()
@json_option
def whoami(as_json: bool) -> None:
    """Say whom commands act as, and where."""
    with acting() as caller:
        me, url = _get_me(caller), caller.url if isinstance(caller, Remote) else None
    print_result(as_json, dict(me) | {"url": url}, f"{me.name} ({me.role}) on {url or 'this host'}")


def _as_user(caller: AnyCaller, name: str) -> Caller:
    if isinstance(caller, Remote):
        raise InputError("On a server, people make their own tokens. --user needs the host.")
    user = replace(people.acting_as(caller, checked_name(name)), expires_at=caller.expires_at)
    return user.in_typed_team(team) if (team := target().team) else user
