from demur.errors import NotFoundError
from demur.monitoring.shadows import Shadow
from demur.retraining import decisions, events, policies
from demur.retraining.backlog import Backlog, get_backlog
from demur.retraining.events import EventView
from demur.retraining.policies import PolicyView
from demur.retraining.requests import (
    ApprovalSpec,
    EventPaging,
    MomentSpec,
    PolicySpec,
    ReasonSpec,
    RollbackSpec,
)
from demur.retraining.shadowing import get_event_shadow
from demur.serving.deployments import DeploymentView, VersionView
from demur.store.views import Page
from demur_web.guard import caller
from demur_web.openapi import Api
from demur_web.serving.api import reference

blueprint = Api("retraining")


@blueprint.get("/deployments/<deployment>/policy")
def get_policy(deployment: str) -> PolicyView:
    """The deployment's present retraining policy; status 404 if it has none."""
    if policy := policies.get_policy(caller(), reference(deployment)):
        return policy
    raise NotFoundError("The deployment has no retraining policy.")


@blueprint.put("/deployments/<deployment>/policy")
def set_policy(deployment: str, spec: PolicySpec) -> PolicyView:
    """Store a new version of the policy. Fields that are left out take their defaults."""
    return policies.set_policy(caller(), reference(deployment), spec)


@blueprint.get("/deployments/<deployment>/events")
def list_events(deployment: str, paging: EventPaging) -> Page[EventView]:
    """The deployment's retraining events, newest first."""
    return events.list_events(caller(), reference(deployment), paging)


@blueprint.post("/deployments/<deployment>/events", status=202)
def retrain(deployment: str, spec: ReasonSpec) -> EventView:
    """Ask for retraining. Poll the event until it is `at_rest`."""
    return decisions.retrain(caller(), reference(deployment), spec)


@blueprint.get("/deployments/<deployment>/backlog")
def backlog(deployment: str) -> Backlog:
    """The cases and labels that workers have yet to count, and whether retraining is at rest."""
    return get_backlog(caller(), reference(deployment))


@blueprint.get("/events/<int:event_id>")
def get_event(event_id: int) -> EventView:
    """A retraining event: its causes, its data, the comparison and the decision."""
    return events.get_event(caller(), event_id)


@blueprint.get("/events/<int:event_id>/shadow")
def get_shadow(event_id: int) -> Shadow:
    """A pending challenger on the live cases since its snapshot; otherwise status 404."""
    if shadow := get_event_shadow(caller(), event_id):
        return shadow
    raise NotFoundError("The event has no challenger in shadow.")


@blueprint.post("/events/<int:event_id>/approve")
def approve(event_id: int, spec: ApprovalSpec) -> EventView:
    """Promote the challenger of a pending event."""
    return decisions.approve(caller(), event_id, spec)


@blueprint.post("/events/<int:event_id>/decline")
def decline(event_id: int, spec: ReasonSpec) -> EventView:
    """Keep the live model: decline the challenger, or cancel the event and its run."""
    return decisions.decline(caller(), event_id, spec)


@blueprint.post("/deployments/<deployment>/rollback")
def roll_back(deployment: str, spec: RollbackSpec) -> DeploymentView:
    """Serve the previous model again, as a new version."""
    return decisions.roll_back(caller(), reference(deployment), spec)


@blueprint.get("/deployments/<deployment>/live")
def live_at(deployment: str, moment: MomentSpec) -> VersionView:
    """The version that was live at a time; status 404 before the first, and 422 in the future."""
    return events.live_at(caller(), reference(deployment), moment.at)
