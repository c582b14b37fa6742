"""The one way in which a sealed row may change: an erasure rewrites it, and seals it anew."""

from collections.abc import Iterable
from uuid import uuid4

from sqlalchemy import delete, func, select, union
from sqlalchemy.orm import Session

from demur.store.audit import Action, Actor, record
from demur.store.chain import fingerprints
from demur.store.database import lock
from demur.store.rows import Base, Erasable
from demur.store.tables import AuditEvent, BlobChunk

_LOCK = "erasure"


def begin_erasure(session: Session) -> None:
    """Wait for other erasures and for whoever is copying data, and lift the triggers' refusal."""
    lock(session, _LOCK)
    session.execute(select(func.set_config("demur.erasing", "on", True)))


def hold_off_erasure(session: Session) -> None:
    """Whoever stores a copy of data does this first, so that no erasure can miss the copy."""
    lock(session, _LOCK, shared=True)


def latest_erasure(session: Session) -> int | None:
    """Data that was read before this changed may hold what has since been erased."""
    return session.scalar(select(func.max(AuditEvent.subject_id)).filter_by(subject="erasures"))


def rewrite(
    session: Session, caller: Actor | None, erasure_id: int, row: Erasable, **values: object
) -> None:
    """Change erasable columns, at most once in a transaction.

    The salt goes with the old values, so that the old seal can confirm no guess at them.
    """
    table = Base.metadata.tables[row.__tablename__]
    (seal,) = fingerprints(session, table, table.c.id == row.id).values()
    for name, value in (values | {"salt": uuid4()}).items():
        setattr(row, name, value)
    record(session, caller, Action.ERASED, row, seals=[row], erasure_id=erasure_id, replaces=seal)


def drop_blobs(session: Session, digests: Iterable[str]) -> None:
    """Delete these, but for any that a row still names, as another team's copy of a file may."""
    session.flush()
    digests = list(digests)
    columns = (c for table in Base.metadata.tables.values() for c in table.c if "blob" in c.info)
    used = union(*(select(column).where(column.in_(digests)) for column in columns))
    unused = set(digests).difference(session.scalars(used))
    session.execute(delete(BlobChunk).where(BlobChunk.digest.in_(unused)))
