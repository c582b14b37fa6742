"""`demur destinations`, which says where alerts and waiting approvals are sent."""

import sys

import click

from demur.cli.host import acting
from demur.cli.options import json_option
from demur.cli.output import print_result, print_table
from demur.cli.routing import AnyCaller, routed
from demur.cli.teams import team_id_of
from demur.cli.waiting import waiter
from demur.errors import InputError, NotFoundError
from demur.notifications import destinations as service
from demur.notifications.destinations import DestinationView
from demur.notifications.requests import DestinationSpec
from demur.specs.base import checked_name

_list = routed(service.list_destinations, "GET /destinations", take="items")
_add = routed(service.add_destination, "POST /destinations")
_get = routed(service.get_destination, "GET /destinations/{destination}")
_send_test = routed(service.send_test, "POST /destinations/{destination}/test")
_remove = routed(service.remove_destination, "DELETE /destinations/{destination}")


@click.group()
def destinations() -> None:
    """List, add, test or remove the places that notifications go to."""


@destinations.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the destinations, each with its state."""
    with acting() as caller:
        found = _list(caller)
    print_result(as_json, found, _print_list if found else "There are no destinations.")


@destinations.command(context_settings={"allow_extra_args": True})
@click.argument("name")
@click.option("--team", help="The one team whose messages it gets.  [default: all teams]")
@json_option
def add(name: str, team: str | None, as_json: bool) -> None:
    """Add a destination called NAME.

    It asks for the address and a webhook's signing secret, or reads them as two lines of standard
    input. They are never arguments, which other users of the host could see.
    """
    if click.get_current_context().args or "://" in name:
        raise InputError("Give only a name here, and the address on standard input.")
    address, secret = _read("Address"), _read("Signing secret (for a webhook only)")
    with acting() as caller:
        team_id = team_id_of(caller, team) if team else None
        given = {"name": name, "address": address, "secret": secret or None, "team_id": team_id}
        added = _add(caller, DestinationSpec.parse(given))
    print_result(as_json, added, f"Added {added.name} ({added.service}).")


@destinations.command()
@click.argument("name")
@json_option
def test(name: str, as_json: bool) -> None:
    """Send a test message to NAME, and wait for the attempt."""
    with acting() as caller, waiter(caller) as wait:
        queued = _send_test(caller, _id_of(caller, name))
        tried = wait.until(lambda: _get(caller, queued.id), lambda now: now.state != "sending")
    failed = f"{tried.last_error} Messages that wait for a retry: {tried.waiting:,}."
    print_result(as_json, tried, failed if tried.waiting else "The test was delivered.")
    if tried.waiting:
        sys.exit(1)


@destinations.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Remove NAME, with its address, its secret and the messages that wait for it."""
    with acting() as caller:
        removed = _remove(caller, _id_of(caller, name))
    print_result(as_json, removed, f"Removed {removed.name}.")


def _id_of(caller: AnyCaller, name: str) -> int:
    name = checked_name(name)
    for each in _list(caller):
        if each.name == name:
            return each.id
    raise NotFoundError(f"There is no destination {name!r}.")


def _read(label: str) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().strip()
    return str(click.prompt(label, "", hide_input=True, show_default=False, err=True))


def _print_list(found: list[DestinationView]) -> None:
    rows = (
        (
            each.name,
            each.service,
            each.team or "all teams",
            each.state,
            f"{each.waiting:,}",
            f"{each.last_success_at:%Y-%m-%d %H:%M} UTC" if each.last_success_at else "never",
        )
        for each in found
    )
    print_table(("Name", "Service", "Team", "State", "Waiting", "Last success"), rows)
    for each in found:
        if each.waiting and each.last_error:
            click.echo(f"{each.name}: {each.last_error}")
