"""Responses other than pages: downloads and charts."""

import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from flask import Response, jsonify, send_file, stream_with_context
from werkzeug.utils import secure_filename

from demur.files.export import csv_lines

if TYPE_CHECKING:
    from altair import TopLevelMixin


def csv_download(name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> Response:
    """Stream rows as a file in which every text stays text for a spreadsheet."""
    response = Response(stream_with_context(csv_lines(header, rows)), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=_file_name(f"{name}.csv"))
    return response


def download(name: str, content: bytes, mimetype: str = "application/octet-stream") -> Response:
    return send_file(io.BytesIO(content), mimetype, True, _file_name(name))


def chart(drawing: "TopLevelMixin") -> Response:
    """A chart's Vega-Lite spec, for the `chart` macro to fetch."""
    return jsonify(drawing.to_dict(validate=False))


def _file_name(name: str) -> str:
    return secure_filename(name) or "download"
