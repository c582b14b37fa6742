import re
import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from demur.specs.base import Name, RowId, Spec, Text
from demur.specs.moments import FutureMoment

Role = Literal["member", "reviewer", "auditor", "administrator"]

Scope = Literal["predictions", "labels", "both"]
"""What a limited token may send to its deployment."""

OVERSEERS: tuple[Role, ...] = ("auditor", "administrator")
"""The roles that see every team. Any other sees only the teams that its holder belongs to."""

_ROLES = (
    "A member works in their own teams. A reviewer only answers their review queues. An auditor "
    "reads everything and changes nothing. An administrator works in every team, and manages "
    "people."
)

# Letters, marks and symbols that show nothing: fillers, variation selectors and the blank Braille.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U0001d159"
    "\U000e0100-\U000e01ef]"
)


def is_invisible(character: str) -> bool:
    return unicodedata.category(character).startswith("C") or bool(_BLANK.match(character))


def normalised(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def visible(name: str) -> str:
    return normalised("".join(c for c in normalised(name) if not is_invisible(c)))


def _wholly_visible(name: str) -> str:
    for character in filter(is_invisible, name):
        raise ValueError(f"it holds the invisible character U+{ord(character):04X}")
    return normalised(name)


VisibleName = Annotated[Name, AfterValidator(_wholly_visible)]
"""The name of a person or a team, by which readers must be able to tell them apart."""


class Invitation(Spec):
    name: VisibleName = Field(title="Name", description="What the person signs in with.")
    role: Role = Field(default="member", title="Role", description=_ROLES)
    team_ids: list[RowId] = Field(default=[], max_length=1000, title="Teams")


class Access(Spec):
    role: Role = Field(title="Role", description=_ROLES)
    team_ids: list[RowId] = Field(default=[], max_length=1000, title="Teams")
    active: bool | None = Field(default=None, title="Active")
    """Deactivating ends sessions, links and tokens for good. Their work stays."""


class TeamSpec(Spec):
    name: VisibleName = Field(title="Name")


class NewName(Spec):
    name: VisibleName = Field(title="Name")


class TokenSpec(Spec):
    name: Name = Field(title="Name", description="What will use the token.")
    expires_at: FutureMoment | None = Field(default=None, title="Expires")
    """When it stops working: a time, or a span such as 90d, 12h or 30m. By default, never."""
    deployment_id: RowId | None = Field(default=None, title="Deployment")
    """Limits the token to sending cases and labels to this deployment."""
    scope: Scope | None = Field(default=None, title="Limited to")
    """Whether a limited token is for predictions, labels or both. By default, both."""

    @model_validator(mode="after")
    def _scope_of_a_deployment(self) -> Self:
        if self.scope and not self.deployment_id:
            raise ValueError("To limit a token to predictions or labels, choose its deployment too")
        return self


class PeopleListing(Spec):
    name: Name | None = Field(default=None, description="Only the person with this name.")


class NewPassword(Spec):
    password: Text = Field(min_length=10, max_length=1000)
