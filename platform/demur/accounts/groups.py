"""The role and the teams that a person's groups at the provider give them."""

from collections.abc import Collection
from typing import NamedTuple

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.names import former_names
from demur.accounts.requests import OVERSEERS, Role, normalised
from demur.accounts.tables import Team
from demur.errors import ConflictError
from demur.settings import Settings

# Auditor comes before member, so that nobody changes the work that they audit.
_PRECEDENCE: tuple[Role, ...] = ("administrator", "auditor", "member", "reviewer")

log = structlog.get_logger()


class Granted(NamedTuple):
    role: Role
    teams: list[Team]
    groups: list[str]
    """The groups that gave them."""


def granted(session: Session, settings: Settings, groups: Collection[str]) -> Granted | None:
    """What these groups give, or None if `DEMUR_OIDC_GROUPS` names none of them.

    Only the groups of the winning role give teams: a reviewer of one team must not become its
    member by being a member of another.
    """
    grants = {name: grant for name, grant in settings.oidc_groups.items() if name in groups}
    if not grants:
        return None
    role = min((grant.role for grant in grants.values()), key=_PRECEDENCE.index)
    giving = sorted(name for name, grant in grants.items() if grant.role == role)
    wanted = {normalised(team) for name in giving for team in grants[name].teams}

    present = session.scalars(select(Team).order_by(Team.id)).all()
    ids = {name: team_id for team_id, name in session.execute(former_names(Team))}
    ids |= {team.name: team.id for team in present}
    teams = [team for team in present if team.id in map(ids.get, wanted)]
    if missing := sorted(wanted - ids.keys()):
        log.warning("DEMUR_OIDC_GROUPS names teams that do not exist", teams=missing)
        if not teams and role not in OVERSEERS:
            raise ConflictError(
                f"Your groups lead to the team {missing[0]!r}, which does not exist. Ask an "
                "administrator to add it."
            )
    return Granted(role, teams, giving)
