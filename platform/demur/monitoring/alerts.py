"""Finding alerts, acknowledging them, and telling people of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import paginate
from demur.monitoring.requests import AcknowledgementSpec, AlertKind, AlertListing
from demur.monitoring.tables import IS_OPEN, AlertRow, StepRow
from demur.notifications.messages import Message, notify
from demur.serving.tables import DeploymentRow
from demur.store.audit import Action, record
from demur.store.database import lock
from demur.store.views import Page, View


class Step(View):
    created_at: datetime
    author: str | None = Field(description="Null when Demur did it.")
    note: str


class Alert(View):
    id: int
    team_id: int
    deployment_id: int
    deployment: str
    version: int = Field(description="The version that was live when it opened.")
    kind: AlertKind
    summary: str = Field(description="What had changed when it opened.")
    since: datetime = Field(description="When the trouble most likely began.")
    advice: str = Field(description="What to do.")
    created_at: datetime = Field(description="When it opened.")
    acknowledged: Step | None = None
    closed: Step | None = None

    @property
    def status(self) -> str:
        return "closed" if self.closed else "acknowledged" if self.acknowledged else "open"

    def in_words(self) -> str:
        since = f"It began around {self.since.astimezone(UTC):%Y-%m-%d %H:%M} UTC."
        if self.closed:
            return f"{self.closed.note}\n\nThe alert had said: {self.summary}"
        return f"{self.summary} {since}\n\n{self.advice}"


def list_alerts(caller: Caller, listing: AlertListing) -> Page[Alert]:
    """The open ones first, and then the newest."""
    query = select(AlertRow).where(caller.sees(AlertRow))
    if listing.open is not None:
        query = query.where(IS_OPEN if listing.open else ~IS_OPEN)
    with caller.reading() as session:
        if listing.deployment_id:
            deployment = caller.get(session, DeploymentRow, listing.deployment_id)
            query = query.filter_by(deployment_id=deployment.id)
        query = query.order_by(IS_OPEN.desc(), AlertRow.id.desc())
        return paginate(session, query, listing, lambda rows: _views(session, rows.scalars().all()))


def get_alert(caller: Caller, alert_id: int) -> Alert:
    with caller.reading() as session:
        return _views(session, [caller.get(session, AlertRow, alert_id)])[0]


def open_alerts(session: Session, deployment_id: int) -> list[Alert]:
    query = select(AlertRow).filter_by(deployment_id=deployment_id).where(IS_OPEN)
    return _views(session, session.scalars(query.order_by(AlertRow.id)).all())


def count_open(caller: Caller) -> dict[int, Counter[AlertKind]]:
    """The open alerts of each deployment that has any, by kind."""
    counts = defaultdict[int, Counter[AlertKind]](Counter)
    query = select(AlertRow.deployment_id, AlertRow.kind).where(caller.sees(AlertRow), IS_OPEN)
    with caller.reading() as session:
        for deployment_id, kind in session.execute(query.order_by(AlertRow.id)):
            counts[deployment_id][kind] += 1
    return dict(counts)


def acknowledge(caller: Caller, alert_id: int, spec: AcknowledgementSpec) -> Alert:
    """Say that someone is on it. The first to say so stands, and the alert stays open."""
    with caller.writing() as session:
        alert = caller.get(session, AlertRow, alert_id)
        lock(session, "alert", alert.id)
        if _views(session, [alert])[0].status == "open":
            step = StepRow(
                alert_id=alert.id, step="acknowledged", author_id=caller.user_id, note=spec.note
            )
            session.add(step)
            record(session, caller, Action.ACKNOWLEDGED, alert, seals=[step], note=spec.note)
    return get_alert(caller, alert_id)


def announce(session: Session, row: AlertRow) -> None:
    """Tell the destinations that the alert has opened, or has closed."""
    notify(session, _message(_views(session, [row])[0]))


def open_messages(session: Session) -> list[Message]:
    rows = session.scalars(select(AlertRow).where(IS_OPEN).order_by(AlertRow.id)).all()
    return list(map(_message, _views(session, rows)))


def _message(alert: Alert) -> Message:
    return Message(
        kind="alert.closed" if alert.closed else "alert.opened",
        team_id=alert.team_id,
        title=f"{'Closed' if alert.closed else 'Alert'} for {alert.deployment}: {alert.kind}",
        body=alert.in_words(),
        path=f"/alerts/{alert.id}",
        data=alert.model_dump(mode="json"),
    )


def _views(session: Session, rows: Sequence[AlertRow]) -> list[Alert]:
    steps = defaultdict[int, dict[str, Step]](dict)
    theirs = select(StepRow).where(StepRow.alert_id.in_([row.id for row in rows]))
    for step in session.scalars(theirs) if rows else ():
        steps[step.alert_id][step.step] = Step.model_validate(step)
    return [Alert.model_validate(row).model_copy(update=steps[row.id]) for row in rows]
