"""The audit chain's hashes, and appending to it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python
from sqlalchemy import Column, ColumnElement, Table, event, func, select
from sqlalchemy.orm import Session

from demur.store.database import lock
from demur.store.rows import Base, Row
from demur.store.tables import AuditEvent

GENESIS = "0" * 64


def canonical(values: Mapping[str, Any]) -> str:
    """Named values as ASCII JSON with sorted keys and no spaces. Stored hashes fix this form.

    Null values are left out, so a migration can add a nullable column and keep old hashes true.
    """
    present = {name: value for name, value in values.items() if value is not None}
    return json.dumps(present, sort_keys=True, separators=(",", ":"), default=_as_text)


def digest(values: Mapping[str, Any]) -> str:
    return sha256(canonical(values).encode()).hexdigest()


def hashed_values(entry: object) -> dict[str, object]:
    """All that an event's hash covers: every column but the hash itself."""
    names = (column.name for column in AuditEvent.__table__.columns if column.name != "hash")
    return {name: getattr(entry, name) for name in names}


def event_hash(entry: object) -> str:
    return digest(hashed_values(entry))


def head(session: Session) -> tuple[int, str]:
    latest = select(AuditEvent.id, AuditEvent.hash).order_by(AuditEvent.id.desc()).limit(1)
    number, latest_hash = session.execute(latest).first() or (0, GENESIS)
    return number, latest_hash


def sealed_columns(table: Table) -> list[Column[Any]]:
    return [column for column in table.columns if not column.info.get("mutable")]


def is_erasable(table: Table) -> bool:
    return any(column.info.get("erasable") for column in table.columns)


def fingerprints(
    session: Session, table: Table, where: ColumnElement[bool], *, lasting: bool = False
) -> dict[str, str]:
    """The digest of each row's unchanging columns, under a key such as "runs/12".

    The `lasting` one leaves out the columns that an erasure may rewrite.
    """
    columns = [c for c in sealed_columns(table) if not (lasting and c.info.get("erasable"))]
    rows = session.execute(select(*columns).where(where)).mappings()
    return {f"{table.name}/{row['id']}": digest(dict(row)) for row in rows}


def append(session: Session, entry: AuditEvent, seals: Iterable[Row]) -> None:
    """Add an event to the chain as the session commits, with the fingerprints of `seals`.

    Appending last holds the chain's lock for an instant only, and never while waiting for another.
    """
    if "audit" not in session.info:
        session.info["audit"] = []
        event.listen(session, "before_commit", _write_pending)
    session.info["audit"].append(_Pending(entry, list(seals)))


@dataclass(frozen=True)
class _Pending:
    entry: AuditEvent
    seals: list[Row]


def _write_pending(session: Session) -> None:
    if session.in_nested_transaction():
        return
    session.flush()
    pending: list[_Pending] = session.info["audit"]
    for item in pending:
        item.entry.detail = to_jsonable_python(item.entry.detail, inf_nan_mode="null")
        item.entry.seals, lasting = {}, dict[str, str]()
        for name in sorted({row.__tablename__ for row in item.seals}):
            table = Base.metadata.tables[name]
            ids = [row.id for row in item.seals if row.__tablename__ == name]
            item.entry.seals |= fingerprints(session, table, table.c.id.in_(ids))
            if is_erasable(table):
                lasting |= fingerprints(session, table, table.c.id.in_(ids), lasting=True)
        item.entry.lasting_seals = lasting or None

    lock(session, "audit chain")
    number, previous = head(session)
    now = session.execute(select(func.clock_timestamp())).scalar_one()
    for item in pending:
        number += 1
        item.entry.id, item.entry.at, item.entry.previous_hash = number, now, previous
        item.entry.hash = previous = event_hash(item.entry)
        session.add(item.entry)
    pending.clear()


def _as_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, bytes):
        return sha256(value).hexdigest()
    raise TypeError(f"{type(value).__name__} has no canonical text")
