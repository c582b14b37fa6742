"""Checking every signed head that was kept.

The latest alone is not enough: after a rewrite of the log, later heads are signed over the new one.
"""

from sqlalchemy import select

from demur.accounts.caller import Caller
from demur.audit import integrity, signed_heads
from demur.audit.keys import PublicKeys
from demur.audit.requests import CheckSpec
from demur.audit.signed_heads import SignedHead
from demur.errors import InputError
from demur.store.database import among
from demur.store.tables import AuditEvent
from demur.store.views import View


class KeptHeads(View):
    intact: bool
    heads: int
    latest: SignedHead | None
    findings: list[str]


def check_heads(text: str, keys: PublicKeys, caller: Caller | None) -> KeptHeads:
    """Check each head's signature and, given a caller, the whole record against them all."""
    if not (words := signed_heads.find_all(text)):
        raise InputError(f"It holds no signed head. Each begins with {signed_heads.PREFIX}")
    heads, findings = [], []
    for number, word in enumerate(words, 1):
        try:
            heads.append(signed_heads.verified(word, keys))
        except InputError as error:
            findings.append(f"Head {number:,}: {error}")
    if caller:
        findings += _against_the_record(caller, heads)
    return KeptHeads(
        intact=not findings,
        heads=len(words),
        latest=max(heads, key=lambda head: (head.signed_at, head.events), default=None),
        findings=findings[: integrity.MOST_FINDINGS],
    )


def _against_the_record(caller: Caller, heads: list[SignedHead]) -> list[str]:
    caller.require_overseer()
    wanted = among(AuditEvent.id, {head.events for head in heads})
    with caller.reading() as session:
        stored = dict(session.execute(select(AuditEvent.id, AuditEvent.hash).where(wanted)).all())
    findings = [
        f"Event {head.events:,} no longer has the hash that was signed at "
        f"{head.signed_at:%Y-%m-%d %H:%M:%S} UTC: the log was cut or rewritten."
        for head in heads
        if stored.get(head.events) != head.head
    ]
    # The walk must reach the furthest of those hashes, which ties it to the log just read.
    furthest = stored[max(stored)] if stored else None
    record = integrity.check_record(caller, CheckSpec(head=furthest))
    return findings + [finding.message for finding in record.findings]
