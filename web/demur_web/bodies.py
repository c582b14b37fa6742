"""The limit on each route's body, which holds while the body arrives and before it is parsed."""

import io
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, NamedTuple, cast
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge, UnsupportedMediaType
from werkzeug.utils import cached_property
from werkzeug.wsgi import ClosingIterator, get_content_length, get_input_stream

from demur.errors import InputError, LimitError
from demur.nesting import Outline, check_nesting
from demur.settings import Settings
from demur_web.guard import database, is_api
from demur_web.marks import marks_of

_PART = 2**20
_BESIDE_A_FILE = 2**20
_BESIDE_THE_INPUTS = 20


class Limit(NamedTuple):
    setting: str
    is_file: bool = False
    batch_of: str | None = None


def install(app: Flask, settings: Settings) -> None:
    app.request_class = _Request
    app.config.update(
        MAX_FORM_MEMORY_SIZE=max(settings.max_body_bytes, _PART),
        MAX_FORM_PARTS=settings.max_columns + 1000,
    )
    app.wsgi_app = _reading_to_the_end(app.wsgi_app, settings)  # type: ignore[assignment]


def is_small(length: int | None, settings: Settings) -> bool:
    """Whether a body is sure to be read before the answer, so that its connection can be kept."""
    return length is not None and length <= settings.max_body_bytes


class _Request(Request):
    @cached_property
    def stream(self) -> IO[bytes]:
        marks = marks_of(self.endpoint)
        if "takes_file" in marks and self.mimetype == "multipart/form-data":
            limit = Limit("max_file_bytes", is_file=True)
        elif "takes_file" in marks and is_api():
            raise InputError(
                "Send the file as the field `file` of a form, as `curl -F file=@FILE` does."
            )
        elif "batch_of" in marks:
            limit = Limit("max_batch_bytes", batch_of=marks["batch_of"])
        else:
            limit = Limit("max_body_bytes")
        is_json = is_api() and "takes_file" not in marks
        return cast(IO[bytes], _Body(self.environ, limit, database().settings, is_json=is_json))

    def on_json_loading_failed(self, e: ValueError | None) -> object:
        if e is None:
            return super().on_json_loading_failed(e)
        raise BadRequest(f"The request is not valid JSON in UTF-8: {e}.")


class _Body(io.RawIOBase):
    """Raises at the first part that is past the limit, whether or not a length was declared."""

    def __init__(
        self, environ: WSGIEnvironment, limit: Limit, settings: Settings, *, is_json: bool
    ) -> None:
        self._limit, self._settings, self._size = limit, settings, 0
        self._most = getattr(settings, limit.setting) + limit.is_file * _BESIDE_A_FILE
        self._outline = Outline("The request") if is_json else None
        self._length = get_content_length(environ)
        self._check_size(self._length or 0)
        # Werkzeug would cut a chunked body off at its limit in silence, so it gets a higher one.
        self._source = get_input_stream(environ, max_content_length=self._most + 1)

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return b"".join(iter(lambda: self.read(_PART), b""))
        part = self._source.read(size)
        self._size += len(part)
        self._check_size(self._size)
        if self._outline and part:
            if b"\0" in part:  # As in UTF-16, whose brackets and quotes an outline would misread.
                raise UnsupportedMediaType("Send JSON, encoded as UTF-8.")
            if len(part) == self._length and not self._limit.batch_of:
                check_nesting(part.decode("latin-1"), "The request")  # Quicker, for a whole body.
            else:
                self._outline.read(part)
                self._check_batch(self._outline)
        return part

    def _check_size(self, size: int) -> None:
        if size > self._most:
            setting, things = self._limit.setting, self._limit.batch_of
            also = f" It may hold {self._most_items(things):,} {things}." if things else ""
            raise RequestEntityTooLarge(
                f"The {'file' if self._limit.is_file else 'request'} is past the limit of "
                f"{getattr(self._settings, setting):,} bytes.{also} Send less at a time, or raise "
                f"DEMUR_{setting.upper()}."
            )

    def _most_items(self, things: str) -> int:
        return int(getattr(self._settings, f"max_{things}"))

    def _check_batch(self, outline: Outline) -> None:
        if not (things := self._limit.batch_of):
            return
        if outline.items > (most := self._most_items(things)):
            raise LimitError(
                f"A request may hold {most:,} {things}, and this one holds more. "
                f"Send them in parts, or raise DEMUR_MAX_{things.upper()}."
            )
        if outline.largest_item > self._settings.max_columns + _BESIDE_THE_INPUTS:
            raise LimitError(
                f"One of the {things} is past the limit of {self._settings.max_columns:,} values. "
                "Send fewer, or raise DEMUR_MAX_COLUMNS."
            )


def _reading_to_the_end(app: WSGIApplication, settings: Settings) -> WSGIApplication:
    """A server hangs up on a body that was left unread, and its sender may then miss the refusal.

    The rest of a large body is read only after the answer, which so goes out at once.
    """

    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def discard_the_rest() -> None:
            with suppress(OSError, ValueError):
                for _ in range(2 * settings.max_file_bytes // _PART + 2):
                    if not environ["wsgi.input"].read(_PART):
                        return

        response = app(environ, start_response)
        # Where the server does not end the input, reading on would wait for the next request.
        if environ["REQUEST_METHOD"] in ("GET", "HEAD") or "wsgi.input_terminated" not in environ:
            return response
        if is_small(get_content_length(environ), settings):
            discard_the_rest()
            return response
        return ClosingIterator(response, discard_the_rest)

    return wrapped
