"""The audit log, checks of the record, what was live when, lineage and evidence."""

from datetime import UTC, datetime

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from demur.services.audit import Action
from demur.services.auditing import checks, integrity, log
from demur.services.auditing.lineage import live_models, model_lineage, prediction_lineage
from demur.specs.audit import CheckSpec, EventListing, LiveListing
from demur_web.audit import events_csv, events_jsonl, evidence_zip
from demur_web.errors import showing_refusal
from demur_web.forms import from_form, from_query
from demur_web.guard import auditors_too, caller

blueprint = Blueprint("audit", __name__)

_EXPORTS = {"csv": events_csv, "jsonl": events_jsonl}
# The page of each kind of subject, and its argument.
_PAGES = {
    "runs": ("runs.show", "run_id"),
    "experiments": ("experiments.show", "experiment_id"),
    "models": ("models.show", "model_id"),
    "searches": ("searches.show", "search_id"),
    "datasets": ("datasets.show", "dataset_id"),
    "splits": ("splits.show", "split_id"),
    "profiles": ("profiles.show", "profile_id"),
    "deployments": ("deployments.show", "deployment_id"),
    "predictions": ("predictions.show", "prediction_id"),
    "retraining_events": ("retraining.show", "event_id"),
    "studies": ("studies.show", "study_id"),
    "verifications": ("verifications.show", "verification_id"),
    "audit_checks": ("audit.show_check", "check_id"),
    "users": ("people.show", "user_id"),
}
# Subjects that are shown on the page of something else, which their event's detail names.
_SHOWN_WITH = {
    "retraining_policies": ("retraining.policy", "deployment_id"),
    "calibrations": ("studies.show", "study_id"),
}


@blueprint.app_template_global()
def subject_url(subject: str, row_id: int | None, detail: object = None) -> str | None:
    if subject in _PAGES and row_id is not None:
        endpoint, argument = _PAGES[subject]
        return url_for(endpoint, **{argument: row_id})  # type: ignore[arg-type]
    if subject in _SHOWN_WITH and isinstance(detail, dict):
        endpoint, argument = _SHOWN_WITH[subject]
        if isinstance(detail.get(argument), int):
            return url_for(endpoint, **{argument: detail[argument]})
    return url_for("people.index") if subject in ("teams", "api_tokens") else None


@blueprint.get("/audit")
def index() -> ResponseReturnValue:
    page = None
    with showing_refusal():
        listing = from_query(EventListing)
        if export := _EXPORTS.get(request.args.get("format", "")):
            return export(listing)
        page = log.list_events(caller(), listing)
    subjects = [(name, name.replace("_", " ")) for name in log.SUBJECTS]
    return render_template(
        "audit/index.html", page=page, actions=sorted(Action), subjects=subjects, now=_now()
    )


@blueprint.get("/audit/live")
def live() -> str:
    page = at = None
    with showing_refusal():
        listing = from_query(LiveListing, at=request.args.get("at") or _now())
        page, at = live_models(caller(), listing), listing.at
    return render_template("audit/live.html", page=page, at=at, now=_now())


@blueprint.get("/audit/check")
def check() -> str:
    return _check_page(checks.latest_check(caller()))


@blueprint.post("/audit/check")
@auditors_too
def start_check() -> ResponseReturnValue:
    with showing_refusal():
        queued = checks.request_check(caller(), from_form(CheckSpec))
        return redirect(url_for(".show_check", check_id=queued.id))
    return check()


@blueprint.get("/audit/checks/<int:check_id>")
def show_check(check_id: int) -> str:
    return _check_page(checks.get_check(caller(), check_id))


@blueprint.get("/predictions/<int:prediction_id>/lineage")
def lineage(prediction_id: int) -> str:
    found = prediction_lineage(caller(), prediction_id)
    return render_template("audit/lineage.html", lineage=found)


@blueprint.get("/models/<int:model_id>/lineage")
def lineage_of_model(model_id: int) -> str:
    return render_template("audit/lineage.html", lineage=model_lineage(caller(), model_id))


@blueprint.get("/runs/<int:run_id>/evidence.zip")
def evidence(run_id: int) -> Response:
    return evidence_zip(run_id)


def _check_page(shown: checks.CheckView | None) -> str:
    head = integrity.get_head(caller())
    return render_template("audit/check.html", check=shown, head=head, spec=CheckSpec)


def _now() -> datetime:
    return datetime.now(UTC)
