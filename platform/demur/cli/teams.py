"""The teams that a command's caller can see."""

from demur.accounts import people
from demur.cli.routing import AnyCaller, routed
from demur.errors import NotFoundError

list_teams = routed(people.list_teams, "GET /teams", take="items")


def team_id_of(caller: AnyCaller, name: str) -> int:
    for team in list_teams(caller):
        if team.name == name:
            return team.id
    raise NotFoundError(f"You are in no team {name!r}.")
