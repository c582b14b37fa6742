"""Starting a browser's session, and ending it when the provider must vouch for its user again."""

import time

from flask import Blueprint, request, session

from demur.accounts import sign_in
from demur_web.guard import caller, database, is_api

blueprint = Blueprint("sessions", __name__)


def start_session(key: str, *, by_provider: bool = False) -> None:
    """The CSRF secret and other tabs' visits to the provider are kept, so those tabs still work."""
    _end_session()
    session["key"], settings = key, database().settings
    if by_provider or not settings.passwords:
        session["until"] = time.time() + settings.oidc_session_hours * 3600


def came_by_link() -> bool:
    """Whether the current password need not be given. A newer link ends that right."""
    return "link" in session and sign_in.is_latest_link(caller(), session["link"])


@blueprint.before_app_request
def end_lapsed_session() -> None:
    """This runs before the guard. Turning passwords off ends the sessions that have no limit."""
    if is_api() or request.endpoint == "static" or "key" not in session:
        return
    until = session.get("until")
    if time.time() > until if until else not database().settings.passwords:
        _end_session()


def _end_session() -> None:
    for name in ("key", "team", "link", "until"):
        session.pop(name, None)
