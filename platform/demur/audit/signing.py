"""Giving out the public keys, rotating the key, and signing the head and sending it out."""

import os
from pathlib import Path

from pydantic import Field

from demur.accounts.caller import Caller
from demur.accounts.sign_in import host_administrator
from demur.accounts.tables import User
from demur.audit import keys, signed_heads
from demur.audit.integrity import get_head
from demur.audit.jobs import SEND_HEAD, WRITE_HEAD
from demur.audit.signed_heads import SignedHead
from demur.errors import ConflictError
from demur.notifications.destinations import get_destination
from demur.notifications.messages import Message, queue_message
from demur.settings import Settings
from demur.store.audit import Action, record
from demur.store.views import View
from demur.work.attempts import Job

_UNSET = "The worker that took this job lacks {}. Set it for all of them."


class SigningKeys(View):
    key_id: str = Field(description="The key that signs now.")
    earlier_key_ids: list[str]
    pem: str = Field(description="The public halves of all those keys, the one in use first.")


def get_keys(settings: Settings) -> SigningKeys:
    keys.signing_key(settings)
    found = keys.public_keys(settings)
    in_use, *earlier = found
    return SigningKeys(key_id=in_use, earlier_key_ids=earlier, pem=keys.as_pem(found))


def keys_for(caller: Caller) -> SigningKeys:
    return get_keys(caller.db.settings)


def rotate_key(caller: Caller) -> SigningKeys:
    caller.require_administrator()
    with caller.writing() as session:
        user = session.get_one(User, caller.user_id)
        new = keys.replace_key(caller.db.settings).public_key()
        record(session, caller, Action.KEY_ROTATED, user, key_id=keys.key_id(new))
    return get_keys(caller.db.settings)


def sign_head(caller: Caller) -> SignedHead:
    found = get_head(caller)
    return signed_heads.sign(keys.signing_key(caller.db.settings), found.events, found.head)


def send_head_now(caller: Caller) -> SignedHead:
    """Send a signed head to wherever the schedule sends them."""
    caller.require_administrator()
    settings = caller.db.settings
    if not (settings.heads_file or settings.heads_destination):
        raise ConflictError("Set DEMUR_HEADS_FILE or DEMUR_HEADS_DESTINATION to say where it goes.")
    signed = sign_head(caller)
    if settings.heads_file:
        _append(settings.heads_file, signed)
    if settings.heads_destination:
        _queue(caller, settings.heads_destination, signed)
    return signed


@WRITE_HEAD.done_by
def write_head(job: Job, timestamp: int) -> None:
    if not (path := job.db.settings.heads_file):
        raise ConflictError(_UNSET.format("DEMUR_HEADS_FILE"))
    _append(path, sign_head(host_administrator(job.db)))


@SEND_HEAD.done_by
def send_head(job: Job, timestamp: int) -> None:
    if not (name := job.db.settings.heads_destination):
        raise ConflictError(_UNSET.format("DEMUR_HEADS_DESTINATION"))
    caller = host_administrator(job.db)
    _queue(caller, name, sign_head(caller))


def _append(path: Path, signed: SignedHead) -> None:
    try:
        with path.open("a") as file:
            file.write(f"{signed.signed_head}\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise ConflictError(f"Cannot add to {path} (DEMUR_HEADS_FILE): {error.strerror}.") from None


def _queue(caller: Caller, name: str, signed: SignedHead) -> None:
    destination = get_destination(caller, name)
    message = Message(
        kind="audit.head",
        team_id=destination.team_id or caller.require_team(),
        title=f"Demur's audit log, signed at event {signed.events:,}",
        body=f"Keep this, to check the record against it later.\n\n{signed.signed_head}",
        path="/audit/signatures",
        data=signed.model_dump(),
    )
    with caller.writing() as session:
        queue_message(session, message, [destination.id])
