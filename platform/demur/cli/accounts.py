"""`demur invite` and `demur token`, which hand out sign-in links and API tokens."""

from typing import get_args

import click

from demur.accounts import people
from demur.accounts.requests import OVERSEERS, Invitation, Role, TokenSpec
from demur.accounts.tokens import issue_token
from demur.cli.host import administrator
from demur.cli.options import json_option
from demur.cli.output import print_notes, print_result
from demur.errors import ConflictError, InputError
from demur.specs.base import checked_name


@click.command()
@click.argument("name")
@click.option("--role", type=click.Choice(get_args(Role)), help="[default: member]")
@click.option("--team", "teams", multiple=True, help="A team to join; may repeat.")
@json_option
def invite(name: str, role: Role | None, teams: tuple[str, ...], as_json: bool) -> None:
    """Print a one-time sign-in link for NAME, who is added unless they exist.

    Their earlier links stop working.
    """
    with administrator() as caller:
        person = people.find_person(caller, checked_name(name))
        if person is None:
            team_ids = [caller.in_team(team).team_id for team in teams]
            role = role or "member"
            if not team_ids and role not in OVERSEERS:
                choices = ", ".join(caller.teams.values())
                raise InputError(f"A {role} needs a team. Give --team, with one of: {choices}.")
            wanted = {"name": name, "role": role, "team_ids": team_ids}
            invited = people.invite(caller, Invitation.parse(wanted))
            person, secret = invited.person, invited.secret
        elif role or teams:
            raise ConflictError(f"{name!r} exists. Change their role or teams on the People page.")
        else:
            secret = people.issue_link(caller, person.id)
    if (root := caller.db.settings.public_url) is None:
        root = "http://127.0.0.1:8000"
        print_notes(f"If Demur is not at {root}, change the link, or set DEMUR_PUBLIC_URL.")
    link = f"{root.rstrip('/')}/sign-in/{secret}"
    print_result(
        as_json, {"id": person.id, "name": person.name, "role": person.role, "link": link}, link
    )


@click.command()
@click.argument("name")
@click.option("--user", help="Whom the token acts as.  [default: the host's administrator]")
@json_option
def token(name: str, user: str | None, as_json: bool) -> None:
    """Print a new API token. NAME says what will use it."""
    spec = TokenSpec.parse({"name": name})
    with administrator() as caller:
        new = issue_token(people.acting_as(caller, checked_name(user)) if user else caller, spec)
    print_result(as_json, new, new.secret)
