from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.errors import ConflictError, NotFoundError
from demur.experiment.brief import brief
from demur.experiment.spec import ExperimentSpec
from demur.experiment.study.spec import MAX_ROWS
from demur.experiment.trade_off import points
from demur.profiles.profiles import ProfileView
from demur.runs import evaluations, experiments, models, runs, searches
from demur.runs.experiments import ExperimentView
from demur.runs.requests import EvaluationListing, RunListing
from demur.runs.runs import ListedRun, ModelView, RunOutline
from demur.runs.tables import RunRow
from demur.work import attempts
from demur_web.forms import from_query, typed_values
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import in_navigation, shows
from demur_web.runs import trade_off
from demur_web.runs.confusion import excerpt

blueprint = Blueprint("runs", __name__)

_EVALUATIONS_SHOWN = 10


@blueprint.get("/runs")
@in_navigation("Runs", 10)
def index() -> ResponseReturnValue:
    return list_page("runs", ListedRun, runs.list_runs, from_query(RunListing))


@blueprint.get("/runs/<int:run_id>")
@shows(RunRow)
def show(run_id: int) -> str:
    """The result for one profile: that of `?model=`, or else the first."""
    run = runs.get_run_outline(caller(), run_id)
    experiment = experiments.get_experiment(caller(), run.experiment_id)
    context = {"run": run, "experiment": experiment, "options": ExperimentSpec}
    if not run.models:
        return render_template("runs/show.html", model=None, **context)
    model, profile = _asked_model(run, experiment)
    others = points(model.report, run.spec)
    return render_template(
        "runs/show.html",
        model=model,
        profile=profile,
        has_trade_off=bool(others),
        other_limits=[] if experiment.window else trade_off.choices(others, profile.scale),
        study_rows=MAX_ROWS,
        confusion=excerpt(model.report.confusion),
        **context,
        **_searches(model),
    )


@blueprint.get("/runs/<int:run_id>/report")
def report(run_id: int) -> str:
    """One printed page about the model `?model=`, or else the first."""
    run = runs.get_run_outline(caller(), run_id)
    if not run.models:
        raise ConflictError(f"Run {run_id} has no result to report: its status is {run.status}.")
    experiment = experiments.get_experiment(caller(), run.experiment_id)
    model, profile = _asked_model(run, experiment)
    return render_template(
        "runs/report.html",
        run=run,
        experiment=experiment,
        model=model,
        profile=profile,
        brief=brief(model.report, profile.scale, run.spec),
    )


@blueprint.post("/runs/<int:run_id>/cancel")
def cancel(run_id: int) -> ResponseReturnValue:
    attempts.cancel(caller(), RunRow, run_id)
    return redirect(url_for(".show", run_id=run_id))


def _asked_model(run: RunOutline, experiment: ExperimentView) -> tuple[ModelView, ProfileView]:
    own = [model.id for model in run.models]
    model_id = request.args.get("model", own[0], type=int)
    if model_id not in own:
        raise NotFoundError(f"Run {run.id} has no model {model_id}.")
    return models.get_model(caller(), model_id), experiment.profiles[own.index(model_id)]


def _searches(model: ModelView) -> dict[str, object]:
    """The searches behind a model, with the evaluations of `?search=` or of the first chosen."""
    every = searches.list_searches(caller(), model.run_id)
    own = [search for search in every if search.model_id in (None, model.id)]
    if not own:
        return {"searches": []}
    wanted = request.args.get("search", type=int)
    shown = max(own, key=lambda search: (search.id == wanted, search.chosen))
    asked = typed_values(EvaluationListing, request.args)
    listing = EvaluationListing.parse({"per_page": _EVALUATIONS_SHOWN} | asked)
    page = evaluations.list_evaluations(caller(), shown, listing)
    return {"searches": own, "search": shown, "evaluations": page}
