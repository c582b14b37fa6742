from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import ImmutableMultiDict

from demur.catalogue.requests import Listing
from demur.datasets import datasets
from demur.errors import InputError
from demur.experiment.spec import ExperimentSpec
from demur.method.groups import MOST_GROUPS
from demur.profiles.requests import MoneySpec
from demur.runs import experiments, runs, submission
from demur.runs.experiments import ExperimentSummary
from demur.runs.requests import ExperimentListing, NewExperiment, RunListing
from demur.runs.tables import ExperimentRow
from demur.specs.fields import spec_fields
from demur_web.errors import showing_refusal
from demur_web.forms import forget, from_form, from_query, was_typed
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import repeatable, shows
from demur_web.profiles.money import empty_wrong_fields
from demur_web.repeats import FIELDS
from demur_web.runs.profile_choice import profile_choice, typed_leads, typed_submission

blueprint = Blueprint("experiments", __name__, url_prefix="/experiments")

_LONGEST_ADDRESS = 3000


@blueprint.get("")
def index() -> ResponseReturnValue:
    listing, fetch = from_query(ExperimentListing), experiments.list_experiments
    return list_page("experiments", ExperimentSummary, fetch, listing, options=ExperimentSpec)


@blueprint.route("/new", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    """The form for `?dataset_id=`, or filled in from the experiment `?clone=`."""
    caller().require_writer()
    clone_id = request.args.get("clone", type=int)
    source = experiments.get_experiment(caller(), clone_id) if clone_id else None
    dataset_id = request.args.get("dataset_id", source.dataset_id if source else None, type=int)
    if dataset_id is None:
        latest = datasets.list_datasets(caller(), Listing(per_page=10))
        return render_template("experiments/choose.html", datasets=latest, what="experiment")
    if request.method == "POST":
        with showing_refusal():
            asked = typed_submission(dataset_id) | {"spec": from_form(ExperimentSpec)}
            run_id = experiments.create_experiment(
                caller(), NewExperiment.parse(asked), last_leads=typed_leads()
            )
            return redirect(url_for("runs.show", run_id=run_id))
    dataset = datasets.get_dataset(caller(), dataset_id)
    if request.method == "GET" and "draft" in request.args:
        request.form = ImmutableMultiDict(parse_qsl(request.args["draft"], keep_blank_values=True))
    return render_template(
        "experiments/new.html",
        dataset=dataset,
        source=source,
        options=ExperimentSpec,
        most_groups=MOST_GROUPS,
        **profile_choice(dataset, source.profile_ids if source else []),
    )


@blueprint.post("/new/profile")
@repeatable
def create_profile() -> ResponseReturnValue:
    """Go on to make a profile, with the form in the address as a `draft` to come back to."""
    unchanged = [f.name for f in spec_fields(ExperimentSpec) if was_typed(f.name, f.default)]
    unchanged += [f.name for f in spec_fields(MoneySpec) if was_typed(f.name, f.default)]
    forget([*FIELDS, *unchanged, *empty_wrong_fields(), "shown"])
    draft = urlencode(list(request.form.items(multi=True)))
    dataset_id = request.args.get("dataset_id", type=int)
    address = url_for("profiles.new", dataset_id=dataset_id, draft=draft)
    if len(address) > _LONGEST_ADDRESS:
        raise InputError(
            "This form holds too much to take along. Go back, and create the profile in another "
            "tab, or type its utilities."
        )
    return redirect(address)


@blueprint.get("/<int:experiment_id>")
@shows(ExperimentRow)
def show(experiment_id: int) -> str:
    experiment = experiments.get_experiment(caller(), experiment_id)
    latest = runs.list_runs(caller(), RunListing(experiment_id=experiment_id, per_page=5))
    return render_template(
        "experiments/show.html", experiment=experiment, runs=latest, options=ExperimentSpec
    )


@blueprint.post("/<int:experiment_id>/runs")
def run_again(experiment_id: int) -> ResponseReturnValue:
    return redirect(url_for("runs.show", run_id=submission.run_again(caller(), experiment_id)))
