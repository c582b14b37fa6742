"""One run's gates under profiles that they were not tuned for."""

from demur.accounts.caller import Caller
from demur.comparison import stored
from demur.comparison.compare import compare
from demur.comparison.lines import Line
from demur.comparison.requests import FurtherProfiles, Selection
from demur.comparison.stored import ComparedProfile
from demur.errors import ConflictError
from demur.experiment import revaluing
from demur.experiment.revaluing import Sensitivity
from demur.runs.runs import get_run_summary
from demur.runs.tables import ModelRow
from demur.store.views import View


class Matrix(View):
    profiles: list[ComparedProfile]
    """The run's own, then the further ones."""
    rows: list[list[Line]]
    """For each of the run's gates, its worth under each of `profiles`."""


def value_matrix(caller: Caller, run_id: int, further: FurtherProfiles) -> Matrix:
    run = get_run_summary(caller, run_id)
    if run.status != "succeeded":
        raise ConflictError(f"Run {run_id} has no gates to value: its status is {run.status}.")
    selection = Selection.parse({"run": [run_id], "profile": run.profile_ids + further.profile})
    found = compare(caller, selection, paired=False)
    models = dict.fromkeys(line.model_id for line in found.lines)
    rows = [[line for line in found.lines if line.model_id == model] for model in models]
    return Matrix(profiles=found.profiles, rows=rows)


def sensitivity(caller: Caller, model_id: int, *, grid: bool = True) -> Sensitivity:
    """A model's held-out net gain over u(FN) and u(TN). The grid takes most of the time."""
    with caller.reading() as session:
        model = caller.get(session, ModelRow, model_id)
        gates = stored.load_gates(session, caller, ModelRow.id == model.id)
        runs = stored.load_runs(session, caller, [model.run_id])
        profile = stored.load_profiles(session, caller, [model.profile_id])[model.profile_id]
        decisions = stored.load_decisions(session, gates, runs)[model.id]
    return revaluing.sensitivity(decisions, profile.utilities.build(), grid=grid)
