from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.hooks import team_renamed
from demur.runs.tables import ModelRow
from demur.serving.jobs import MIRROR_DEPLOYMENT
from demur.serving.tables import DeploymentRow
from demur.store.queue import enqueue
from demur.store.subjects import Hook


@Hook
def deploying(session: Session, caller: Caller, deployment: DeploymentRow, model: ModelRow) -> None:
    """Called before a person makes this model live."""


@Hook
def deployment_changed(session: Session, deployment_id: int) -> None:
    """Called when a deployment gets another model, or more cases or labels."""


@team_renamed.listen
def _register_under_new_name(session: Session, team_id: int) -> None:
    """MLflow registers a deployment under its team's name."""
    live = select(DeploymentRow.id).filter_by(team_id=team_id, archived_at=None)
    for deployment_id in session.scalars(live).all():
        enqueue(session, MIRROR_DEPLOYMENT, {"deployment_id": deployment_id})
