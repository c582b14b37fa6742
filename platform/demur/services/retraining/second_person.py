"""Under a policy's `second_person`, no one person can put a new model behind a deployment's name.

Going back to a model that the deployment has served stays free, since that is how harm is stopped.
"""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from demur.errors import ForbiddenError
from demur.services.caller import Caller
from demur.store.tables.deployments import DeploymentRow, VersionRow
from demur.store.tables.retraining import EventRow, PolicyRow
from demur.store.tables.runs import ModelRow

_RULE = PolicyRow.spec["second_person"].as_boolean()


def require_administrator(session: Session, caller: Caller, deployment_id: int, to: str) -> None:
    if caller.role != "administrator" and _in_force(session, deployment_id):
        raise ForbiddenError(
            f"The policy needs a second person's approval, so only an administrator can {to}."
        )


def refuse_unapproved(
    session: Session, caller: Caller, deployment: DeploymentRow, model: ModelRow
) -> None:
    """A deployment by hand has no event, so an administrator is its second person."""
    served = VersionRow.deployment_id == deployment.id, VersionRow.model_id == model.id
    if session.scalar(select(exists().where(*served))):
        return
    events = select(EventRow).filter_by(deployment_id=deployment.id, run_id=model.run_id)
    events = events.filter_by(ended_at=None).join(PolicyRow, PolicyRow.id == EventRow.policy_id)
    if event := session.scalar(events.where(_RULE)):
        raise ForbiddenError(
            f"Run {model.run_id} is the challenger of retraining event {event.id}. The policy "
            f"needs someone other than {event.author} to approve the event."
        )
    require_administrator(session, caller, deployment.id, "deploy a new model by hand")
    if caller.user_id == model.author_id and _in_force(session, deployment.id):
        raise ForbiddenError(
            f"The policy needs a second person's approval, and run {model.run_id} is your own. "
            "Ask another administrator to deploy it, or turn second_person off."
        )


def _in_force(session: Session, deployment_id: int) -> bool:
    policies = select(_RULE).where(PolicyRow.deployment_id == deployment_id)
    return bool(session.scalar(policies.order_by(PolicyRow.version.desc()).limit(1)))
