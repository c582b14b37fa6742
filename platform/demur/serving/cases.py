"""Finding logged predictions, each with its label, at a cost that does not grow with the log."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import aliased

from demur.accounts.caller import Caller
from demur.accounts.tables import User
from demur.errors import NotFoundError
from demur.files.single import Value
from demur.method.explaining import as_reason
from demur.serving.deployments import Reference, find_deployment
from demur.serving.labels import latest_label
from demur.serving.live import logged_reasons
from demur.serving.predictions import Answer
from demur.serving.requests import CaseListing
from demur.serving.tables import (
    HAS_INPUTS,
    IS_SPOT_CHECK,
    BacklogRow,
    DeploymentRow,
    LabelRow,
    Outcome,
    OutcomeRow,
    PredictionRow,
    UnlabelledRow,
)
from demur.store.database import among
from demur.store.views import View
from demur.values import spellings_of

_PADDING = ("", " ", "  ", "\t", "\n", "\r", "\r\n", "\N{NO-BREAK SPACE}")


class PredictionView(Answer):
    deployment_id: int
    case_time: datetime | None
    stream: str | None
    upstream_version: str | None
    spot_chance: float | None = Field(description="The chance that it had of a spot check.")
    inputs: dict[str, Value]
    erased: Literal["inputs", "all"] | None = Field(
        description="`inputs` once those have expired, and `all` if its id was erased too."
    )
    label: str | None
    outcome: Outcome | None = Field(
        description="Null until a worker has processed the latest label."
    )


class LabelView(View):
    label: str | None = Field(description="Null where the label before it was withdrawn.")
    author: str
    created_at: datetime


class PredictionRecord(PredictionView):
    author: str
    reasons: list[str] = Field(description="Its `reason`, sentence by sentence.")
    labels: list[LabelView] = Field(description="The history of its label, latest first.")


class Predictions(View):
    items: list[PredictionView]
    next: int | None = Field(description="The `before` of the next page; null on the last.")


def list_predictions(caller: Caller, reference: Reference, listing: CaseListing) -> Predictions:
    with caller.reading() as session:
        deployment = find_deployment(session, caller, reference)
        query = _with_labels().where(PredictionRow.deployment_id == deployment.id)
        filters = list(_filters(deployment.id, listing))
        if _wants_only_unlabelled(listing):
            ids = session.scalars(_unlabelled(deployment.id, listing)).all()
            filters = [PredictionRow.id.in_(ids)]
        query = _newest_first(query.where(*filters), listing)
        rows = session.execute(query.limit(listing.per_page + 1)).mappings().all()
        reasons = logged_reasons(session, deployment.id, rows)
        found = [
            PredictionView.model_validate({**row, "reason": as_reason(why)})
            for row, why in zip(rows, reasons, strict=True)
        ]
    items = found[: listing.per_page]
    return Predictions(items=items, next=items[-1].prediction_id if found != items else None)


def id_as_sent(caller: Caller, reference: Reference, typed: str) -> str:
    """The stored id that a typed one means, since spaces at either end are invisible."""
    spellings = [*spellings_of(typed), *(a + typed.strip() + b for a in _PADDING for b in _PADDING)]
    with caller.reading() as session:
        deployment = find_deployment(session, caller, reference)
        query = sa.select(PredictionRow.case_id).filter_by(deployment_id=deployment.id)
        sent = set(session.scalars(query.where(among(PredictionRow.case_id, spellings))))
    return next((spelling for spelling in spellings if spelling in sent), typed)


def every_prediction(
    caller: Caller, reference: Reference, listing: CaseListing
) -> Iterator[PredictionView]:
    before = None
    while True:
        paged = listing.model_copy(update={"before": before, "per_page": 1000})
        page = list_predictions(caller, reference, paged)
        yield from page.items
        if (before := page.next) is None:
            return


def get_prediction(caller: Caller, prediction_id: int) -> PredictionRecord:
    query = (
        _with_labels()
        .add_columns(User.name.label("author"))
        .join_from(PredictionRow, User, User.id == PredictionRow.author_id)
        .join(DeploymentRow, DeploymentRow.id == PredictionRow.deployment_id)
        .where(PredictionRow.id == prediction_id, caller.sees(DeploymentRow))
    )
    history = (
        sa.select(LabelRow.label, LabelRow.created_at, User.name.label("author"))
        .join(User, User.id == LabelRow.author_id)
        .where(LabelRow.prediction_id == prediction_id)
        .order_by(LabelRow.id.desc())
    )
    with caller.reading() as session:
        if (row := session.execute(query).mappings().first()) is None:
            raise NotFoundError(f"There is no prediction {prediction_id}.")
        labels = [LabelView.model_validate(each) for each in session.execute(history)]
        (reasons,) = logged_reasons(session, row["deployment_id"], [row])
        told = {"labels": labels, "reasons": reasons, "reason": as_reason(reasons)}
        return PredictionRecord.model_validate(dict(row) | told)


def _with_labels() -> sa.Select[Any]:
    label = latest_label(PredictionRow.id)
    outcome = sa.select(OutcomeRow.outcome).where(
        OutcomeRow.prediction_id == PredictionRow.id, OutcomeRow.label == label
    )
    row = PredictionRow
    shown = {
        "prediction_id": row.id,
        "case_id": sa.func.coalesce(row.case_id, sa.func.concat("(erased ", row.id, ")")),
        "inputs": sa.func.coalesce(row.inputs, sa.func.json_build_object()),
        "erased": sa.case((row.case_id.is_(None), "all"), (~HAS_INPUTS, "inputs")),
    }
    logged = sa.select(*(column for column in row.__table__.c if column.name not in shown))
    logged = logged.add_columns(*(column.label(name) for name, column in shown.items()))
    return logged.add_columns(label.label("label"), outcome.scalar_subquery().label("outcome"))


def _filters(deployment_id: int, listing: CaseListing) -> Iterator[sa.ColumnElement[bool]]:
    row = PredictionRow
    for column, text in ((row.case_id, listing.id), (row.predicted, listing.predicted)):
        if text is not None:
            yield column.in_(spellings_of(text))
    if listing.version:
        yield row.version == listing.version
    if listing.verdict:
        yield row.rejected.expression if listing.verdict == "rejected" else ~row.rejected
    if listing.spot_check is not None:
        yield IS_SPOT_CHECK if listing.spot_check else ~IS_SPOT_CHECK
    if listing.since:
        yield row.created_at >= listing.since
    if listing.until:
        yield row.created_at <= listing.until
    yield from _label_filters(deployment_id, listing)


def _label_filters(deployment_id: int, listing: CaseListing) -> Iterator[sa.ColumnElement[bool]]:
    row = PredictionRow
    later = aliased(LabelRow)
    withdrawn = sa.exists().where(
        later.deployment_id == deployment_id,
        later.prediction_id == LabelRow.prediction_id,
        later.id >= LabelRow.id,
        later.label.is_(None),
    )
    has_label = sa.exists().where(
        LabelRow.deployment_id == deployment_id, LabelRow.prediction_id == row.id, ~withdrawn
    )
    if listing.labelled:
        # Labels come late, so the search starts at the newest case that has one.
        newest = sa.select(sa.func.max(LabelRow.prediction_id)).filter_by(
            deployment_id=deployment_id
        )
        yield has_label & (row.id <= newest.scalar_subquery())
    if listing.unlabelled or listing.labelled is False:
        yield ~has_label
    if listing.outcome:
        judged = sa.select(OutcomeRow.prediction_id).filter_by(deployment_id=deployment_id)
        current = OutcomeRow.label == latest_label(OutcomeRow.prediction_id)
        yield row.id.in_(judged.filter_by(outcome=listing.outcome).where(current))


def _newest_first(query: sa.Select[Any], listing: CaseListing) -> sa.Select[Any]:
    """A span of time is read from the index of times, however far back it lies."""
    timed = listing.since or listing.until
    keys = (PredictionRow.created_at, PredictionRow.id) if timed else (PredictionRow.id,)
    if listing.before and timed:
        last = sa.select(*keys).filter_by(id=listing.before).correlate(None).scalar_subquery()
        query = query.where(sa.tuple_(*keys) < last)
    elif listing.before:
        query = query.where(PredictionRow.id < listing.before)
    return query.order_by(*(key.desc() for key in keys))


def _wants_only_unlabelled(listing: CaseListing) -> bool:
    """Whether the list is that of all unlabelled cases, which have a table of their own."""
    asked = listing.model_dump(exclude_defaults=True, exclude={"verdict", "before", "per_page"})
    return asked in ({"unlabelled": True}, {"labelled": False})


def _unlabelled(deployment_id: int, listing: CaseListing) -> sa.CompoundSelect[int]:
    """The newest ids of each decision and of the backlog, each read from the end of an index.

    A withdrawn label is looked for too, since a worker may not have listed its case again yet.
    """
    decisions = [listing.verdict == "rejected"] if listing.verdict else [False, True]
    waiting = sa.select(BacklogRow.row_id).filter_by(deployment_id=deployment_id, log="predictions")
    settled = sa.select(UnlabelledRow.prediction_id).filter_by(deployment_id=deployment_id)
    withdrawn = sa.select(LabelRow.prediction_id).filter_by(deployment_id=deployment_id, label=None)
    unsettled = sa.select(BacklogRow.row_id).filter_by(deployment_id=deployment_id, log="labels")

    def decided(ids: sa.Select[int]) -> sa.Select[int]:
        own = sa.select(PredictionRow.rejected).where(PredictionRow.id == ids.selected_columns[0])
        return ids.where(own.scalar_subquery().in_(decisions))

    def newest(ids: sa.Select[int]) -> sa.Select[int]:
        key = ids.selected_columns[0]
        ids = ids.where(key < (listing.before or 2**63 - 1), latest_label(key).is_(None))
        return ids.order_by(key.desc()).limit(listing.per_page + 1)

    return sa.union_all(
        newest(decided(waiting)),
        newest(decided(withdrawn.where(LabelRow.id.in_(unsettled)).distinct())),
        *(newest(settled.filter_by(rejected=rejected)) for rejected in decisions),
    )
