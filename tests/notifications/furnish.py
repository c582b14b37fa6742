from demur.accounts.people import create_team
from demur.accounts.requests import TeamSpec
from demur.accounts.sign_in import host_administrator
from tests.support.receivers import add, http_server
from tests.support.world import PRIVATE


def furnish(member):
    """The destination is the outsiders' team's, so nothing that the first team does is sent."""
    team = create_team(host_administrator(member.db), TeamSpec(name="Another"))
    admin = host_administrator(member.db)  # Afresh, so that it knows the new team.
    with http_server(down=True) as hook:
        add(admin, hook.address, hook.secret, name=PRIVATE, team_id=team.id)
