"""What a deployment keeps, and legal holds."""

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.datasets.datasets import get_dataset
from demur.erasure import erasures, holds, retention
from demur.erasure.requests import ErasureListing, HoldSpec, RetentionChange, RetentionSpec
from demur.erasure.retention import ExpiryNeedsConsentError
from demur.errors import ConflictError
from demur.serving.deployments import get_deployment
from demur_web.edits import Values, unless_changed
from demur_web.errors import showing_refusal
from demur_web.forms import from_form, from_query
from demur_web.guard import caller

blueprint = Blueprint("retention", __name__)


@blueprint.route("/deployments/<int:deployment_id>/data", methods=["GET", "POST"])
def show(deployment_id: int) -> ResponseReturnValue:
    def stored() -> Values:
        found = retention.get_retention(caller(), deployment_id)
        return found.model_dump(include=set(RetentionSpec.model_fields))

    if request.method == "POST":
        caller().require_administrator()
        with showing_refusal(), unless_changed(stored, RetentionSpec):
            # A field that was left empty is cleared, where the API would keep its value.
            typed = RetentionChange(**dict(from_form(RetentionChange)))
            retention.set_retention(caller(), deployment_id, typed)
            flash("The settings are in force.")
            return redirect(url_for(".show", deployment_id=deployment_id))
    listing = from_query(ErasureListing, deployment_id=deployment_id)
    return render_template(
        "erasures/retention.html",
        deployment=get_deployment(caller(), deployment_id),
        retention=retention.get_retention(caller(), deployment_id),
        spec=RetentionChange,
        needs_consent=isinstance(g.get("refusal"), ExpiryNeedsConsentError),
        page=erasures.list_erasures(caller(), listing),
    )


@blueprint.post("/deployments/<int:deployment_id>/hold")
def hold_deployment(deployment_id: int) -> ResponseReturnValue:
    if spec := _typed_hold(retention.get_retention(caller(), deployment_id).hold):
        holds.hold_deployment(caller(), deployment_id, spec)
    else:
        holds.release_deployment(caller(), deployment_id)
    return redirect(url_for(".show", deployment_id=deployment_id))


@blueprint.post("/datasets/<int:dataset_id>/hold")
def hold_dataset(dataset_id: int) -> ResponseReturnValue:
    if spec := _typed_hold(get_dataset(caller(), dataset_id).hold):
        holds.hold_dataset(caller(), dataset_id, spec)
    else:
        holds.release_dataset(caller(), dataset_id)
    return redirect(url_for("datasets.show", dataset_id=dataset_id))


def _typed_hold(standing: str | None) -> HoldSpec | None:
    """None lifts the hold, provided that it is the one which the sender saw."""
    caller().require_administrator()
    if "lift" not in request.form:
        return from_form(HoldSpec)
    if standing and standing.split() != request.form["lift"].split():
        raise ConflictError(f"The hold stays, since its reason has changed to: {standing}")
    return None
