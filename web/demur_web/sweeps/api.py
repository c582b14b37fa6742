from pydantic import Json

from demur.experiment.sweep.plan import Plan
from demur.sweeps import submission, sweeps
from demur.sweeps.requests import FileSweep, NewSweep, SweepListing
from demur.sweeps.sweeps import SweepSummary, SweepView
from demur_web.datasets.api import NewUpload
from demur_web.guard import caller
from demur_web.lists import add_list
from demur_web.marks import takes_file
from demur_web.openapi import Api

blueprint = Api("sweeps")

add_list(blueprint, "sweeps", SweepListing, SweepSummary, sweeps.list_sweeps)


@blueprint.post("/sweeps/count")
def count_runs(new: NewSweep) -> Plan:
    """Count the runs that a sweep would make, and list its settings. Nothing is stored."""
    return submission.count_runs(caller(), new)


@blueprint.post("/sweeps", status=202)
def submit_sweep(new: NewSweep) -> SweepView:
    """Queue a run for each combination of the values in `spec`, on each of `seeds` splits."""
    return sweeps.get_sweep(caller(), submission.submit_sweep(caller(), new))


class SweepUpload(NewUpload):
    options: Json[FileSweep]


@blueprint.post("/sweeps/count/file")
@takes_file
def count_file_runs(sent: SweepUpload) -> Plan:
    """Count the runs that a sweep of a file would make. Nothing is stored. `options` is JSON."""
    asked = sent.options
    return submission.count_file_runs(caller(), sent.read(asked), asked.profiles, asked)


@blueprint.post("/sweeps/file", status=202)
@takes_file
def submit_file_sweep(sent: SweepUpload) -> SweepView:
    """Store a file and queue a sweep on it, or else store nothing. `options` is JSON."""
    asked = sent.options
    sweep_id = submission.submit_file_sweep(caller(), sent.read(asked), asked.profiles, asked)
    return sweeps.get_sweep(caller(), sweep_id)


@blueprint.get("/sweeps/<int:sweep_id>")
def get_sweep(sweep_id: int) -> SweepView:
    """A sweep's progress and runs and, once it has succeeded, its leaderboards and winner."""
    return sweeps.get_sweep(caller(), sweep_id)


@blueprint.post("/sweeps/<int:sweep_id>/cancel")
def cancel_sweep(sweep_id: int) -> SweepView:
    """Cancel a sweep with all of its runs that have not ended."""
    sweeps.cancel_sweep(caller(), sweep_id)
    return sweeps.get_sweep(caller(), sweep_id)
