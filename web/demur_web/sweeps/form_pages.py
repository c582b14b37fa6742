"""The form of a sweep. It counts the runs first, and then starts only what it counted."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.catalogue.requests import Listing
from demur.datasets import datasets
from demur.errors import ConflictError
from demur.experiment.sweep.plan import Plan
from demur.experiment.sweep.spec import SweepSpec, option_fields, takes_one_line
from demur.runs import experiments
from demur.store.chain import digest
from demur.sweeps import submission, sweeps
from demur.sweeps.requests import NewSweep
from demur_web.errors import showing_refusal
from demur_web.guard import caller
from demur_web.marks import repeatable
from demur_web.runs.profile_choice import profile_choice, typed_leads, typed_submission

blueprint = Blueprint("new_sweep", __name__, url_prefix="/sweeps/new")

_OFFERED_SEEDS = 5


@blueprint.route("", methods=["GET", "POST"])
@repeatable
def form() -> str:
    """For `?dataset_id=`, or filled in from the sweep `?clone=` or the experiment `?like=`."""
    caller().require_writer()
    plan = None
    if request.method == "POST":
        with showing_refusal():
            plan = submission.count_runs(caller(), _typed_sweep())
    return _page(plan)


@blueprint.post("/start")
def start() -> ResponseReturnValue:
    plan = None
    with showing_refusal():
        new = _typed_sweep()
        if request.form.get("counted") != _typed_digest():
            plan = submission.count_runs(caller(), new)
            raise ConflictError(
                "The form has changed since its runs were counted, so nothing was started. Check "
                "the new count."
            )
        sweep_id = submission.submit_sweep(caller(), new, last_leads=typed_leads())
        return redirect(url_for("sweeps.show", sweep_id=sweep_id))
    return _page(plan)


def _page(plan: Plan | None) -> str:
    dataset_id, profile_ids = request.args.get("dataset_id", type=int), []
    name, spec = None, SweepSpec(seeds=_OFFERED_SEEDS)
    if clone_id := request.args.get("clone", type=int):
        source = sweeps.get_sweep(caller(), clone_id)
        dataset_id, profile_ids, name = source.dataset_id, source.profile_ids, source.name
        spec = SweepSpec(spec=source.spec, seeds=source.seeds)
    elif like_id := request.args.get("like", type=int):
        like = experiments.get_experiment(caller(), like_id)
        dataset_id, profile_ids, name = like.dataset_id, like.profile_ids, like.name
        changed = like.spec.model_dump(mode="json", exclude_defaults=True)
        spec = SweepSpec(spec=changed, seeds=_OFFERED_SEEDS)
    if dataset_id is None:
        latest = datasets.list_datasets(caller(), Listing(per_page=10))
        return render_template("experiments/choose.html", datasets=latest, what="sweep")
    dataset = datasets.get_dataset(caller(), dataset_id)
    return render_template(
        "sweeps/new.html",
        dataset=dataset,
        name=name or dataset.name,
        plan=plan,
        counted=_typed_digest(),
        seeds=spec.seeds,
        seeds_help=SweepSpec.model_fields["seeds"].description,
        fields=option_fields(),
        given=_typed_texts() if request.form else spec.texts(),
        takes_one_line=takes_one_line,
        **profile_choice(dataset, profile_ids),
    )


def _typed_texts() -> dict[str, list[str]]:
    typed = {name: request.form.getlist(name) for name in option_fields()}
    return {name: texts for name, texts in typed.items() if "".join(texts).strip()}


def _typed_digest() -> str:
    return digest(
        {"spec": SweepSpec.typed_spec(_typed_texts()), "seeds": request.form.get("seeds")}
    )


def _typed_sweep() -> NewSweep:
    own = {"spec": SweepSpec.typed_spec(_typed_texts()), "seeds": request.form.get("seeds") or 1}
    given = typed_submission(request.args.get("dataset_id", 0, type=int))
    return NewSweep.parse(given | own, {"seeds": "Splits", "spec": "Options"})
