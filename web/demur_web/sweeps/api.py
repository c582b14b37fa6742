from demur.experiment.sweep.plan import Plan
from demur.sweeps import submission, sweeps
from demur.sweeps.requests import NewSweep, SweepListing
from demur.sweeps.sweeps import SweepSummary, SweepView
from demur_web.guard import caller
from demur_web.lists import add_list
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


@blueprint.get("/sweeps/<int:sweep_id>")
def get_sweep(sweep_id: int) -> SweepView:
    """A sweep's progress and runs and, once it has succeeded, its leaderboards and winner."""
    return sweeps.get_sweep(caller(), sweep_id)


@blueprint.post("/sweeps/<int:sweep_id>/cancel")
def cancel_sweep(sweep_id: int) -> SweepView:
    """Cancel a sweep with all of its runs that have not ended."""
    sweeps.cancel_sweep(caller(), sweep_id)
    return sweeps.get_sweep(caller(), sweep_id)
