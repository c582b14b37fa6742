"""What people do: ask for retraining, approve or decline its result, and roll back."""

from uuid import uuid4

from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import ConflictError, ForbiddenError
from demur.retraining import ledger
from demur.retraining.events import EventView, get_event, replay_switches
from demur.retraining.hooks import queue_review
from demur.retraining.requests import ApprovalSpec, ReasonSpec, RollbackSpec
from demur.retraining.second_person import barred, refuse_unapproved
from demur.retraining.shadowing import labels_due, shadow_of
from demur.retraining.tables import EventRow
from demur.runs.tables import ModelRow
from demur.serving import deployments
from demur.serving.tables import DeploymentRow


def retrain(caller: Caller, reference: deployments.Reference, spec: ReasonSpec) -> EventView:
    """Ask for retraining. A request joins an event that has yet to take its snapshot."""
    with caller.writing() as session:
        deployment = ledger.hold(
            session, deployments.find_deployment(session, caller, reference).id
        )
        ledger.require_active(deployment)
        event = ledger.open_event(session, deployment.id)
        if event and ledger.end_if_outdated(session, deployment, event):
            event = None
        if event and event.status != "waiting":
            raise ConflictError(
                f"Retraining event {event.id} is still {event.status}. Let it end, or decline it."
            )
        causes = ledger.causes_of(session, event.id) if event else []
        if not event or ("person", caller.user_id) not in {(c.kind, c.author_id) for c in causes}:
            cause = ledger.Cause(
                "person", (uuid4(),), spec.reason or f"{caller.name} asked for it."
            )
            event = ledger.add_causes(session, caller, caller.user_id, deployment, [cause])
        event.tried = None
        queue_review(session, deployment.id)
    return get_event(caller, event.id)


def approve(caller: Caller, event_id: int, spec: ApprovalSpec) -> EventView:
    with caller.writing() as session:
        deployment, event = _hold_open(session, caller, event_id)
        if event.status != "pending":
            raise ConflictError(f"Retraining event {event.id} is still {event.status}.")
        if caller.user_id in barred(session, event):
            raise ForbiddenError(
                "You asked for this event, or wrote the policy that did, so the policy needs "
                "someone else to approve it."
            )
        challenger = session.get_one(ModelRow, event.challenger_id)
        reason = _with_reason(event, spec)
        shadow, due = shadow_of(session, caller.db.settings, event), labels_due(session, event)
        if shadow and shadow.labelled < due:
            raise ConflictError(
                f"The policy needs the challenger to run in shadow on {due:,} labelled cases "
                f"first, and it has {shadow.labelled:,}."
            )
        if shadow and shadow.comparison:
            reason = f"{reason} {shadow.summary}"
        reason = deployments.with_consent(challenger, reason, allowed=spec.allow_unmet_limits)
        ledger.promote(session, caller, deployment, event, reason)
        queue_review(session, deployment.id)
    # Raised only now, so that the event's end is stored.
    decided = get_event(caller, event_id)
    if decided.status != "promoted":
        raise ConflictError(f"Nothing was promoted. {event.note}")
    return decided


def decline(caller: Caller, event_id: int, spec: ReasonSpec) -> EventView:
    """Keep the live model: decline a pending challenger, or cancel an earlier-stage event."""
    with caller.writing() as session:
        deployment, event = _hold_open(session, caller, event_id)
        if event.status == "pending":
            ledger.end_event(session, caller, event, "kept", _with_reason(event, spec))
        else:
            ledger.end_event(session, caller, event, "cancelled", spec.reason)
        queue_review(session, deployment.id)
    return get_event(caller, event_id)


def roll_back(
    caller: Caller, reference: deployments.Reference, spec: RollbackSpec
) -> deployments.DeploymentView:
    """Undo the latest switch that has not been undone. Each call goes back one more switch."""
    with caller.writing() as session:
        deployment = ledger.hold(
            session, deployments.find_deployment(session, caller, reference).id
        )
        deployments.lock_version(session, deployment)
        ledger.require_active(deployment)
        if spec.version not in (None, deployment.version):
            raise ConflictError(
                f"Version {deployment.version} is live, not {spec.version}, so nothing was changed."
            )
        previous = previous_version(deployments.describe(session, deployment))
        if previous is None:
            raise ConflictError(f"{deployment.name!r} has no earlier model to go back to.")
        earlier = session.get_one(ModelRow, previous.model_id)
        refuse_unapproved(session, caller, deployment, earlier)
        deployments.switch_model(session, caller, deployment, earlier, "rolled back", spec.reason)
        if event := ledger.open_event(session, deployment.id):
            ledger.end_if_outdated(session, deployment, event)
        queue_review(session, deployment.id)
        return deployments.describe(session, deployment)


def previous_version(deployment: deployments.DeploymentView) -> deployments.VersionView | None:
    """The version whose model a rollback would serve."""
    standing, _ = replay_switches(reversed(deployment.versions))
    return standing[-2] if len(standing) > 1 else None


def _with_reason(event: EventRow, spec: ReasonSpec) -> str:
    """What the comparison found, with the person's own words set apart from it."""
    return f'{event.note} The reason given: "{spec.reason}"' if spec.reason else event.note


def _hold_open(session: Session, caller: Caller, event_id: int) -> tuple[DeploymentRow, EventRow]:
    event = caller.get(session, EventRow, event_id)
    deployment = ledger.hold(session, event.deployment_id)
    session.refresh(event)
    if event.ended_at is not None:
        raise ConflictError(f"Retraining event {event.id} has already ended ({event.status}).")
    return deployment, event
