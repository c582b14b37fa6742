from flask import Blueprint, Response, render_template, request
from flask.typing import ResponseReturnValue

from demur.catalogue.requests import Listing
from demur.comparison import matrix as matrices
from demur.comparison import rerank as reranking
from demur.comparison.compare import compare
from demur.comparison.requests import FurtherProfiles, Reranking, Selection
from demur.comparison.stored import LATEST_GATES
from demur.profiles import profiles
from demur.retraining import events
from demur.retraining.requests import EventPaging
from demur.runs import experiments, runs, searches
from demur.runs.requests import RunListing
from demur.sweeps import sweeps
from demur_web.comparison import charts, exports
from demur_web.errors import showing_refusal
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.marks import in_navigation
from demur_web.responses import chart

blueprint = Blueprint("compare", __name__)

_OFFERED = 10


@blueprint.get("/compare")
@in_navigation("Compare", 20)
def index() -> ResponseReturnValue:
    """The comparison of `?run=`, `?sweep=`, `?profile=` and `?event=`, above more to `?pick=`."""
    selection = from_query(Selection)
    if _wants_csv():
        return exports.comparison_csv(selection)
    pick, offered = _offered()
    return render_template(
        "compare/index.html",
        selection=selection,
        comparison=compare(caller(), selection),
        pick=pick,
        offered=offered,
        latest_gates=LATEST_GATES,
    )


@blueprint.get("/compare/charts/gains")
def gains_chart() -> Response:
    return chart(
        charts.delivered_utilities, compare(caller(), from_query(Selection), paired=False).lines
    )


@blueprint.get("/runs/<int:run_id>/matrix")
def matrix(run_id: int) -> str:
    """A run's gates under each profile, and the heat map of `?model=` or else of the first."""
    run = runs.get_run_summary(caller(), run_id)
    found = matrices.value_matrix(caller(), run.id, from_query(FurtherProfiles))
    gates = {row[own].model_id or 0: own for own, row in enumerate(found.rows)}
    model_id = request.args.get("model", 0, type=int)
    model_id = model_id if model_id in gates else next(iter(gates))
    return render_template(
        "compare/matrix.html",
        run=run,
        matrix=found,
        model_id=model_id,
        tuned_for=found.profiles[gates[model_id]],
        sensitivity=matrices.sensitivity(caller(), model_id, grid=False),
        offered=experiments.offered_profiles(caller(), run.team_id, []),
    )


@blueprint.get("/models/<int:model_id>/sensitivity.csv")
def sensitivity_csv(model_id: int) -> Response:
    return exports.sensitivity_csv(model_id)


@blueprint.get("/models/<int:model_id>/charts/sensitivity")
def heat_map(model_id: int) -> Response:
    return chart(charts.heat_map, matrices.sensitivity(caller(), model_id))


@blueprint.get("/searches/<int:search_id>/reranking")
def rerank(search_id: int) -> ResponseReturnValue:
    """A gate's search, ranked under `?profile_id=` once one is chosen."""
    search = searches.get_search(caller(), search_id)
    reranking.require_gate(search)
    if _wants_csv():
        return exports.reranking_csv(search.id, from_query(Reranking).profile_id)
    run = runs.get_run_outline(caller(), search.run_id)
    profile = ranked = None
    if request.args.get("profile_id"):
        asked = from_query(Reranking, per_page=15)
        profile = profiles.get_profile(caller(), asked.profile_id)
        with showing_refusal():
            ranked = reranking.rerank(caller(), search.id, asked)
    return render_template(
        "compare/rerank.html",
        search=search,
        run=run,
        model=next(model for model in run.models if model.id == search.model_id),
        profile=profile,
        ranked=ranked,
        offered=experiments.offered_profiles(
            caller(), run.team_id, [profile.id] if profile else []
        ),
    )


@blueprint.get("/searches/<int:search_id>/charts/shares/<int:profile_id>")
def features_chart(search_id: int, profile_id: int) -> Response:
    return chart(charts.feature_shares, reranking.shared_features(caller(), search_id, profile_id))


def _offered() -> tuple[str, object]:
    """Which kind of thing is being picked, and one page of them."""
    pick = request.args.get("pick")
    if pick == "profile":
        return pick, profiles.list_profiles(caller(), from_query(Listing, per_page=_OFFERED))
    if pick == "sweep":
        return pick, sweeps.list_sweeps(caller(), from_query(Listing, per_page=_OFFERED))
    if pick == "event":
        paging = from_query(EventPaging, per_page=_OFFERED)
        return pick, events.list_events(caller(), paging=paging, compared_only=True)
    listing = from_query(RunListing, per_page=_OFFERED, status="succeeded")
    return "run", runs.list_runs(caller(), listing)


def _wants_csv() -> bool:
    return request.args.get("format") == "csv"
