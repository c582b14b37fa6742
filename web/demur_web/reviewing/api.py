"""Review queues, for a team's own tools. A path names a deployment, or gives its id."""

from demur.catalogue.requests import PageNumber
from demur.reviewing import queues, reviews
from demur.reviewing.queues import Queue, QueueSummary
from demur.reviewing.requests import ReviewSpec
from demur.reviewing.reviews import Answered
from demur.store.views import Page
from demur_web.guard import caller
from demur_web.marks import reviewers_too
from demur_web.openapi import Api
from demur_web.serving.api import reference

blueprint = Api("reviews")


@blueprint.get("/reviews")
@reviewers_too
def list_queues(paging: PageNumber) -> Page[QueueSummary]:
    """List the deployments that have cases waiting for review, with their counts."""
    return queues.list_queues(caller(), paging)


@blueprint.get("/deployments/<deployment>/reviews")
@reviewers_too
def get_queue(deployment: str) -> Queue:
    """Count the waiting cases, and get the one that the caller holds. This claims nothing."""
    return queues.get_queue(caller(), reference(deployment))


@blueprint.post("/deployments/<deployment>/reviews/next")
@reviewers_too
def take(deployment: str) -> Queue:
    """Hold the most valuable free case for 15 minutes.

    A caller who holds a case gets that one again, for 15 minutes more. `case` is null if none is
    free.
    """
    reviews.take(caller(), reference(deployment))
    return queues.get_queue(caller(), reference(deployment))


@blueprint.post("/deployments/<deployment>/reviews/<int:prediction_id>/answer")
@reviewers_too
def answer(deployment: str, prediction_id: int, spec: ReviewSpec) -> Answered:
    """Give the true class of a held case, and learn what the model had said.

    The same answer can safely be sent again. A case that has gone to someone else, or has got a
    label meanwhile, gets status 409.
    """
    return reviews.answer(caller(), reference(deployment), prediction_id, spec)


@blueprint.post("/deployments/<deployment>/reviews/<int:prediction_id>/skip")
@reviewers_too
def skip(deployment: str, prediction_id: int) -> Queue:
    """Set a held case aside. Others may be given it, and the caller is not."""
    reviews.skip(caller(), reference(deployment), prediction_id)
    return queues.get_queue(caller(), reference(deployment))


@blueprint.post("/deployments/<deployment>/reviews/<int:prediction_id>/undo")
@reviewers_too
def undo(deployment: str, prediction_id: int) -> Queue:
    """Withdraw the caller's latest answer, and hold its case again."""
    reviews.undo(caller(), reference(deployment), prediction_id)
    return queues.get_queue(caller(), reference(deployment))


@blueprint.delete("/deployments/<deployment>/reviews/skipped")
@reviewers_too
def restore_skipped(deployment: str) -> Queue:
    """Have the cases that the caller skipped offered to them again."""
    reviews.restore_skipped(caller(), reference(deployment))
    return queues.get_queue(caller(), reference(deployment))
