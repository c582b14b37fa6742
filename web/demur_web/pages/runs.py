"""The list of runs, which is the home page."""

from flask import Blueprint, render_template

from demur.services import runs
from demur.specs.catalogue import Listing
from demur_web.forms import from_query
from demur_web.guard import caller

blueprint = Blueprint("runs", __name__)


@blueprint.get("/")
def index() -> str:
    return render_template("runs/index.html", page=runs.list_runs(caller(), from_query(Listing)))
