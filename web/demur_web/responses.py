"""Responses other than pages: downloads and charts."""

import io
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVarTuple

from altair import TopLevelMixin
from flask import Response, jsonify, send_file, stream_with_context
from werkzeug.utils import secure_filename

from demur.files.export import csv_lines

Shown = TypeVarTuple("Shown")

# Altair's chained setters, such as `alt.X("a").scale(...)`, keep their channel in one object for
# the whole process, so two threads that drew at once would swap their axes.
_DRAWING = threading.Lock()


def csv_download(name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> Response:
    """Stream rows as a file in which every text stays text for a spreadsheet."""
    response = Response(stream_with_context(csv_lines(header, rows)), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=_file_name(f"{name}.csv"))
    return response


def download(name: str, content: bytes, mimetype: str = "application/octet-stream") -> Response:
    return send_file(io.BytesIO(content), mimetype, True, _file_name(name))


def chart(draw: Callable[[*Shown], TopLevelMixin], *shown: *Shown) -> Response:
    """The Vega-Lite spec of `draw(*shown)`, for the `chart` macro to fetch."""
    with _DRAWING:
        return jsonify(draw(*shown).to_dict(validate=False))


def _file_name(name: str) -> str:
    return secure_filename(name) or "download"
