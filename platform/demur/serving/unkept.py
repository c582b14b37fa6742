"""The columns that a deployment's log leaves out, or once did."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from itertools import zip_longest

from sqlalchemy import ColumnElement, false, or_, select, true
from sqlalchemy.orm import Session

from demur.serving.tables import HAS_INPUTS, DeploymentRow, PredictionRow
from demur.store.audit import Action
from demur.store.tables import AuditEvent

_IN_FLIGHT = timedelta(minutes=1)
"""A case that is being answered while the setting changes may be logged by either setting."""


def is_unkept(name: str, unkept: Sequence[str]) -> bool:
    """Whether the log leaves this column out, as the database's `without_columns` does."""
    names = (name, name.partition("[")[0]) if unkept else ()
    return any(each.strip().lower() == other.lower() for each in names for other in unkept)


def with_whole_inputs(
    session: Session, deployment: DeploymentRow, names: Collection[str]
) -> ColumnElement[bool]:
    """The cases that have their inputs, and came while each of these columns was kept.

    The others were answered with the column, so to read it as empty would misjudge any model.
    """
    if deployment.unkept is None:
        return HAS_INPUTS
    about = {"subject": "deployments", "subject_id": deployment.id}
    query = select(AuditEvent.at, AuditEvent.detail).filter_by(**about)
    events = session.execute(query.filter_by(action=Action.CONFIGURED).order_by(AuditEvent.id))
    changes = [(at, detail["unkept"] or ()) for at, detail in events if "unkept" in detail]
    row = PredictionRow
    return HAS_INPUTS & ~or_(
        false(),
        *(
            (row.created_at > since - _IN_FLIGHT)
            & (true() if until is None else row.created_at < until + _IN_FLIGHT)
            & row.inputs[name].is_(None)
            for (since, unkept), until in zip_longest(changes, (at for at, _ in changes[1:]))
            for name in names
            if is_unkept(name, unkept)
        ),
    )
