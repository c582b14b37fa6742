"""Looking at review queues. Looking claims no case."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from pydantic import Field
from sqlalchemy import Result, func, select
from sqlalchemy import case as sql_case
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import paginate
from demur.catalogue.requests import PageNumber
from demur.files.single import Value
from demur.outputs.packed import cell_of
from demur.reviewing.blinding import blinded, dataset_columns
from demur.reviewing.tables import AnswerRow, ClaimRow, SkipRow
from demur.reviewing.waiting import Waiting, count_waiting, has_waiting
from demur.serving.deployments import Reference, find_deployment
from demur.serving.labels import latest_label
from demur.serving.live import logged_reasons, version_model
from demur.serving.tables import CASE_TIME, DeploymentRow, LabelRow, PredictionRow
from demur.store.views import Page, View

UNDO_WITHIN = timedelta(hours=1)


class HeldCase(View):
    id: str = Field(description="The case's id.")
    prediction_id: int
    time: datetime = Field(description="The case's own time, or else when it was answered.")
    held_until: datetime = Field(description="From then on, someone else may be given the case.")
    spot_check: bool = Field(description="False for a rejected case.")
    inputs: dict[str, Value] = Field(
        description="A spot check's lack those that hold a model's scores or answers, or the label."
    )
    hidden: list[str] = Field(description="The names of those inputs that were left out.")
    predicted: str | None = Field(description="The classifier's answer; null for a spot check.")
    score: float | None = Field(description="The gate's score; null for a spot check.")
    reasons: list[str] = Field(description="Why the case was rejected, sentence by sentence.")


class Review(View):
    """An answer, beside what the model had said."""

    id: str = Field(description="The case's id.")
    prediction_id: int
    spot_check: bool
    label: str = Field(description="The answer, as it was stored.")
    predicted: str | None = Field(
        description="The classifier's answer. It is null for a spot check, whose label could "
        "otherwise be undone and made to agree."
    )


class QueueSummary(View):
    deployment_id: int
    name: str
    team: str
    waiting: Waiting


class Queue(QueueSummary):
    """A deployment's queue, as it stands for the caller."""

    classes: list[str] = Field(description="The live model's, in one order for every case.")
    case: HeldCase | None = Field(description="The case that the caller holds, if any.")
    last: Review | None = Field(description="The caller's latest answer, while it can be undone.")
    skipped: int = Field(description="Waiting cases that the caller has set aside.")
    held_by_others: int = Field(description="Waiting cases that other people hold.")

    @property
    def free(self) -> int:
        """How many cases the caller could be given."""
        return max(self.waiting.total - self.skipped - self.held_by_others, 0)


def list_queues(caller: Caller, paging: PageNumber) -> Page[QueueSummary]:
    """The deployments that have cases waiting, by name. Archived ones are left out."""
    query = select(DeploymentRow).where(
        caller.sees(DeploymentRow), DeploymentRow.archived_at.is_(None), has_waiting()
    )

    def views(found: Result[Any]) -> Iterator[QueueSummary]:
        return (_summary(session, deployment) for deployment in found.scalars().all())

    with caller.reading() as session:
        by_name = query.order_by(func.lower(DeploymentRow.name), DeploymentRow.id)
        return paginate(session, by_name, paging, views)


def get_queue(caller: Caller, reference: Reference) -> Queue:
    with caller.reading() as session:
        deployment = find_deployment(session, caller, reference)
        skipped = select(SkipRow.prediction_id).where(SkipRow.of(deployment.id, caller.user_id))
        held = select(ClaimRow.prediction_id).where(
            ClaimRow.deployment_id == deployment.id,
            ClaimRow.user_id != caller.user_id,
            ClaimRow.expires_at > func.now(),
            ClaimRow.prediction_id.not_in(skipped),
        )

        def unlabelled(ids: Any) -> int:
            key = ids.subquery().c.prediction_id
            return session.scalars(select(func.count(key)).where(latest_label(key).is_(None))).one()

        classes = version_model(session, deployment.id, deployment.version).classes
        return Queue(
            **dict(_summary(session, deployment)),
            classes=sorted(classes, key=_numbers_first),
            case=_held_case(session, deployment.id, caller.user_id) if caller.can_review else None,
            last=last_review(session, deployment.id, caller.user_id) if caller.can_review else None,
            skipped=unlabelled(skipped),
            held_by_others=unlabelled(held),
        )


def last_review(session: Session, deployment_id: int, user_id: int) -> Review | None:
    """The latest of a person's recent answers that is still its case's label."""
    case = PredictionRow
    newest = select(func.max(LabelRow.id)).where(LabelRow.prediction_id == AnswerRow.prediction_id)
    query = (
        select(case.case_id.label("id"), AnswerRow.prediction_id, LabelRow.label)
        .add_columns(sql_case((case.rejected, case.predicted)).label("predicted"))
        .add_columns((~case.rejected).label("spot_check"))
        .join_from(AnswerRow, LabelRow, LabelRow.id == AnswerRow.label_id)
        .join(case, case.id == AnswerRow.prediction_id)
        .where(AnswerRow.of(deployment_id, user_id), LabelRow.created_at > func.now() - UNDO_WITHIN)
        .where(AnswerRow.label_id == newest.correlate(AnswerRow).scalar_subquery())
    )
    row = session.execute(query.order_by(AnswerRow.label_id.desc()).limit(1)).first()
    return Review.model_validate(row) if row else None


def _summary(session: Session, deployment: DeploymentRow) -> QueueSummary:
    return QueueSummary(
        deployment_id=deployment.id,
        name=deployment.name,
        team=deployment.team,
        waiting=count_waiting(session, deployment.id),
    )


def _held_case(session: Session, deployment_id: int, user_id: int) -> HeldCase | None:
    query = (
        select(*PredictionRow.__table__.c, CASE_TIME.label("time"), ClaimRow.expires_at)
        .join_from(ClaimRow, PredictionRow, PredictionRow.id == ClaimRow.prediction_id)
        .where(ClaimRow.of(deployment_id, user_id), ClaimRow.expires_at > func.now())
        .where(latest_label(ClaimRow.prediction_id).is_(None), PredictionRow.inputs.is_not(None))
    )
    row = session.execute(query.order_by(ClaimRow.expires_at.desc()).limit(1)).mappings().first()
    if row is None:
        return None
    inputs, rejected = row["inputs"], row["rejected"]
    if not rejected:
        model = version_model(session, deployment_id, row["version"])
        inputs = blinded(inputs, model, dataset_columns(session, deployment_id))
    return HeldCase(
        id=row["case_id"],
        prediction_id=row["id"],
        time=row["time"],
        held_until=row["expires_at"],
        spot_check=not rejected,
        inputs=inputs,
        hidden=sorted({cell_of(name) for name in row["inputs"] if name not in inputs}),
        predicted=row["predicted"] if rejected else None,
        score=row["score"] if rejected else None,
        reasons=logged_reasons(session, deployment_id, [row])[0],
    )


def _numbers_first(name: str) -> tuple[bool, int, str, str]:
    """An order in which 2 comes before 10."""
    return not name.isdecimal(), len(name) * name.isdecimal(), name.casefold(), name
