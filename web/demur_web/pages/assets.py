"""The script that draws charts, served from an installed package so that no page calls out."""

import subprocess
import sys
from importlib.metadata import version

from filelock import FileLock
from flask import Blueprint, Response, send_file

from demur_web.guard import database, public

blueprint = Blueprint("assets", __name__)

_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@blueprint.get("/assets/vega.js")
@public
def vega() -> Response:
    """Bundling takes seconds and holds the GIL, so another process does it, once for a home."""
    path = database().settings.home / "cache" / f"vega-{version('vl-convert-python')}.js"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            made = subprocess.run([sys.executable, "-Pc", _BUNDLE], capture_output=True, check=True)
            path.with_suffix(".part").write_bytes(made.stdout)
            path.with_suffix(".part").rename(path)
    return send_file(path, max_age=24 * 3600)
