"""Under a policy's `second_person`, no one person decides which model answers to a name.

A challenger needs an approver who did not call for it. Any other model, and lifting the rule, needs
two people to ask for the same thing: the first request is logged, and the second is carried out.
"""

from datetime import datetime

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import ForbiddenError
from demur.notifications.messages import notify
from demur.retraining.announcing import about_request
from demur.retraining.tables import CauseRow, EventRow, PolicyRow
from demur.runs.tables import ModelRow
from demur.serving.tables import DeploymentRow, VersionRow
from demur.store.audit import Action, record
from demur.store.tables import AuditEvent
from demur.store.views import View

_RULE = PolicyRow.spec["second_person"].as_boolean()


class AwaitsSecondPersonError(ForbiddenError):
    """Nothing was changed, but the request was logged, and someone else can complete it."""


class Request(View):
    """One person's request to serve a model or, without one, to lift the rule."""

    actor_id: int
    actor: str
    at: datetime
    model_id: int | None = None
    run_id: int | None = None
    version: int
    """The version, of the deployment or else of its policy, after which the request lapses."""


def binds(session: Session, event: EventRow) -> bool:
    """Whether the rule has been in force at any time since the event began."""
    own = PolicyRow.deployment_id == event.deployment_id
    earlier = select(_RULE).where(own, PolicyRow.created_at <= event.created_at)
    at_first = earlier.order_by(PolicyRow.version.desc()).limit(1)
    since = exists().where(own, PolicyRow.created_at > event.created_at, _RULE)
    return bool(session.scalar(at_first) or session.scalar(select(since)))


def proposers(session: Session, event: EventRow) -> set[int]:
    """Those who asked for the event, or wrote a policy that did."""
    causes = session.scalars(select(CauseRow).filter_by(event_id=event.id)).all()
    people = {cause.author_id for cause in causes}
    if event.policy_id and any(cause.kind != "person" for cause in causes):
        people.add(session.get_one(PolicyRow, event.policy_id).author_id)
    return people


def barred(session: Session, event: EventRow) -> set[int]:
    """The people who cannot approve the event."""
    return proposers(session, event) if binds(session, event) else set()


def open_requests(session: Session, deployment: DeploymentRow) -> list[Request]:
    policy = _policy_with_rule(session, deployment.id)
    if policy is None:
        return []
    return [
        request
        for request in _requests(session, deployment)
        if request.version == (deployment.version if request.model_id else policy.version)
    ]


def refuse_unapproved(
    session: Session, caller: Caller, deployment: DeploymentRow, model: ModelRow
) -> None:
    """Let a deployment by hand, or a rollback, go on only if two people stand behind the model."""
    if deployment.version == 0:
        _refuse_taking_name(session, deployment)
    events = select(EventRow).filter_by(deployment_id=deployment.id, run_id=model.run_id)
    event = session.scalar(events)
    if event and event.ended_at is None and binds(session, event):
        raise ForbiddenError(
            f"Run {model.run_id} is the challenger of retraining event {event.id}. The policy "
            "needs someone who did not call for that event to approve it."
        )
    if not _policy_with_rule(session, deployment.id):
        return
    served = select(VersionRow).filter_by(deployment_id=deployment.id, model_id=model.id)
    versions = {row.number: row.author_id for row in session.scalars(served)}
    if deployment.version in versions:  # It is live, so nothing will change.
        return
    backers = {caller.user_id, *filter(None, versions.values())}
    backers |= {
        request.actor_id
        for request in _requests(session, deployment)
        if request.model_id == model.id
        and (request.version == deployment.version or request.version + 1 in versions)
    }
    if len(backers) < 2 and not (event and _approved(session, event, model)):
        wish = {"model_id": model.id, "run_id": model.run_id, "version": deployment.version}
        _log_request(session, caller, deployment, wish)
        raise AwaitsSecondPersonError(
            f"The policy needs a second person to approve the model of run {model.run_id}. Your "
            "request is logged: the model goes live when someone else deploys it, or rolls back "
            "to it."
        )


def refuse_lifting_alone(session: Session, caller: Caller, deployment: DeploymentRow) -> None:
    policy = _policy_with_rule(session, deployment.id)
    others = (r for r in open_requests(session, deployment) if r.actor_id != caller.user_id)
    if policy and all(request.model_id for request in others):
        _log_request(session, caller, deployment, {"version": policy.version})
        raise AwaitsSecondPersonError(
            "Turning second_person off needs a second person too, so the policy is unchanged. Your "
            "request is logged: the rule ends when someone else saves a policy without it."
        )


def guard_archiving(
    session: Session, caller: Caller, deployment: DeploymentRow, *, archived: bool
) -> None:
    """Archiving stops a deployment's answers, and restoring it takes its name back."""
    if not archived:
        _refuse_taking_name(session, deployment)
    elif caller.role != "administrator" and _policy_with_rule(session, deployment.id):
        raise ForbiddenError(
            "The policy needs a second person's approval, so only an administrator can archive "
            "the deployment."
        )


def _approved(session: Session, event: EventRow, model: ModelRow) -> bool:
    promoted = event.status == "promoted" and event.challenger_id == model.id
    return promoted and event.decider_id not in (None, *proposers(session, event))


def _refuse_taking_name(session: Session, deployment: DeploymentRow) -> None:
    """The rule of the deployment that held a name last guards that name, though it is archived."""
    named = select(DeploymentRow.id).filter_by(team_id=deployment.team_id, name=deployment.name)
    archived = named.where(DeploymentRow.archived_at.is_not(None))
    last = session.scalar(archived.order_by(DeploymentRow.archived_at.desc()).limit(1))
    if last and last != deployment.id and _policy_with_rule(session, last):
        raise ForbiddenError(
            f"The name {deployment.name!r} belongs to the archived deployment {last}, whose policy "
            "needs a second person's approval. Restore that one, or turn its second_person off."
        )


def _policy_with_rule(session: Session, deployment_id: int) -> PolicyRow | None:
    policies = select(PolicyRow).filter_by(deployment_id=deployment_id)
    policy = session.scalar(policies.order_by(PolicyRow.version.desc()).limit(1))
    return policy if policy and policy.spec.get("second_person") else None


def _requests(session: Session, deployment: DeploymentRow) -> list[Request]:
    about = {"subject": DeploymentRow.__tablename__, "subject_id": deployment.id}
    query = select(AuditEvent).filter_by(**about, action=Action.REQUESTED.value)
    return [
        Request(actor_id=entry.actor_id, actor=entry.actor, at=entry.at, **entry.detail)
        for entry in session.scalars(query.order_by(AuditEvent.id))
    ]


def _log_request(
    session: Session, caller: Caller, deployment: DeploymentRow, wish: dict[str, int]
) -> None:
    """In a transaction of its own, since the refusal that follows undoes the caller's."""
    own = (r for r in open_requests(session, deployment) if r.actor_id == caller.user_id)
    if all(request.model_id != wish.get("model_id") for request in own):
        with caller.writing() as apart:
            record(apart, caller, Action.REQUESTED, deployment, seals=(), **wish)
            notify(apart, about_request(deployment, caller.name, wish.get("run_id")))
