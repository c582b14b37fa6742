from datetime import UTC, datetime
from functools import cache
from typing import Any

from flask import Blueprint, Response, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.routing import Map

from demur.audit import integrity, log, queued_checks
from demur.audit.lineage import live_models, model_lineage, prediction_lineage
from demur.audit.requests import CheckSpec, EventListing, LiveListing
from demur.audit.tables import CheckRow
from demur.audit.word_search import SUBJECTS
from demur.store.audit import Action
from demur_web.audit.exports import events_csv, events_jsonl, evidence_zip
from demur_web.errors import showing_refusal
from demur_web.forms import from_form, from_query
from demur_web.guard import caller
from demur_web.marks import auditors_too, in_navigation, marks_of, shows

blueprint = Blueprint("audit", __name__)

_EXPORTS = {"csv": events_csv, "jsonl": events_jsonl}


@blueprint.app_template_global()
def subject_url(subject: str, row_id: int | None, detail: object = None) -> str | None:
    for endpoint, shown in _showing(current_app.url_map).items():
        if (own_page := shown.get(subject)) is not None:
            named = detail if isinstance(detail, dict) else {}
            arguments = next(current_app.url_map.iter_rules(endpoint)).arguments
            values: dict[str, Any] = {a: row_id if own_page else named.get(a) for a in arguments}
            known = all(isinstance(value, int) for value in values.values())
            return url_for(endpoint, **values) if known else None
    return None


@blueprint.get("/audit")
@in_navigation("Audit", 70)
def index() -> ResponseReturnValue:
    page = None
    with showing_refusal():
        listing = from_query(EventListing)
        if export := _EXPORTS.get(request.args.get("format", "")):
            return export(listing)
        page = log.list_events(caller(), listing, count_all=False)
    subjects = [(name, name.replace("_", " ")) for name in SUBJECTS]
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
    return _check_page(queued_checks.latest_check(caller()))


@blueprint.post("/audit/check")
@auditors_too
def start_check() -> ResponseReturnValue:
    with showing_refusal():
        queued = queued_checks.request_check(caller(), from_form(CheckSpec))
        return redirect(url_for(".show_check", check_id=queued.id))
    return check()


@blueprint.get("/audit/checks/<int:check_id>")
@shows(CheckRow)
def show_check(check_id: int) -> str:
    return _check_page(queued_checks.get_check(caller(), check_id))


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


@cache
def _showing(routes: Map) -> dict[str, dict[str, bool]]:
    marked = {rule.endpoint: marks_of(rule.endpoint).get("shows") for rule in routes.iter_rules()}
    return {endpoint: shown for endpoint, shown in marked.items() if shown}


def _check_page(shown: queued_checks.CheckView | None) -> str:
    head = integrity.get_head(caller())
    return render_template("audit/check.html", check=shown, head=head, spec=CheckSpec)


def _now() -> datetime:
    return datetime.now(UTC)
