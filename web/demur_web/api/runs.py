"""Runs."""

from demur.services import runs
from demur.services.runs import RunView
from demur_web.api.base import api_blueprint
from demur_web.guard import caller

blueprint = api_blueprint("runs", __name__)


@blueprint.get("/runs/<int:run_id>")
@blueprint.output(RunView)
def get_run(run_id: int) -> RunView:
    """A run's status and, once it has succeeded, each profile's model and report."""
    return runs.get_run(caller(), run_id)
