from flask import Blueprint, Response, render_template

from demur.audit import signing
from demur.notifications.destinations import list_destinations
from demur_web.downloads import served_at
from demur_web.guard import caller, database
from demur_web.responses import download

blueprint = Blueprint("signatures", __name__)


@blueprint.get("/audit/signatures")
def index() -> str:
    settings, oversees = database().settings, caller().oversees
    destinations = list_destinations(caller()) if oversees else []
    return render_template(
        "audit/signatures.html",
        keys=signing.get_keys(settings),
        head=signing.sign_head(caller()) if oversees else None,
        schedule=settings.heads_schedule,
        file=settings.heads_file,
        destination=settings.heads_destination,
        destination_exists=any(each.name == settings.heads_destination for each in destinations),
    )


@served_at("/audit/keys.pem")
def public_keys() -> Response:
    """Download the public keys that check signed heads and evidence, the one in use first."""
    return download("demur-keys.pem", signing.get_keys(database().settings).pem.encode())
