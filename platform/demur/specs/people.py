"""Requests about users, teams, passwords and tokens."""

from typing import Literal

from pydantic import Field

from demur.specs.base import Name, Spec, Text
from demur.specs.catalogue import RowId

Role = Literal["member", "auditor", "administrator"]

_ROLES = (
    "A member works in their own teams. An auditor reads everything and changes nothing. "
    "An administrator works in every team, and manages people."
)


class Invitation(Spec):
    name: Name = Field(title="Name", description="What the person signs in with.")
    role: Role = Field(default="member", title="Role", description=_ROLES)
    team_ids: list[RowId] = Field(default=[], max_length=1000, title="Teams")


class Access(Spec):
    role: Role = Field(title="Role", description=_ROLES)
    team_ids: list[RowId] = Field(default=[], max_length=1000, title="Teams")
    active: bool = Field(
        default=True,
        title="Active",
        description="An inactive person cannot sign in or use a token. What they made stays.",
    )


class TeamSpec(Spec):
    name: Name = Field(title="Name")


class TokenSpec(Spec):
    name: Name = Field(title="Name", description="What will use the token.")


class NewPassword(Spec):
    password: Text = Field(min_length=10, max_length=1000)
