from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import ImmutableMultiDict

from demur.catalogue.requests import Listing
from demur.datasets import datasets
from demur.errors import InputError
from demur.experiment.spec import ExperimentSpec
from demur.method.groups import MOST_GROUPS
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import typed_profile
from demur.profiles.requests import MoneySpec
from demur.runs import experiments, runs, submission
from demur.runs.experiments import ExperimentSummary
from demur.runs.requests import ExperimentListing, NewExperiment, RunListing
from demur.runs.tables import ExperimentRow
from demur.specs.fields import spec_fields
from demur_web.errors import showing_refusal
from demur_web.forms import forget, from_form, from_query, typed_values, was_typed
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import repeatable, shows
from demur_web.profiles.money import empty_wrong_fields, money_was_typed, typed_money
from demur_web.repeats import FIELDS

blueprint = Blueprint("experiments", __name__, url_prefix="/experiments")

_LONGEST_ADDRESS = 3000
_CLASSES_PRICED = 12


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
        return render_template("experiments/choose.html", datasets=latest)
    if request.method == "POST":
        with showing_refusal():
            typed = "".join(request.form.getlist("utilities")[-1:]).strip()
            run_id = experiments.create_experiment(
                caller(), _typed_experiment(dataset_id), last_leads=bool(typed) or money_was_typed()
            )
            return redirect(url_for("runs.show", run_id=run_id))
    dataset = datasets.get_dataset(caller(), dataset_id)
    chosen = (request.form or request.args).getlist("profile_id", type=int)
    if request.method == "GET" and "draft" in request.args:
        request.form = ImmutableMultiDict(parse_qsl(request.args["draft"], keep_blank_values=True))
        chosen += request.form.getlist("profile_id", type=int)
    chosen = [profile_id for profile_id in chosen if 0 < profile_id < 2**63]
    if source and not chosen and not request.form:
        chosen = source.profile_ids
    return render_template(
        "experiments/new.html",
        dataset=dataset,
        source=source,
        profiles=experiments.offered_profiles(caller(), dataset.team_id, chosen),
        chosen=chosen,
        options=ExperimentSpec,
        money_typed=money_was_typed(),
        most_groups=MOST_GROUPS,
        classes_priced=_CLASSES_PRICED,
        default_utilities=DEFAULT_UTILITIES,
        default_name=typed_profile(DEFAULT_UTILITIES).name,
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


def _typed_experiment(dataset_id: int) -> NewExperiment:
    values = typed_values(NewExperiment, request.form)
    values |= {"dataset_id": dataset_id, "profile_ids": request.form.getlist("profile_id")}
    values["money"] = [typed_money()] if money_was_typed() else []
    return NewExperiment.parse(values | {"spec": from_form(ExperimentSpec)})
