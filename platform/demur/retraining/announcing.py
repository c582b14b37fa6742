"""Telling people that a decision waits for one of them."""

from sqlalchemy.orm import Session

from demur.notifications.messages import Message, notify
from demur.serving.tables import DeploymentRow


def announce_waiting(
    session: Session, deployment: DeploymentRow, what: str, path: str, **data: object
) -> None:
    message = Message(
        kind="approval.waiting",
        team_id=deployment.team_id,
        title=f"Approval needed for {deployment.name}",
        body=what,
        path=path,
        data={"deployment_id": deployment.id, "deployment": deployment.name, **data},
    )
    notify(session, message)
