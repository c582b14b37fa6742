"""A connection to a server's HTTP API, which the Python client and the command line share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx

from demur.errors import (
    ConflictError,
    DemurError,
    ForbiddenError,
    InputError,
    NotFoundError,
    UnavailableError,
    UnknownCallerError,
)


class ServerDownError(UnavailableError):
    """The server could not be reached, or says that it is worth trying again."""


_ERRORS: dict[int, type[DemurError]] = {
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    413: InputError,
    422: InputError,
    **dict.fromkeys((502, 503, 504), ServerDownError),
}


class Remote:
    """A server, called with one person's token. A refusal raises an error with its message."""

    def __init__(self, url: str, token: str, team: int | str | None = None) -> None:
        self.url, token = _checked(url), token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise InputError("That is no API token. Copy it again, with nothing around it.")
        headers = {"Authorization": f"Bearer {token}"}
        if team is not None:
            headers["Demur-Team"] = quote(str(team), errors="replace")
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=httpx.Timeout(600, connect=10)
        )

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._stream(method, path, **options) as response:
            response.read()
        return response

    def request(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        """The JSON that a route answers with, which is empty if it answers with nothing."""
        response = self.send(method, path, **options)
        return {} if response.status_code == httpx.codes.NO_CONTENT else _record(response)

    def lines(self, method: str, path: str, **options: Any) -> Iterator[dict[str, Any]]:
        """Each record of a route that answers in JSON Lines, provided that they come to the end."""
        with self._stream(method, path, **options) as response, suppress(json.JSONDecodeError):
            rest = b""
            for chunk in response.iter_bytes():  # `iter_lines` would also part a text at U+2028.
                *whole, rest = (rest + chunk).split(b"\n")
                for record in map(json.loads, whole):
                    if "message" in record:
                        raise DemurError(record["message"])
                    if "done" in record:
                        return
                    yield record
        raise ServerDownError(f"The answer of {self.url} broke off. Try again.")

    @contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    response.read()
                    raise _refusal(response)
                yield response
        except httpx.TransportError as error:
            raise ServerDownError(f"{self._http.base_url} does not answer: {error}") from error


def _checked(url: str) -> str:
    with suppress(httpx.InvalidURL, UnicodeError):
        parts = httpx.URL(url := url.strip().rstrip("/"))
        if parts.scheme in ("http", "https") and parts.host and not parts.userinfo:
            return url
    raise InputError(
        "Give the server's address (DEMUR_URL) as in https://demur.example.org, with no user name."
    )


def _refusal(response: httpx.Response) -> DemurError:
    if response.has_redirect_location:  # The token is not sent on to wherever that may be.
        moved = response.headers["Location"]
        return UnavailableError(f"{response.url} leads to {moved}. Give the server's own address.")
    if response.status_code == httpx.codes.UNAUTHORIZED and _is_json(response):
        return UnknownCallerError()
    kind = _ERRORS.get(response.status_code, UnavailableError)
    if kind is ServerDownError and not _is_json(response):  # A proxy speaks for the server.
        return kind(f"{response.url} answered {response.status_code}, without JSON.")
    return kind(_record(response).get("message"))


def _is_json(response: httpx.Response) -> bool:
    return bool(response.headers.get("Content-Type") == "application/json")


def _record(response: httpx.Response) -> dict[str, Any]:
    if not _is_json(response):
        raise UnavailableError(f"{response.url} answered {response.status_code}, without JSON.")
    record: dict[str, Any] = response.json()
    return record
