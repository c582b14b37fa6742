"""The charts' script and the API's reference, served from packages so that no page calls out."""

import subprocess
import sys
from importlib import resources
from importlib.metadata import version

from filelock import FileLock
from flask import Blueprint, Response, render_template, send_file, send_from_directory

from demur_web.guard import database
from demur_web.marks import public

api_docs = Blueprint("api_docs", __name__, url_prefix="/api/docs")


@api_docs.get("")
@public
def index() -> str:
    return render_template("api_docs.html")


@api_docs.get("/swagger-ui<any('.css', '-bundle.js'):ending>")
@public
def asset(ending: str) -> Response:
    folder = resources.files("flask_swagger_ui") / "dist"
    return send_from_directory(str(folder), f"swagger-ui{ending}", max_age=24 * 3600)


blueprint = Blueprint("assets", __name__)

_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@blueprint.get("/assets/vega.js")
@public
def vega() -> Response:
    """Vega's script. Bundling holds the GIL for seconds, so a subprocess does it, once."""
    path = database().settings.home / "cache" / f"vega-{version('vl-convert-python')}.js"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            made = subprocess.run([sys.executable, "-Pc", _BUNDLE], capture_output=True, check=True)
            path.with_suffix(".part").write_bytes(made.stdout)
            path.with_suffix(".part").rename(path)
    return send_file(path, max_age=24 * 3600)
