from datetime import date
from typing import Annotated

from pydantic import AfterValidator, Field

from demur.audit import keys, signed_heads
from demur.catalogue.requests import Listing, Paging
from demur.settings import load_settings
from demur.specs.base import RowId, Spec, Text
from demur.specs.moments import PastMoment


def _sha256(text: str) -> str:
    """A bare hash, or the hash in a head that one of this installation's keys has signed."""
    if signed := signed_heads.find_all(text):
        if len(signed) > 1:
            raise ValueError(
                "give one signed head, or check them all by `demur audit verify-heads`"
            )
        return signed_heads.verified(signed[0], keys.public_keys(load_settings())).head
    text = text.strip().lower()
    if len(text) != 64 or set(text) - set("0123456789abcdef"):
        raise ValueError("a head hash has 64 hexadecimal digits, as `demur audit head` prints it")
    return text


class EventListing(Paging):
    q: Text = Field(default="", description="Words to find in an event or its subject's name.")
    actor: Text | None = Field(default=None, description="Part of the name of who did it.")
    action: Text | None = Field(default=None, description="The action, such as `deployed`.")
    subject: Text | None = Field(default=None, description="The kind of subject, such as `runs`.")
    subject_id: RowId | None = Field(default=None, description="The subject's id.")
    since: date | None = Field(default=None, description="The first day, in UTC.")
    until: date | None = Field(default=None, description="The last day, in UTC.")
    team: RowId | None = Field(default=None, description="Only this team's events.")


class LiveListing(Paging):
    at: PastMoment = Field(description="The time; in UTC, unless it names a zone.")


class VerificationListing(Listing):
    run_id: RowId | None = Field(default=None, description="Only the replays of this run.")


class CheckSpec(Spec):
    head: Annotated[str, AfterValidator(_sha256)] | None = Field(
        default=None, title="A head hash that you kept"
    )
    """With a hash or a signed head, the check also finds a chain that was cut or rewritten."""
