"""Where an answer came from: its model, run, profile, split and file, and what was live when."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.audit.log import history_of
from demur.audit.provenance import check_seals
from demur.audit.requests import LiveListing
from demur.catalogue.lists import paginate, sort
from demur.datasets.tables import DatasetRow
from demur.errors import NotFoundError
from demur.profiles.profiles import stored_utilities
from demur.profiles.tables import ProfileRow
from demur.runs.hooks import holds_out_latest_cases
from demur.runs.tables import ModelRow, RunRow, SplitRow
from demur.serving.checks import changed_batches
from demur.serving.sealing import batch_of
from demur.serving.tables import DeploymentRow, PredictionRow, VersionRow
from demur.store.findings import Finding, row_name, snapshot
from demur.store.rows import Json, Row
from demur.store.tables import AuditEvent
from demur.store.views import Page, View

_SETTINGS = ("classifier", "protocol", "seed")


class Step(View):
    subject: str
    subject_id: int
    title: str
    name: str
    at: datetime
    author: str | None
    facts: dict[str, str]
    hashes: dict[str, str] = Field(description="The SHA-256 of what the step's row stands for.")
    sealed_by: int | None = Field(description="The event that sealed it; null if none has.")
    fingerprint: str | None = Field(description="The SHA-256 of the row, as that event holds it.")


class Lineage(View):
    run_id: int
    mismatched: bool = Field(description="Whether the run's last replay did not match.")
    steps: list[Step] = Field(description="From the answer back to the uploaded file.")
    findings: list[Finding] = Field(description="Where these rows differ from their seals.")


class LiveModel(View):
    deployment_id: int
    deployment: str
    archived_at: datetime | None
    version: int
    live_from: datetime
    live_until: datetime | None
    model_id: int
    profile: str
    run_id: int
    run: str
    mismatched: bool


def prediction_lineage(caller: Caller, prediction_id: int) -> Lineage:
    query = select(PredictionRow, DeploymentRow, VersionRow).where(
        PredictionRow.id == prediction_id,
        DeploymentRow.id == PredictionRow.deployment_id,
        VersionRow.deployment_id == DeploymentRow.id,
        VersionRow.number == PredictionRow.version,
        caller.sees(DeploymentRow),
    )
    with snapshot(caller.db) as session:
        if (found := session.execute(query).first()) is None:
            raise NotFoundError(f"There is no prediction {prediction_id}.")
        prediction, deployment, version = found
        model, batch = session.get_one(ModelRow, version.model_id), batch_of(session, prediction)
        answer = _Link(
            prediction,
            f"Case {prediction.case_id}" if prediction.case_id else "An erased case",
            prediction.created_at,
            None,
            {
                "The classifier said": prediction.predicted,
                "The gate": "rejected it" if prediction.rejected else "accepted it",
            },
            {"Its batch": batch.digest if batch else None},
            sealed=(batch, deployment) if batch else None,
        )
        facts = {"Version": f"{version.number}, {version.cause}", "Reason": version.reason}
        served = _Link(
            deployment,
            deployment.name,
            version.live_from,
            version.author,
            facts,
            sealed=(version, deployment),
        )
        findings = list(changed_batches(session, batch.id)) if batch else []
        created = history_of("deployments", deployment.id) & (AuditEvent.action == "created")
        findings += check_seals(session, {"deployments": [deployment.id]}, created)
        return _trace(session, model, [answer, served], findings)


def model_lineage(caller: Caller, model_id: int) -> Lineage:
    with snapshot(caller.db) as session:
        return _trace(session, caller.get(session, ModelRow, model_id), [], [])


def live_models(caller: Caller, listing: LiveListing) -> Page[LiveModel]:
    following = func.lead(VersionRow.live_from).over(
        partition_by=VersionRow.deployment_id, order_by=VersionRow.number
    )
    spans = select(*VersionRow.__table__.c, following.label("live_until")).subquery()
    query = (
        select(DeploymentRow.name.label("deployment"), DeploymentRow.archived_at)
        .add_columns(spans.c.deployment_id, spans.c.number.label("version"), spans.c.model_id)
        .add_columns(spans.c.live_from, spans.c.live_until, ModelRow.run_id)
        .add_columns(ModelRow.name.label("run"), ModelRow.profile.label("profile"))
        .add_columns(ModelRow.mismatched.label("mismatched"))
        .join_from(DeploymentRow, spans, spans.c.deployment_id == DeploymentRow.id)
        .join(ModelRow, ModelRow.id == spans.c.model_id)
        .where(caller.sees(DeploymentRow), spans.c.live_from <= listing.at)
        .where(spans.c.live_until.is_(None) | (spans.c.live_until > listing.at))
    )
    sorts = {"deployment": DeploymentRow.name, "live_from": spans.c.live_from}
    ordered = sort(query, listing, sorts, DeploymentRow.name.asc(), DeploymentRow.id.asc())
    with caller.reading() as session:
        return paginate(session, ordered, listing, partial(map, LiveModel.model_validate))


class _Making(View):
    """Lenient, so that a run whose settings were tampered with still shows its lineage."""

    spec: Json
    versions: Json | None


@dataclass(frozen=True)
class _Link:
    row: Row
    name: str
    at: datetime
    author: str | None
    facts: Mapping[str, str | None]
    hashes: Mapping[str, str | None] = field(default_factory=dict)
    sealed: tuple[Row, Row] | None = None
    """The row whose seal vouches for this step, and the subject of the event that sealed it."""


def _trace(
    session: Session, model: ModelRow, first: list[_Link], findings: list[Finding]
) -> Lineage:
    links = [*first, *_links(session, model)]
    steps = [_step(session, link) for link in links]
    rows = {link.sealed[0].__tablename__: [link.sealed[0].id] for link in links if link.sealed}
    events = AuditEvent.id.in_([step.sealed_by for step in steps if step.sealed_by])
    findings = [*findings, *check_seals(session, rows, events)]
    return Lineage(run_id=model.run_id, mismatched=model.mismatched, steps=steps, findings=findings)


def _links(session: Session, model: ModelRow) -> Iterator[_Link]:
    def link(
        row: ModelRow | RunRow | ProfileRow | SplitRow | DatasetRow,
        facts: Mapping[str, str | None],
        hashes: Mapping[str, str | None],
    ) -> _Link:
        sealed = row, run if row is model else row
        return _Link(row, row.name, row.created_at, row.author, facts, hashes, sealed)

    run = session.get_one(RunRow, model.run_id)
    profile = session.get_one(ProfileRow, model.profile_id)
    split = session.get_one(SplitRow, run.split_id)
    data = session.get_one(DatasetRow, run.dataset_id)
    yield link(
        model,
        {
            "Gate": model.gate,
            "Held-out delivered utility": None
            if model.delivered is None
            else f"{model.delivered:.4f}",
            "Held-out net gain": f"{model.net_gain:+z.4f}, {model.verdict}",
        },
        {"Model file": model.model_blob, "Held-out decisions": model.cases_blob},
    )
    made = _Making.model_validate(run)
    settings = {name.capitalize(): str(made.spec.get(name)) for name in _SETTINGS}
    libraries = ", ".join(f"{name} {version}" for name, version in (made.versions or {}).items())
    yield link(run, {**settings, "Libraries": libraries}, {})
    utilities = str(stored_utilities(profile.utilities))
    facts = {"Version": str(profile.version), "Utilities": utilities}
    yield link(profile, {**facts, "Rationale": profile.rationale}, {})
    sides = f"{split.training_rows:,} for training, {split.held_out_rows:,} held out"
    divided = link(split, {"Rows": sides}, {"Assignment of rows": split.assignment_blob})
    # A split is shared by all runs that divide the rows alike, and named after the first.
    window = holds_out_latest_cases(session, run)
    how = "the latest cases held out" if window else str(made.spec.get("split"))
    yield replace(divided, name=f"{data.name}: {how}")
    file = data.file_name or "None: it is a snapshot of labelled cases"
    if data.copy_of:
        file = f"None: it is dataset {data.copy_of} without its erased rows"
    erased = data.erased_rows and f"{data.erased_rows:,}"
    yield link(
        data,
        {"Version": str(data.version), "Rows": f"{data.rows:,}", "File": file}
        | {"Erased rows": erased or None},
        {"Table as read": data.content_hash, "File as uploaded": data.file_blob},
    )


def _step(session: Session, link: _Link) -> Step:
    number = fingerprint = None
    if link.sealed:
        row, subject = link.sealed
        seal = func.json_extract_path_text(AuditEvent.seals, f"{row.__tablename__}/{row.id}")
        query = select(AuditEvent.id, seal).where(seal.is_not(None)).order_by(AuditEvent.id)
        query = query.filter_by(subject=subject.__tablename__, subject_id=subject.id)
        number, fingerprint = session.execute(query.limit(1)).first() or (None, None)
    return Step(
        subject=link.row.__tablename__,
        subject_id=link.row.id,
        title=row_name(link.row.__tablename__, link.row.id),
        name=link.name,
        at=link.at,
        author=link.author,
        facts={name: text for name, text in link.facts.items() if text},
        hashes={name: text for name, text in link.hashes.items() if text},
        sealed_by=number,
        fingerprint=fingerprint,
    )
