from typing import Any

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.catalogue.requests import PageNumber
from demur.reviewing import queues, reviews
from demur.reviewing.requests import ReviewSpec
from demur.reviewing.reviews import NewClassError
from demur.serving import deployments
from demur_web.errors import showing_refusal
from demur_web.forms import from_form, from_query
from demur_web.guard import caller, may_open
from demur_web.marks import in_navigation, reviewers_too
from demur_web.reviewing.keys import keys_of

blueprint = Blueprint("reviews", __name__)

_QUEUE = "/deployments/<int:deployment_id>/review"


@blueprint.get("/review")
@in_navigation("Review", 35)
@reviewers_too
def index() -> str:
    page = queues.list_queues(caller(), from_query(PageNumber))
    return render_template("reviews/index.html", page=page)


@blueprint.get(_QUEUE)
@reviewers_too
def show(deployment_id: int) -> str:
    queue = queues.get_queue(caller(), deployment_id)
    is_asked_about = queue.case and queue.case.prediction_id == request.args.get("case", type=int)
    with_tabs = may_open("deployments.show")
    return render_template(
        "reviews/show.html",
        queue=queue,
        keys=keys_of(queue.classes),
        unconfirmed=request.args.get("label", "") if is_asked_about else "",
        deployment=deployments.get_deployment(caller(), deployment_id) if with_tabs else None,
    )


@blueprint.post(f"{_QUEUE}/next")
@reviewers_too
def take(deployment_id: int) -> ResponseReturnValue:
    return _go_on(deployment_id)


@blueprint.post(f"{_QUEUE}/<int:prediction_id>/answer")
@reviewers_too
def answer(deployment_id: int, prediction_id: int) -> ResponseReturnValue:
    with showing_refusal():
        spec = from_form(ReviewSpec)
        try:
            receipt = reviews.answer(caller(), deployment_id, prediction_id, spec)
        except NewClassError as question:  # At an address of its own, so that Back can pass it.
            flash(str(question), "warn")
            return _go_on(deployment_id, case=prediction_id, label=spec.label)
        for warning in receipt.warnings:
            flash(warning, "warn")
    return _go_on(deployment_id)


@blueprint.post(f"{_QUEUE}/<int:prediction_id>/skip")
@reviewers_too
def skip(deployment_id: int, prediction_id: int) -> ResponseReturnValue:
    reviews.skip(caller(), deployment_id, prediction_id)
    return _go_on(deployment_id)


@blueprint.post(f"{_QUEUE}/<int:prediction_id>/undo")
@reviewers_too
def undo(deployment_id: int, prediction_id: int) -> ResponseReturnValue:
    with showing_refusal():
        reviews.undo(caller(), deployment_id, prediction_id)
    return _go_on(deployment_id, undone=1)


@blueprint.post(f"{_QUEUE}/skipped")
@reviewers_too
def restore_skipped(deployment_id: int) -> ResponseReturnValue:
    reviews.restore_skipped(caller(), deployment_id)
    return _go_on(deployment_id)


def _go_on(deployment_id: int, **query: Any) -> ResponseReturnValue:
    """Every step ends with a case in hand, if one is free. A refusal is shown above it."""
    reviews.take(caller(), deployment_id)
    if "refusal" in g:
        return show(deployment_id)
    return redirect(url_for(".show", deployment_id=deployment_id, **query))
