"""Checking the whole record: the chain of events, and everything that the events sealed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from pydantic import Field, computed_field
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.audit import seals
from demur.audit.checks import changed_blobs, changed_logged_columns
from demur.audit.requests import CheckSpec
from demur.store import chain
from demur.store.database import Database
from demur.store.findings import Finding, FindingKind, guarded, snapshot, streamed, subjects_checks
from demur.store.rows import Sealed, tables_of
from demur.store.tables import AuditEvent
from demur.store.views import View

MOST_FINDINGS = 1000


class Head(View):
    events: int
    head: str = Field(description="The latest event's hash, which covers all earlier events.")


class Integrity(View):
    events: int
    head: str | None = Field(description="The hash of the last event that is intact.")
    kept_head_event: int | None = Field(description="The event that has the kept hash, if any.")
    findings: list[Finding] = Field(description=f"The first {MOST_FINDINGS:,}.")
    more_findings: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def intact(self) -> bool:
        return not self.findings


def get_head(caller: Caller) -> Head:
    caller.require_overseer()
    with caller.reading() as session:
        number, latest = chain.head(session)
    return Head(events=number, head=latest)


def check_record(caller: Caller, spec: CheckSpec) -> Integrity:
    """Check everything in this process, and write nothing."""
    caller.require_overseer()
    return examine(caller.db, spec.head)


def examine(
    db: Database, kept_head: str | None, pulse: Callable[[], None] = lambda: None
) -> Integrity:
    """Check the record. `pulse` is called between the steps, and may raise to stop the check."""
    with snapshot(db) as session:
        walk = Examination(session, kept_head, pulse)
        found = walk.findings()
        findings = list(islice(found, MOST_FINDINGS))
        return Integrity(
            more_findings=sum(1 for _ in found),
            findings=findings,
            events=walk.events,
            head=walk.head,
            kept_head_event=walk.kept_head_event,
        )


def _steps(session: Session) -> Iterator[tuple[str, Iterator[Finding]]]:
    for step in (
        seals.unsealed_rows,
        seals.unannounced_work,
        changed_blobs,
        changed_logged_columns,
    ):
        for name in tables_of(Sealed):
            yield name, step(session, name)
    for name, own in subjects_checks():
        yield name, own(session)


@dataclass
class Examination:
    session: Session
    kept_head: str | None
    pulse: Callable[[], object] = bool
    events: int = 0
    head: str | None = None
    kept_head_event: int | None = None

    def findings(self) -> Iterator[Finding]:
        for table, step in [("audit_events", self._walk()), *_steps(self.session)]:
            self.pulse()
            yield from guarded(self.session, table, step)

    def _walk(self) -> Iterator[Finding]:
        """One pass along the chain, which checks each event and the rows that it sealed."""
        last = 0
        link: str | None = chain.GENESIS  # None after an event that cannot be trusted.
        for ids in streamed(self.session, select(AuditEvent.id).order_by(AuditEvent.id)):
            self.pulse()
            intact = seals.read_events(self.session, [number for (number,) in ids])
            for (number,) in ids:
                event = intact.get(number)
                if number != last + 1:
                    yield _gap(last, number)
                if event is None:
                    yield self._altered(number)
                elif number == last + 1 and link not in (None, event.previous_hash):
                    predicate = "does not follow the event before it: one of them was replaced"
                    yield Finding.about("reordered", "audit_events", number, predicate)
                last, link = max(last, number), event.hash if event else None
                self.events, self.head = self.events + 1, link or self.head
                if link and link == self.kept_head:
                    self.kept_head_event = number
            yield from seals.broken_seals(self.session, filter(None, intact.values()))
        yield from self._ending()

    def _altered(self, number: int) -> Finding:
        if (origin := seals.true_number(self.session, number)) is not None:
            predicate = f"is out of order: it was recorded as event {origin}"
            return Finding.about("reordered", "audit_events", number, predicate)
        return seals.changed_event(number)

    def _ending(self) -> Iterator[Finding]:
        if not self.events:
            yield _about_chain("removed", "The log is empty: every event was removed.")
        if self.kept_head and self.kept_head_event is None:
            yield _about_chain(
                "cut",
                "No intact event has the head hash that you kept. Events were cut from the end, "
                "or the chain was rewritten, or the hash is another installation's.",
            )


def _gap(last: int, number: int) -> Finding:
    if number <= last:
        return Finding.about("added", "audit_events", number, "has a number that is not its own")
    if number == last + 2:
        return Finding.about("removed", "audit_events", last + 1, "was removed")
    return _about_chain("removed", f"Events {last + 1} to {number - 1} were removed.")


def _about_chain(kind: FindingKind, message: str) -> Finding:
    return Finding(kind=kind, subject="audit_events", subject_id=None, message=message)
