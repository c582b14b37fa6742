"""The messages that tell people of a decision which waits for one of them."""

from collections.abc import Mapping

from demur.notifications.messages import Message
from demur.retraining.tables import EventRow
from demur.serving.tables import DeploymentRow


def about_challenger(deployment: DeploymentRow, event: EventRow) -> Message:
    what = f"A retrained model awaits approval, as event {event.id}. {event.note}"
    return _waiting(deployment, what, f"/events/{event.id}", {"event_id": event.id})


def about_stuck_shadow(deployment: DeploymentRow, event: EventRow, why: str) -> Message:
    what = f"The policy cannot decide event {event.id} by its shadow, so a person must. {why}"
    return _waiting(deployment, what, f"/events/{event.id}", {"event_id": event.id})


def about_request(deployment: DeploymentRow, asked_by: str, run_id: int | None) -> Message:
    asked = f"serve run {run_id}" if run_id else "lift the rule"
    what = f"{asked_by} asks to {asked}, which needs a second person."
    data = {"asked_by": asked_by, "run_id": run_id}
    return _waiting(deployment, what, f"/deployments/{deployment.id}/timeline", data)


def _waiting(
    deployment: DeploymentRow, what: str, path: str, data: Mapping[str, object]
) -> Message:
    return Message(
        kind="approval.waiting",
        team_id=deployment.team_id,
        title=f"Approval needed for {deployment.name}",
        body=what,
        path=path,
        data={"deployment_id": deployment.id, "deployment": deployment.name, **data},
    )
