from flask import Response

from demur.audit import integrity, lineage, log, queued_checks, signing, verifications
from demur.audit.integrity import Head
from demur.audit.lineage import Lineage, LiveModel
from demur.audit.log import LoggedEvent
from demur.audit.queued_checks import CheckView
from demur.audit.requests import CheckSpec, EventListing, LiveListing, VerificationListing
from demur.audit.signed_heads import SignedHead
from demur.audit.signing import SigningKeys
from demur.audit.verifications import VerificationSummary, VerificationView
from demur.store.views import Page
from demur_web.audit.exports import events_csv, events_jsonl, evidence_zip
from demur_web.guard import caller
from demur_web.lists import add_list
from demur_web.marks import auditors_too
from demur_web.openapi import Api

blueprint = Api("audit")

add_list(
    blueprint,
    "verifications",
    VerificationListing,
    VerificationSummary,
    verifications.list_verifications,
)


@blueprint.get("/audit/events")
def list_events(listing: EventListing) -> Page[LoggedEvent]:
    """List audit events, the latest first. A member gets only their own teams' events."""
    return log.list_events(caller(), listing)


@blueprint.get("/audit/events.csv")
def export_events(listing: EventListing) -> Response:
    """Export every audit event that passes the filters, the earliest first."""
    return events_csv(listing)


@blueprint.get("/audit/events.jsonl")
def export_hashed_events(listing: EventListing) -> Response:
    """Export audit events, each as the line of text whose SHA-256 is its hash."""
    return events_jsonl(listing)


@blueprint.get("/audit/head")
def get_head() -> Head:
    """Get the latest event's hash, to keep elsewhere. For administrators and auditors."""
    return integrity.get_head(caller())


@blueprint.get("/audit/signed-head")
def get_signed_head() -> SignedHead:
    """Get the latest event's hash with a signature. For administrators and auditors."""
    return signing.sign_head(caller())


@blueprint.get("/audit/keys")
def get_keys() -> SigningKeys:
    """Get the public keys that check signed heads and evidence."""
    return signing.keys_for(caller())


@blueprint.post("/audit/checks", status=202)
@auditors_too
def start_check(spec: CheckSpec) -> CheckView:
    """Queue a check of the whole record; poll it for `finished_at`. Members may not."""
    return queued_checks.request_check(caller(), spec)


@blueprint.get("/audit/checks/<int:check_id>")
def get_check(check_id: int) -> CheckView:
    """A check and, once it has finished, its findings."""
    return queued_checks.get_check(caller(), check_id)


@blueprint.get("/audit/live")
def list_live_models(listing: LiveListing) -> Page[LiveModel]:
    """The model that each deployment served at one time."""
    return lineage.live_models(caller(), listing)


@blueprint.get("/predictions/<int:prediction_id>/lineage")
def get_prediction_lineage(prediction_id: int) -> Lineage:
    """A prediction's deployment, model, run, profile, split and file, with their hashes."""
    return lineage.prediction_lineage(caller(), prediction_id)


@blueprint.get("/models/<int:model_id>/lineage")
def get_model_lineage(model_id: int) -> Lineage:
    """A model's run, profile, split and file, with their hashes."""
    return lineage.model_lineage(caller(), model_id)


@blueprint.get("/runs/<int:run_id>/evidence.zip")
def get_evidence(run_id: int) -> Response:
    """Download a run's report, data, split, models, decisions, evaluations, events and hashes."""
    return evidence_zip(run_id)


@blueprint.post("/runs/<int:run_id>/verifications", status=202)
@auditors_too
def verify_run(run_id: int) -> VerificationView:
    """Queue a replay of a run. Poll it until its status is final, then read `matches`."""
    return verifications.verify_run(caller(), run_id)


@blueprint.get("/verifications/<int:verification_id>")
def get_verification(verification_id: int) -> VerificationView:
    """A replay's progress and, once it has ended, all that it compared."""
    return verifications.get_verification(caller(), verification_id)


@blueprint.post("/verifications/<int:verification_id>/cancel")
@auditors_too
def cancel_verification(verification_id: int) -> VerificationView:
    """Cancel a replay that is queued or running."""
    verifications.cancel_verification(caller(), verification_id)
    return verifications.get_verification(caller(), verification_id)
