"""An event's challenger runs in shadow for as long as the event is pending."""

from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.experiment.spec import ExperimentSpec
from demur.monitoring.shadows import Shadow, in_shadow
from demur.profiles.tables import ProfileRow
from demur.retraining.ledger import outdated
from demur.retraining.policies import policy_of
from demur.retraining.tables import EventRow
from demur.runs.tables import ModelRow, RunRow
from demur.serving.tables import DeploymentRow
from demur.settings import Settings
from demur.store.findings import snapshot


def get_event_shadow(caller: Caller, event_id: int) -> Shadow | None:
    with snapshot(caller.db) as session:
        return shadow_of(session, caller.db.settings, caller.get(session, EventRow, event_id))


def shadow_of(session: Session, settings: Settings, event: EventRow) -> Shadow | None:
    """On the cases that came after the snapshot. None unless it is pending, or if it votes."""
    deployment = session.get_one(DeploymentRow, event.deployment_id)
    if event.status != "pending" or outdated(deployment, event) or _votes(session, event):
        return None
    challenger, run = session.get_one(ModelRow, event.challenger_id), _run(session, event)
    profile = session.get_one(ProfileRow, challenger.profile_id)
    due = labels_due(session, event)
    return in_shadow(session, settings, deployment, challenger, run.created_at, profile, due)


def labels_due(session: Session, event: EventRow) -> int:
    """How many labelled cases the challenger must answer in shadow before it is promoted."""
    due = policy_of(session, event).shadow_labels
    return due if due and not _votes(session, event) else 0


def _run(session: Session, event: EventRow) -> RunRow:
    return session.get_one(RunRow, event.run_id)


def _votes(session: Session, event: EventRow) -> bool:
    return bool(ExperimentSpec.stored(_run(session, event).spec).vote_window)
