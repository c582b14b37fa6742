"""Comparing rows with the fingerprints that events hold of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Table, case, except_, func, select
from sqlalchemy.orm import Session

from demur.store.audit import Action
from demur.store.chain import (
    digest,
    event_hash,
    fingerprints,
    hashed_values,
    is_erasable,
    sealed_columns,
)
from demur.store.findings import Finding, each_row, readable, shown
from demur.store.rows import Base, Sealed, tables_of
from demur.store.tables import AuditEvent

_tables = Base.metadata.tables


# An event that was moved further than this is reported as changed.
_FURTHEST_MOVE = 50
_KEY = re.compile(r"([a-z_]+)/([0-9]{1,18})")


def read_events(session: Session, ids: Sequence[int]) -> dict[int, Any]:
    """The events as plain rows. One that cannot be read is None; one that was changed, absent."""

    def read(some: Sequence[int]) -> dict[int, Any]:
        rows = session.execute(select(AuditEvent.__table__).where(AuditEvent.id.in_(some))).all()
        return {row.id: row for row in rows if row.hash == event_hash(row)}

    return readable(session, read, ids)


def true_number(session: Session, number: int) -> int | None:
    """The number under which a moved event still matches its hash, if that is close by."""

    def read(ids: Sequence[int]) -> dict[int, int | None]:
        event = session.execute(select(AuditEvent.__table__).filter_by(id=ids[0])).one()
        nearby = range(max(number - _FURTHEST_MOVE, 1), number + _FURTHEST_MOVE)
        values = hashed_values(event)
        fitting = (n for n in nearby if digest(values | {"id": n}) == event.hash)
        return {number: next(fitting, None)}

    return readable(session, read, [number])[number]


def changed_event(number: int) -> Finding:
    return Finding.about("changed", "audit_events", number, "was changed: it differs from its hash")


def broken_seals(session: Session, events: Iterable[Any]) -> Iterator[Finding]:
    claims: defaultdict[str, list[tuple[int, object, Any]]] = defaultdict(list)
    for event in events:
        for key, fingerprint in event.seals.items() if isinstance(event.seals, dict) else [("", 0)]:
            if (parts := _KEY.fullmatch(key)) and "id" in getattr(_tables.get(parts[1]), "c", ()):
                claims[parts[1]].append((int(parts[2]), fingerprint, event))
            else:
                yield Finding.about("changed", "audit_events", event.id, "seals no known row")
    for name, rows in claims.items():
        read = partial(_fingerprints, session, _tables[name])
        found = readable(session, read, [row_id for row_id, _, _ in rows])
        for row_id, fingerprint, event in rows:
            when = f"after event {event.id} sealed it"
            if row_id not in found:
                yield Finding.about("removed", name, row_id, f"was removed {when}")
            elif found[row_id] != fingerprint:
                if found[row_id] and found[row_id] == _after_erasures(session, name, row_id, event):
                    continue
                what = "set back to unfinished" if _reopened(session, name, row_id) else "changed"
                how = readable(session, partial(_how, session, name, fingerprint), [row_id])[row_id]
                yield Finding.about("changed", name, row_id, f"was {what} {when}{how or ''}")


def unsealed(name: str, row_id: int) -> Finding:
    return Finding.about("added", name, row_id, "is stored as final, but no event sealed it")


def unsealed_rows(session: Session, name: str) -> Iterator[Finding]:
    """The final rows of a table that no event sealed, or that share an id."""
    table = _tables[name]
    objects = case((func.json_typeof(AuditEvent.seals) == "object", AuditEvent.seals))
    final = select(func.concat(f"{name}/", table.c.id))
    if (ended := _has_ended(name)) is not None:
        final = final.where(ended)
    for (key,) in each_row(session, except_(final, select(func.json_object_keys(objects)))):
        yield unsealed(name, int(key.partition("/")[2]))
    doubled = select(table.c.id).group_by(table.c.id).having(func.count() > 1)
    for (row_id,) in each_row(session, doubled):
        yield Finding.about("added", name, row_id, "is stored more than once")


def unannounced_work(session: Session, name: str) -> Iterator[Finding]:
    """Check that unfinished work, which has no seal yet, has the event that began it."""
    if (ended := _has_ended(name)) is None:
        return
    ids = select(_tables[name].c.id)
    subjects = select(AuditEvent.subject_id).filter_by(subject=name)
    for (row_id,) in each_row(session, except_(ids.where(~ended), subjects)):
        yield Finding.about("added", name, row_id, "was added without an event")
    own_key = func.concat(f"{name}/", AuditEvent.subject_id)
    sealed = subjects.where(func.json_extract_path(AuditEvent.seals, own_key).is_not(None))
    for (row_id,) in each_row(session, except_(subjects, sealed, ids)):
        yield Finding.about("removed", name, row_id, "was removed before it ended")


def _fingerprints(session: Session, table: Table, ids: Sequence[int]) -> dict[int, str]:
    found = fingerprints(session, table, table.c.id.in_(ids))
    return {int(key.partition("/")[2]): fingerprint for key, fingerprint in found.items()}


def _after_erasures(session: Session, name: str, row_id: int, sealing: Any) -> object:
    """The seal that later erasures have put in the place of this event's, one after another.

    It is None if the row has changed in a column that no erasure may touch.
    """
    table, key = _tables[name], f"{name}/{row_id}"
    if not is_erasable(table):
        return None
    lasting = sealing.lasting_seals
    now = fingerprints(session, table, table.c.id == row_id, lasting=True)[key]
    if isinstance(lasting, dict) and lasting.get(key) != now:
        return None
    later = select(AuditEvent.id).filter_by(subject=name, subject_id=row_id, action=Action.ERASED)
    events = read_events(session, session.scalars(later.where(AuditEvent.id > sealing.id)).all())
    seal = sealing.seals[key]
    for _, event in sorted(events.items()):
        with suppress(AttributeError, KeyError, TypeError):  # Such an event is a finding itself.
            seal = event.seals[key] if event.detail["replaces"] == seal else seal
    return seal


def _how(session: Session, name: str, fingerprint: object, ids: Sequence[int]) -> dict[int, str]:
    """Which value changed, if a copy of it from elsewhere makes the row fit its seal again."""
    table, (row_id,) = _tables[name], ids
    row = dict(
        session.execute(select(*sealed_columns(table)).filter_by(id=row_id)).mappings().one()
    )
    told = select(AuditEvent.detail).filter_by(subject=name, subject_id=row_id)
    copies: list[Mapping[Any, Any]] = list(session.scalars(told.order_by(AuditEvent.id).limit(10)))
    for other in (_tables[each] for each in tables_of(Sealed)):
        for key in (*table.foreign_keys, *other.foreign_keys):
            if {key.parent.table, key.column.table} == {table, other}:
                related = select(other).join(table, key.parent == key.column)
                first = related.where(table.c.id == row_id).order_by(other.c.id).limit(1)
                copies += session.execute(first).mappings().all()
    for copy in copies:
        for column in row.keys() & copy.keys():
            if copy[column] != row[column] and digest(row | {column: copy[column]}) == fingerprint:
                old, new = shown(copy[column]), shown(row[column])
                return {row_id: f": its {column} was {old}, and is now {new}"}
    return {row_id: ""}


def _reopened(session: Session, name: str, row_id: int) -> bool:
    if (ended := _has_ended(name)) is None:
        return False
    query = select(~ended).where(_tables[name].c.id == row_id)
    return bool(readable(session, lambda _: {row_id: session.scalar(query)}, [row_id])[row_id])


def _has_ended(name: str) -> ColumnElement[bool] | None:
    return tables_of(Sealed).get(name, Sealed).has_ended()
