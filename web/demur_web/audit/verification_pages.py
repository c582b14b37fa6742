from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from demur.audit import verifications
from demur.audit.requests import VerificationListing
from demur.audit.tables import VerificationRow
from demur.audit.verifications import VerificationSummary, VerificationView
from demur.runs import runs
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import auditors_too, shows

blueprint = Blueprint("verifications", __name__)


@blueprint.app_template_global()
def latest_verification(run_id: int) -> VerificationView | None:
    return verifications.latest_verification(caller(), run_id)


@blueprint.get("/verifications")
def index() -> ResponseReturnValue:
    listing = from_query(VerificationListing)
    fetch = verifications.list_verifications
    return list_page("verifications", VerificationSummary, fetch, listing)


@blueprint.post("/runs/<int:run_id>/verifications")
@auditors_too
def create(run_id: int) -> ResponseReturnValue:
    queued = verifications.verify_run(caller(), run_id)
    return redirect(url_for(".show", verification_id=queued.id))


@blueprint.get("/verifications/<int:verification_id>")
@shows(VerificationRow)
def show(verification_id: int) -> str:
    found = verifications.get_verification(caller(), verification_id)
    versions = runs.get_run_outline(caller(), found.run_id).versions if found.apart else None
    return render_template("verifications/show.html", verification=found, original=versions or {})


@blueprint.post("/verifications/<int:verification_id>/cancel")
@auditors_too
def cancel(verification_id: int) -> ResponseReturnValue:
    verifications.cancel_verification(caller(), verification_id)
    return redirect(url_for(".show", verification_id=verification_id))
