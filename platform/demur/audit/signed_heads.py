"""A signed head: one word of text, which survives a shell, a mail and a chat unchanged."""

import re
from datetime import UTC, datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import Field

from demur.audit.keys import PublicKeys, has_signed, key_id
from demur.errors import InputError
from demur.store.views import View

PREFIX = "demur-head-1."
_WORD = re.compile(re.escape(PREFIX) + r"[0-9A-Za-z.]*")
_SOFT_LINE_BREAK = re.compile(r"=\r?\n")
"""How a saved mail wraps a long line."""
_PARTS = re.compile(
    re.escape(PREFIX) + r"(?P<events>[0-9]{1,18})\.(?P<head>[0-9a-f]{64})\."
    r"(?P<time>[0-9]{8}T[0-9]{6}Z)\.(?P<key>[0-9a-f]{16})\.(?P<signature>[0-9a-f]{128})"
)


class SignedHead(View):
    events: int
    head: str
    signed_at: datetime
    key_id: str
    signed_head: str = Field(description="All the above with their signature. Keep this.")


def sign(key: Ed25519PrivateKey, events: int, head: str) -> SignedHead:
    now, name = datetime.now(UTC).replace(microsecond=0), key_id(key.public_key())
    message = f"{PREFIX}{events}.{head}.{now:%Y%m%dT%H%M%SZ}.{name}"
    word = f"{message}.{key.sign(message.encode()).hex()}"
    return SignedHead(events=events, head=head, signed_at=now, key_id=name, signed_head=word)


def find_all(text: str) -> list[str]:
    """Each distinct signed head in a text, such as a file of them, a mail or a webhook's body."""
    words = _WORD.findall(_SOFT_LINE_BREAK.sub("", text))
    return list(dict.fromkeys(word.rstrip(".") for word in words))


def verified(word: str, keys: PublicKeys) -> SignedHead:
    if (parts := _PARTS.fullmatch(word)) is None:
        raise InputError("The signed head is cut short or damaged.")
    if (key := keys.get(parts["key"])) is None:
        raise InputError(f"The signed head names the key {parts['key']}, which is not known.")
    message = word.rpartition(".")[0].encode()
    if not has_signed(key, bytes.fromhex(parts["signature"]), message):
        raise InputError("The signed head does not match its signature.")
    return SignedHead(
        events=int(parts["events"]),
        head=parts["head"],
        signed_at=datetime.fromisoformat(parts["time"]),
        key_id=parts["key"],
        signed_head=word,
    )
