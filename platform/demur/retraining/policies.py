from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.retraining.hooks import queue_review
from demur.retraining.ledger import hold
from demur.retraining.requests import PolicySpec
from demur.retraining.second_person import Request, open_requests, refuse_lifting_alone
from demur.retraining.tables import EventRow, PolicyRow
from demur.serving.deployments import Reference, find_deployment
from demur.store.audit import create
from demur.store.views import OwnedView


class PolicyView(OwnedView):
    deployment_id: int
    version: int
    spec: PolicySpec


def set_policy(caller: Caller, reference: Reference, spec: PolicySpec) -> PolicyView:
    """Store the policy as the deployment's next version, unless it is the present one."""
    with caller.writing() as session:
        deployment = hold(session, find_deployment(session, caller, reference).id)
        row = latest_policy(session, deployment.id)
        if not spec.second_person:
            refuse_lifting_alone(session, caller, deployment)
        if row is None or spec_of(row) != spec:
            row = PolicyRow(
                team_id=deployment.team_id,
                author_id=caller.user_id,
                deployment_id=deployment.id,
                version=row.version + 1 if row else 1,
                spec=spec.model_dump(mode="json"),
            )
            detail = {"deployment_id": deployment.id, "version": row.version, "spec": row.spec}
            create(session, caller, row, **detail)
            queue_review(session, deployment.id)
        return PolicyView.model_validate(row)


def get_policy(caller: Caller, reference: Reference) -> PolicyView | None:
    with caller.reading() as session:
        row = latest_policy(session, find_deployment(session, caller, reference).id)
        return PolicyView.model_validate(row) if row else None


def list_requests(caller: Caller, reference: Reference) -> list[Request]:
    """What one person has asked for, and a second has yet to."""
    with caller.reading() as session:
        return open_requests(session, find_deployment(session, caller, reference))


def latest_policy(session: Session, deployment_id: int) -> PolicyRow | None:
    query = select(PolicyRow).filter_by(deployment_id=deployment_id)
    return session.scalar(query.order_by(PolicyRow.version.desc()).limit(1))


def policy_of(session: Session, event: EventRow) -> PolicySpec:
    """The rules that were in force at the event's snapshot."""
    return spec_of(session.get(PolicyRow, event.policy_id) if event.policy_id else None)


def spec_of(policy: PolicyRow | None) -> PolicySpec:
    """Without a policy, only a person starts an event, and the defaults govern it."""
    return PolicySpec.model_validate(policy.spec if policy else {})
