"""The one mapping from errors to HTTP statuses, and how pages and the API show them."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from apiflask import APIFlask, HTTPError
from flask import Response, g, jsonify, make_response, render_template, request
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException

from demur import errors
from demur.specs.base import first_faults
from demur_web.guard import is_api

_STATUSES = {
    errors.TooManyAttemptsError: HTTPStatus.TOO_MANY_REQUESTS,
    errors.InputError: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.NotFoundError: HTTPStatus.NOT_FOUND,
    errors.UnknownCallerError: HTTPStatus.UNAUTHORIZED,
    errors.ForbiddenError: HTTPStatus.FORBIDDEN,
    errors.ConflictError: HTTPStatus.CONFLICT,
    errors.UnavailableError: HTTPStatus.SERVICE_UNAVAILABLE,
}


def status_of(error: errors.DemurError) -> HTTPStatus:
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


@contextmanager
def showing_refusal() -> Iterator[None]:
    """Go on after a refusal of what was typed: the page rendered next shows it above its form."""
    try:
        yield
    except (errors.InputError, errors.ConflictError) as error:
        g.refusal = error


def install(app: APIFlask) -> None:
    app.register_error_handler(errors.DemurError, lambda error: _show(status_of(error), str(error)))
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(HTTPError, _invalid_request)
    app.after_request(_mark_refusal)


def _http_error(error: HTTPException) -> Response:
    message = error.description or ""
    if isinstance(error, CSRFError):
        message = "This form has expired. Go back, reload the page, and send it again."
        if request.endpoint == "sign_in.form":
            g.refusal = "This page had been open too long. Type your password again."
            return make_response(render_template("sign_in.html"), HTTPStatus.BAD_REQUEST)
    response = _show(HTTPStatus(error.code or 500), message)
    response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    return response


def _invalid_request(error: HTTPError) -> Response:
    """Reword APIFlask's validation errors to match a spec's own refusals."""
    faults = [
        f"{field}: {message.removeprefix('Value error, ').rstrip('.')}.".removeprefix("_schema: ")
        for fields in dict(error.detail).values()
        for field, messages in fields.items()
        for message in messages
    ]
    return _show(HTTPStatus(error.status_code), first_faults(faults) or error.message or "")


def _show(status: HTTPStatus, message: str) -> Response:
    if is_api():
        return make_response(jsonify(message=message), status)
    return make_response(render_template("error.html", status=status, message=message), status)


def _mark_refusal(response: Response) -> Response:
    if "refusal" in g and response.status_code == HTTPStatus.OK:
        response.status_code = status_of(g.refusal)
    return response
