"""Every form is carried out once, however often a double click, a reload or Back sends it.

The `csrf` macro stamps a form with the time at which it was shown. A form is a repeat if its
browser has sent the same content to the same address since then, from any tab. A repeat gets the
first response. A form that was refused, changed or shown afresh is carried out as usual.

Back may fetch a form again, with a new stamp under the old values. demur.js then puts the old stamp
back. Without scripts that cannot be told from a fresh form, so `sent_forms.once` doubts it once.
"""

import hmac
import json
from base64 import urlsafe_b64encode
from collections.abc import Callable
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import wraps
from hashlib import sha256
from typing import Any, NamedTuple, Self

from cryptography.fernet import Fernet
from flask import Flask, Response, flash, g, make_response, request, session
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import BadRequest, HTTPException

from demur.accounts import sent_forms
from demur.errors import DemurError, UnavailableError
from demur_web.edits import SEEN
from demur_web.guard import API_PREFIX, SHOWN_IN, database

_STAMP = "shown_at"
_NO_SCRIPTS = "no_scripts"
FIELDS = ("csrf_token", _STAMP, SHOWN_IN, _NO_SCRIPTS)
"""What the `csrf` macro puts into a form."""
_DOUBLE_CLICK = timedelta(seconds=2)
_TOP_OF_A_PAGE = '<main id="content">'


def install(app: Flask) -> None:
    app.jinja_env.globals["form_stamp"] = lambda: datetime.now(UTC).isoformat()
    pages = (rule for rule in app.url_map.iter_rules() if not rule.rule.startswith(API_PREFIX))
    for endpoint in {rule.endpoint for rule in pages if "POST" in (rule.methods or ())}:
        view = app.view_functions[endpoint]
        if not vars(view).get("repeatable"):
            app.view_functions[endpoint] = _once(view)


class _Result(NamedTuple):
    """What a browser needs of a response that it may never have received."""

    status: int
    location: str | None
    page: str
    messages: list[tuple[str, str]]
    cookie: dict[str, object] | None
    """The whole session, if the form changed it, as by signing in."""

    @classmethod
    def of(cls, response: Response, before: dict[str, Any]) -> Self:
        cookie = dict(session)
        messages = cookie.pop("_flashes", [])[len(before.get("_flashes", [])) :]
        changed = cookie != {name: value for name, value in before.items() if name != "_flashes"}
        page = response.get_data(as_text=True)
        return cls(
            response.status_code, response.location, page, messages, cookie if changed else None
        )

    def replay(self, sent_at: datetime, arrived_at: datetime) -> Response:
        if self.cookie:
            session.clear()
            session.update(self.cookie)
        response = make_response(self.page, self.status)
        if self.location:
            response.location = self.location
        repeated = (
            f"You sent the same form at {sent_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC, so "
            "nothing was done again. To repeat it on purpose, open the form afresh."
        )
        if arrived_at - sent_at <= _DOUBLE_CLICK:
            pending = list(session.get("_flashes", []))
            for category, message in self.messages:
                if (category, message) not in pending:
                    flash(message, category)
        elif self.location:  # The first messages may no longer be true.
            flash(repeated, "warn")
        else:  # Nor may the page, whose link or token may have been ended since.
            notice = (
                f'<p class="notice warn" role="status">{repeated} This page is as it was then.</p>'
            )
            response.set_data(self.page.replace(_TOP_OF_A_PAGE, _TOP_OF_A_PAGE + notice, 1))
        return response


def _once(view: Callable[..., Any]) -> Callable[..., ResponseReturnValue]:
    @wraps(view)
    def guarded(**arguments: object) -> ResponseReturnValue:
        if request.method != "POST" or _STAMP not in request.form:
            return make_response(view(**arguments))
        arrived_at, content, before = datetime.now(UTC), _content(), deepcopy(dict(session))
        cipher = Fernet(urlsafe_b64encode(_keyed(b"response", content)))
        outcome: Response | Exception

        def carry_out() -> bytes | None:
            nonlocal outcome
            try:
                outcome = make_response(view(**arguments))
            except UnavailableError:
                raise  # The database may have gone just after it committed.
            except (DemurError, HTTPException) as refusal:
                outcome = refusal
                return None
            if "refusal" in g or outcome.status_code >= 400 or outcome.mimetype != "text/html":
                return None
            return cipher.encrypt(json.dumps(_Result.of(outcome, before)).encode())

        fingerprint = _keyed(b"fingerprint", content).hex()
        earlier = sent_forms.once(
            database(), fingerprint, _shown_at(), carry_out, maybe_by_back=_maybe_by_back()
        )
        if earlier:
            result = _Result(*json.loads(cipher.decrypt(earlier.response)))
            return result.replay(earlier.sent_at, arrived_at)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return guarded


def _shown_at() -> datetime:
    try:
        return datetime.fromisoformat(request.form[_STAMP]).astimezone(UTC)
    except (ValueError, OverflowError):
        raise BadRequest("This form is damaged. Open it afresh, and send it again.") from None


def _maybe_by_back() -> bool:
    """Posting to a page's own address drops it from the browser's cache, so Back fetches it again.

    A form that edits is left to its own check, since the same edit may well be wanted twice.
    """
    own_page = request.url_rule is not None and "GET" in (request.url_rule.methods or ())
    return own_page and _NO_SCRIPTS in request.form and SEEN not in request.form


def _content() -> bytes:
    """A hash of who sent what, and where to."""
    fields = sorted(pair for pair in request.form.lists() if pair[0] not in FIELDS)
    files = [(name, file.filename, _digest(file)) for name, file in request.files.items(True)]
    sender = session.get("key"), request.form.get(SHOWN_IN)
    address = request.path, list(request.args.items(True))
    return sha256(json.dumps([sender, address, fields, files]).encode()).digest()


def _digest(file: FileStorage) -> str:
    digest = sha256()
    while chunk := file.stream.read(2**20):
        digest.update(chunk)
    file.stream.seek(0)
    return digest.hexdigest()


def _keyed(purpose: bytes, content: bytes) -> bytes:
    """The key is the browser's CSRF secret, which the database never sees."""
    return hmac.digest(session["csrf_token"].encode(), purpose + content, "sha256")
