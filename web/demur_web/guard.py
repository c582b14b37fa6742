"""The checks before every route. A route needs a signed-in user unless it is marked public."""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import (
    Flask,
    Request,
    Response,
    current_app,
    flash,
    g,
    redirect,
    request,
    session,
    url_for,
)
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_wtf import CSRFProtect
from werkzeug.exceptions import Forbidden

from demur.accounts.caller import Caller
from demur.accounts.sign_in import caller_of_session
from demur.accounts.token_holders import caller_of_token, confirmed, presumed_caller
from demur.errors import NotFoundError, UnknownCallerError
from demur.settings import Settings
from demur.store.database import Database
from demur_web.marks import marks_of

API_PREFIX = "/api/v1"
SHOWN_IN = "shown_in"
"""The field with the team that its sender was working in when a form was shown."""


_READING_METHODS = ("GET", "HEAD", "OPTIONS")
# These are served without looking the caller up, and so without the database.
_PUBLIC_ENDPOINTS = ("static", "openapi.spec", "operations.health")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}

_csrf = CSRFProtect()


def database() -> Database:
    db: Database = current_app.extensions["demur"]
    return db


def caller() -> Caller:
    found: Caller = g.caller
    return found


def sign_in_url(secret: str) -> str:
    """The whole address of a one-time link, for passing on to a person."""
    return url_for("sign_in.by_link", secret=secret, _external=True)


def is_api() -> bool:
    return request.path.startswith(f"{API_PREFIX}/")


def may_open(endpoint: str) -> bool:
    """False for a route that is closed to the caller because they are a reviewer."""
    marks, found = marks_of(endpoint), g.get("caller")
    is_open = marks.get("public") or marks.get("reviewers_too")
    return bool(is_open or found is None or found.role != "reviewer")


def install(app: Flask, settings: Settings) -> None:
    app.config.update(
        SESSION_COOKIE_NAME="demur_session",
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_CHECK_DEFAULT=False,
        # It compares the referrer with the Host header, which proxies change. See `_check_form`.
        WTF_CSRF_SSL_STRICT=False,
        WTF_CSRF_TIME_LIMIT=None,
    )
    if settings.public_url:
        app.wsgi_app = _served_at(settings.public_url, app.wsgi_app)  # type: ignore[assignment]
    app.session_interface = _PageSessions()
    _csrf.init_app(app)
    app.before_request(_admit)
    app.after_request(_secure)


def _served_at(public_url: str, app: WSGIApplication) -> WSGIApplication:
    """Every request counts as made to the public address, whatever a proxy says of it."""
    address = urlsplit(public_url)

    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ.update({"wsgi.url_scheme": address.scheme, "HTTP_HOST": address.netloc})
        return app(environ, start_response)

    return wrapped


class _PageSessions(SecureCookieSessionInterface):
    """Only pages have a cookie, so a call of the API is spared the work of opening one."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return (
            None
            if request.path.startswith(f"{API_PREFIX}/")
            else super().open_session(app, request)
        )

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


def _admit() -> ResponseReturnValue | None:
    if (endpoint := request.endpoint) in _PUBLIC_ENDPOINTS:
        return None
    found = g.caller = _token_holder() if is_api() else _session_holder()
    if endpoint is None:
        return None
    marks = marks_of(endpoint)
    if found is None and not marks.get("public"):
        if is_api():
            raise UnknownCallerError
        wanted = request.full_path.removesuffix("?") if request.method == "GET" else None
        if request.method == "POST" and not marks.get("repeatable"):
            flash("You had been signed out, so that form was not carried out.", "warn")
        return redirect(url_for("sign_in.form", next=wanted))
    if found and found.limit and not marks.get("public"):
        _keep_to_limit(found, marks.get("limited_tokens_too"))
    if not may_open(endpoint):
        if endpoint == "overview.index":
            return redirect(url_for("reviews.index"))
        caller().refuse_reviewer()
    if request.method not in _READING_METHODS:
        _admit_change(for_a_team=not (marks.get("public") or marks.get("auditors_too")))
    return None


def _keep_to_limit(found: Caller, kind: str | None) -> None:
    arguments = request.view_args or {}
    if found.limit and found.limit.allows(kind, arguments.get("deployment")):
        # The service gets the id, so that it cannot find another deployment under the name.
        arguments["deployment"] = str(found.limit.deployment_id)
    elif found.presumed:  # Nobody is refused on a presumption.
        g.caller = confirmed(found)
        _keep_to_limit(caller(), kind)
    else:
        found.refuse_limited_token()


def _admit_change(*, for_a_team: bool) -> None:
    if for_a_team:  # A reviewer gets this far only on a route that is open to them.
        caller().refuse_auditor()
    if not is_api():  # The API reads no cookie, so no other site can call it for a user.
        _check_form()
        if for_a_team and (team_id := request.form.get(SHOWN_IN, type=int)):
            g.caller = caller().in_team(team_id)  # Another tab may have switched since.


def _check_form() -> None:
    if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        raise Forbidden("This form was sent from another site.")
    _csrf.protect()


def _token_holder() -> Caller | None:
    given = request.authorization
    if not (given and given.token):
        return None
    team = request.headers.get("Demur-Team")
    may_presume = not team and "confirms_caller" in marks_of(request.endpoint)
    found = (presumed_caller if may_presume else caller_of_token)(database(), given.token)
    if found and team:
        # Never ignored, since what the call stores would then go to another team.
        return found.in_typed_team(unquote(team))
    return found


def _session_holder() -> Caller | None:
    found = caller_of_session(database(), session["key"]) if "key" in session else None
    if found and "team" in session:
        with suppress(NotFoundError):
            return found.in_team(session["team"])
    return found


def _secure(response: Response) -> Response:
    headers = response.headers
    own = set(headers.keys())
    for name in _HEADERS.keys() - own:
        headers.add(name, _HEADERS[name])
    return response
