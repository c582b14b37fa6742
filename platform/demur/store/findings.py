"""What a check of the record finds, and reading rows that may have been made unreadable."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

import psycopg
from sqlalchemy import Executable, text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from demur.store.database import Database
from demur.store.rows import Row, tables_of
from demur.store.subjects import import_from_subjects
from demur.store.views import View

Value = TypeVar("Value")
FindingKind = Literal["changed", "removed", "reordered", "added", "cut", "unreadable"]

_OUTAGES = (OperationalError, psycopg.OperationalError)


class Finding(View):
    kind: FindingKind
    subject: str
    """The table in which it was found."""
    subject_id: int | None
    message: str

    @classmethod
    def about(cls, kind: FindingKind, table: str, row_id: int, predicate: str) -> "Finding":
        message = f"{row_name(table, row_id)} {predicate}."
        return cls(kind=kind, subject=table, subject_id=row_id, message=message)


Check = Callable[[Session], Iterator[Finding]]
AnyCheck = TypeVar("AnyCheck", bound=Check)
_checks: list[tuple[str, Check]] = []


def check(table: str) -> Callable[[AnyCheck], AnyCheck]:
    """Add a function of a subject's `checks` module to every check of the record."""

    def add(function: AnyCheck) -> AnyCheck:
        _checks.append((table, function))
        return function

    return add


def subjects_checks() -> list[tuple[str, Check]]:
    """What the subjects check besides seals, stored bytes and logged columns, by table."""
    import_from_subjects("checks")
    return _checks


def row_name(table: str, row_id: int) -> str:
    noun = getattr(tables_of(Row).get(table), "noun", "event" if table == "audit_events" else table)
    return f"{noun[:1].upper()}{noun[1:]} {row_id}"


def shown(value: object) -> str:
    """A stored value as a finding quotes it: cut short, and with anything invisible spelled out."""
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f} UTC"
    text = "nothing" if value is None else repr(value)
    return text if len(text) <= 120 else f"{text[:119]}…"


@contextmanager
def snapshot(db: Database) -> Iterator[Session]:
    """A session that sees the database as of one instant, and blocks no writer."""
    with db.transaction() as session:
        session.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"))
        yield session


def streamed(session: Session, query: Executable, rows: int = 200) -> Iterator[Sequence[Any]]:
    """The rows of a query, a few at a time, through a cursor on the server."""
    with session.execute(query.execution_options(yield_per=rows)) as result:
        yield from result.partitions()


def each_row(session: Session, query: Executable) -> Iterator[Any]:
    for rows in streamed(session, query):
        yield from rows


def guarded(session: Session, table: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A table too damaged to read is one more finding, after which the check goes on."""
    try:
        with session.begin_nested():
            yield from findings
    except _OUTAGES:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]
        message = f"The table {table} could not be checked to its end: {reason!a:.200}."
        yield Finding(kind="unreadable", subject=table, subject_id=None, message=message)


def readable(
    session: Session, read: Callable[[Sequence[int]], dict[int, Value]], ids: Sequence[int]
) -> dict[int, Value | None]:
    """What `read` gives for these ids, with None for each row that it cannot read."""
    try:
        with session.begin_nested():
            return dict(read(ids))
    except _OUTAGES:
        raise
    except Exception:
        if len(ids) == 1:
            return {ids[0]: None}
    return {key: value for one in ids for key, value in readable(session, read, [one]).items()}
