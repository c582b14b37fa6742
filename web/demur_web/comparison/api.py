from flask import Response

from demur.comparison import matrix, rerank
from demur.comparison.compare import ComparisonView, compare
from demur.comparison.matrix import Matrix
from demur.comparison.requests import FurtherProfiles, Reranking, Selection
from demur.comparison.rerank import Revalued, SharedFeatures
from demur.experiment.revaluing import Sensitivity
from demur.store.views import Page
from demur_web.comparison import exports
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.openapi import Api

blueprint = Api("comparison")

# APIFlask describes a query's lists, but hands over only the first of a repeated name. So the
# routes that take lists read the query again.


@blueprint.get("/comparison")
def get_comparison(_first: Selection) -> ComparisonView:
    """Compare runs, sweeps, profiles or events: figures, paired leads, settings and warnings."""
    return compare(caller(), from_query(Selection))


@blueprint.get("/comparison.csv")
def export_comparison(_first: Selection) -> Response:
    """Export a comparison: a row for each model and profile, with the settings that differ."""
    return exports.comparison_csv(from_query(Selection))


@blueprint.get("/runs/<int:run_id>/matrix")
def get_matrix(run_id: int, _first: FurtherProfiles) -> Matrix:
    """The gate tuned for each of a run's profiles, valued under every other."""
    return matrix.value_matrix(caller(), run_id, from_query(FurtherProfiles))


@blueprint.get("/models/<int:model_id>/sensitivity")
def get_sensitivity(model_id: int) -> Sensitivity:
    """A model's held-out net gain and verdict over a grid of u(FN) and u(TN)."""
    return matrix.sensitivity(caller(), model_id)


@blueprint.get("/models/<int:model_id>/sensitivity.csv")
def export_sensitivity(model_id: int) -> Response:
    """Export the grid of net gains over u(FN) and u(TN), with a row for each point."""
    return exports.sensitivity_csv(model_id)


@blueprint.get("/searches/<int:search_id>/reranking")
def get_reranking(search_id: int, asked: Reranking) -> Page[Revalued]:
    """A gate's evaluations, best first under another profile.

    The decisions are only revalued. Their scores are selection scores, and so optimistic.
    """
    return rerank.rerank(caller(), search_id, asked)


@blueprint.get("/searches/<int:search_id>/reranking.csv")
def export_reranking(search_id: int, asked: Reranking) -> Response:
    """The whole ranking, whichever page is asked for."""
    return exports.reranking_csv(search_id, asked.profile_id)


@blueprint.get("/searches/<int:search_id>/reranking/features")
def get_shared_features(search_id: int, asked: Reranking) -> SharedFeatures:
    """How many of the best subsets hold each feature, re-ranked and as searched."""
    return rerank.shared_features(caller(), search_id, asked.profile_id)
