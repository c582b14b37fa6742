"""The evidence that an auditor downloads about one run: its facts, and its files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import PurePath

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.audit.log import LoggedEvent, events_where, hashed_line
from demur.audit.provenance import about, check_run, rows_of_run
from demur.audit.verifications import VerificationView, latest_verification
from demur.datasets import datasets
from demur.datasets.datasets import DatasetView
from demur.errors import ConflictError
from demur.experiment.held_out import held_out_decisions
from demur.experiment.terms import Term, terms_of
from demur.files.export import csv_lines
from demur.method.valuation import value
from demur.profiles import profiles
from demur.profiles.profiles import ProfileView
from demur.runs import models, runs, searches, splits
from demur.runs.execution import load_inputs
from demur.runs.runs import ModelView, RunView
from demur.runs.searches import SearchView
from demur.runs.splits import SplitView
from demur.runs.tables import ModelRow, RunRow, SplitRow
from demur.store import chain
from demur.store.blobs import get_blob
from demur.store.database import driver_connection
from demur.store.findings import Finding, snapshot
from demur.store.rows import Base
from demur.store.tables import AuditEvent
from demur.store.views import View

_EVALUATIONS = """
    COPY (SELECT position, encode(subset, 'hex') AS subset, size, tp, fn, fp, tn, score
          FROM evaluations WHERE search_id = %s ORDER BY position) TO STDOUT (FORMAT csv, HEADER)
"""


class RunEvidence(View):
    exported_at: datetime
    exported_by: str
    head_event: int
    head: str
    run: RunView
    dataset: DatasetView
    split: SplitView
    profiles: list[ProfileView]
    terms: list[list[Term]]
    """For each model, the sums behind its figures. They are left out if the record is damaged."""
    searches: list[SearchView]
    verification: VerificationView | None
    findings: list[Finding]
    events: list[LoggedEvent]


@dataclass(frozen=True)
class Exhibit:
    """One file of the evidence. Its path holds no user's text, so it unpacks safely anywhere."""

    path: str
    description: str
    content: Iterable[bytes]


def get_evidence(caller: Caller, run_id: int) -> RunEvidence:
    run = runs.get_run(caller, run_id)
    if run.status != "succeeded":
        raise ConflictError(f"Run {run_id} has no result to export: it is {run.status}.")
    with snapshot(caller.db) as session:
        row = session.get_one(RunRow, run_id)
        query = events_where(about(rows_of_run(session, row))).order_by(AuditEvent.id)
        events = [LoggedEvent.model_validate(event) for event in session.execute(query)]
        findings, (head_event, head) = check_run(session, row), chain.head(session)
        terms = [] if findings else [_terms(session, row, model) for model in run.models]
    return RunEvidence(
        exported_at=datetime.now(UTC),
        exported_by=caller.name,
        head_event=head_event,
        head=head,
        run=run,
        dataset=datasets.get_dataset(caller, run.dataset_id),
        split=splits.get_split(caller, run.split_id),
        profiles=[profiles.get_profile(caller, each) for each in run.profile_ids],
        terms=terms,
        searches=searches.list_searches(caller, run_id),
        verification=latest_verification(caller, run_id),
        findings=findings,
        events=events,
    )


def exhibits(caller: Caller, evidence: RunEvidence) -> Iterator[Exhibit]:
    """Yield the files of the evidence, with only one in memory at a time."""
    yield from _inputs(caller, evidence)
    for model in evidence.run.models:
        folder, cases = f"models/{model.id}", models.scored_cases(caller, model.id)
        file = models.get_model_file(caller, model.id)
        held = (
            f", with {model.training_rows_held:,} training rows" if model.training_rows_held else ""
        )
        yield Exhibit(f"{folder}/model.demur", f"The classifier and its gate{held}", [file])
        lines = _csv(list(cases.columns), cases.itertuples(index=False))
        yield Exhibit(f"{folder}/verdicts.csv", "Each held-out row's decision", lines)
    for search in evidence.searches:
        rows = _evaluations(caller, search.id)
        yield Exhibit(f"searches/{search.id}.csv", "Every stored evaluation of the search", rows)
    events = (hashed_line(event).encode() for event in evidence.events)
    yield Exhibit("audit/events.jsonl", "The events; a line's SHA-256 is the event's hash", events)
    with caller.reading() as session:
        sealed = list(_sealed_rows(session, evidence.run.id))
    yield Exhibit("audit/rows.jsonl", "The rows; a line's SHA-256 is the row's seal", sealed)
    everything = [evidence.model_dump_json(indent=2).encode()]
    yield Exhibit("run.json", "All that the report shows, and every other figure", everything)


def _terms(session: Session, run: RunRow, model: ModelView) -> list[Term]:
    inputs, row = load_inputs(session, run), session.get_one(ModelRow, model.id)
    scored, classes = models.scored_rows(session, row, inputs), model.report.confusion.classes
    decisions = held_out_decisions(scored, inputs.dataset, inputs.spec, classes, row.gate)
    return terms_of(value(decisions, inputs.profiles[row.position]))


def _inputs(caller: Caller, evidence: RunEvidence) -> Iterator[Exhibit]:
    dataset, split = evidence.dataset, evidence.split
    if dataset.file_blob:
        name, content = datasets.get_file(caller, dataset.id)
        endings = [
            end for end in PurePath(name).suffixes[-2:] if end[1:].isalnum() and end.isascii()
        ]
        yield Exhibit(f"data/upload{''.join(endings)}", "The file as it was uploaded", [content])
    _, content = datasets.get_file(caller, dataset.id, as_read=True)
    yield Exhibit("data/table.parquet", "The table as it was read", [content])
    with caller.reading() as session:
        content = get_blob(session, caller.get(session, SplitRow, split.id).assignment_blob)
    yield Exhibit("split/assignment.bin", "The split as it is stored", [content])
    rows = _csv(["row", "role", "fold"], splits.assignment(caller, split.id))
    yield Exhibit("split/rows.csv", "Each row's role and fold", rows)


def _csv(header: list[str], rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    return (line.encode() for line in csv_lines(header, rows))


def _evaluations(caller: Caller, search_id: int) -> Iterator[bytes]:
    with (
        caller.reading() as session,
        driver_connection(session).cursor().copy(_EVALUATIONS, [search_id]) as copy,
    ):
        lines = iter(copy)
        while block := b"".join(islice(lines, 10_000)):
            yield block


def _sealed_rows(session: Session, run_id: int) -> Iterator[bytes]:
    for name, ids in rows_of_run(session, session.get_one(RunRow, run_id)).items():
        table = Base.metadata.tables[name]
        query = select(*chain.sealed_columns(table)).where(table.c.id.in_(ids)).order_by(table.c.id)
        for row in session.execute(query).mappings():
            yield chain.canonical(dict(row)).encode() + b"\n"
