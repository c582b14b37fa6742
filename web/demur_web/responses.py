"""Responses other than pages: downloads, charts and redirects."""

import io
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVarTuple

from altair import TopLevelMixin
from flask import Response, jsonify, redirect, send_file, stream_with_context, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel
from werkzeug.utils import secure_filename

from demur.errors import DemurError
from demur.files.export import csv_lines

Shown = TypeVarTuple("Shown")

# Altair's chained setters, such as `alt.X("a").scale(...)`, keep their channel in one object for
# the whole process, so two threads that drew at once would swap their axes.
_DRAWING = threading.Lock()
# Browsers read "//host" and "/\host" as another site, and skip tabs and line breaks.
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f]*")


def csv_download(name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> Response:
    """Stream rows as a file in which every text stays text for a spreadsheet."""
    response = Response(stream_with_context(csv_lines(header, rows)), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=_file_name(f"{name}.csv"))
    return response


def json_lines(parts: Iterator[BaseModel]) -> Response:
    """Stream each part as a line, and then `{"done": true}` or the refusal that cut them short.

    A refusal of the first part gets its usual status.
    """
    first = next(parts)

    def lines() -> Iterator[str]:
        try:
            for part in chain([first], parts):
                yield f"{part.model_dump_json()}\n"
            yield json.dumps({"done": True}) + "\n"
        except DemurError as error:
            yield json.dumps({"message": str(error)}) + "\n"

    return Response(stream_with_context(lines()), mimetype="application/jsonl")


def download(name: str, content: bytes, mimetype: str = "application/octet-stream") -> Response:
    return send_file(io.BytesIO(content), mimetype, True, _file_name(name))


def chart(draw: Callable[[*Shown], TopLevelMixin], *shown: *Shown) -> Response:
    """The Vega-Lite spec of `draw(*shown)`, for the `chart` macro to fetch."""
    with _DRAWING:
        return jsonify(draw(*shown).to_dict(validate=False))


def back_to(path: str) -> ResponseReturnValue:
    """Lead to a path that came with the request, or home if it is not one of this site's."""
    return redirect(path if _OWN_PATH.fullmatch(path) else url_for("overview.index"))


def _file_name(name: str) -> str:
    return secure_filename(name) or "download"
