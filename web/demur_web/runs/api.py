from pydantic import Json

from demur.runs import (
    evaluations,
    experiments,
    models,
    requests,
    runs,
    searches,
    splits,
    submission,
)
from demur.runs.evaluations import Evaluation
from demur.runs.experiments import ExperimentSummary, ExperimentView
from demur.runs.runs import ListedRun, ModelSummary, ModelView, RunView
from demur.runs.searches import SearchView
from demur.runs.splits import SplitSummary, SplitView
from demur.runs.tables import RunRow
from demur.serving.deployments import model_of_run
from demur.store.views import Page, View
from demur.work import attempts
from demur_web.datasets.api import NewUpload
from demur_web.guard import caller
from demur_web.lists import add_list
from demur_web.marks import takes_file
from demur_web.openapi import Api

blueprint = Api("runs")

add_list(
    blueprint,
    "experiments",
    requests.ExperimentListing,
    ExperimentSummary,
    experiments.list_experiments,
)
add_list(blueprint, "splits", requests.SplitListing, SplitSummary, splits.list_splits)
add_list(blueprint, "runs", requests.RunListing, ListedRun, runs.list_runs)
add_list(blueprint, "models", requests.ModelListing, ModelSummary, models.list_models)


class Searches(View):
    items: list[SearchView]


@blueprint.post("/experiments", status=202)
def create_experiment(new: requests.NewExperiment) -> RunView:
    """Queue an experiment on a stored dataset, and return its run."""
    return runs.get_run(caller(), experiments.create_experiment(caller(), new))


class ExperimentUpload(NewUpload):
    options: Json[requests.FileExperiment]


@blueprint.post("/experiments/file", status=202)
@takes_file
def submit_file(sent: ExperimentUpload) -> RunView:
    """Store a file and queue an experiment on it, or else store nothing. `options` is JSON."""
    asked = sent.options
    run_id = submission.submit_file(caller(), sent.read(asked), asked.profiles, asked.spec)
    return runs.get_run(caller(), run_id)


@blueprint.get("/experiments/<int:experiment_id>")
def get_experiment(experiment_id: int) -> ExperimentView:
    """An experiment's settings as submitted, with the command that repeats it."""
    return experiments.get_experiment(caller(), experiment_id)


@blueprint.post("/experiments/<int:experiment_id>/runs", status=202)
def run_again(experiment_id: int) -> RunView:
    """Queue another run of an experiment."""
    return runs.get_run(caller(), submission.run_again(caller(), experiment_id))


@blueprint.get("/runs/<int:run_id>")
def get_run(run_id: int) -> RunView:
    """A run's status and, once it has succeeded, each profile's model and report."""
    return runs.get_run(caller(), run_id)


@blueprint.post("/runs/<int:run_id>/cancel")
def cancel_run(run_id: int) -> RunView:
    """Cancel a run that is queued or running."""
    attempts.cancel(caller(), RunRow, run_id)
    return runs.get_run(caller(), run_id)


@blueprint.get("/runs/<int:run_id>/model")
def get_model_of_run(run_id: int, choice: requests.ModelChoice) -> ModelView:
    """A run's model for one of its profiles; status 409 if the run has not succeeded."""
    return models.get_model(caller(), model_of_run(caller(), run_id, choice.profile))


@blueprint.get("/models/<int:model_id>")
def get_model(model_id: int) -> ModelView:
    """A model, with its report."""
    return models.get_model(caller(), model_id)


@blueprint.get("/runs/<int:run_id>/searches")
def list_searches(run_id: int) -> Searches:
    """A run's searches: the classifier's, then those of each profile's gate."""
    return Searches(items=searches.list_searches(caller(), run_id))


@blueprint.get("/searches/<int:search_id>")
def get_search(search_id: int) -> SearchView:
    """A search, with its best score for each size of subset."""
    return searches.get_search(caller(), search_id)


@blueprint.get("/searches/<int:search_id>/evaluations")
def list_evaluations(search_id: int, listing: requests.EvaluationListing) -> Page[Evaluation]:
    """One page of the subsets that a search scored, best first."""
    return evaluations.list_evaluations(caller(), searches.get_search(caller(), search_id), listing)


@blueprint.get("/splits/<int:split_id>")
def get_split(split_id: int) -> SplitView:
    """A split, with the number of rows in each role and fold."""
    return splits.get_split(caller(), split_id)
