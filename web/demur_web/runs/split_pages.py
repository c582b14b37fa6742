from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from demur.runs import runs, splits
from demur.runs.requests import RunListing, SplitListing
from demur.runs.splits import SplitSummary
from demur.runs.tables import SplitRow
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.lists import list_page
from demur_web.marks import shows

blueprint = Blueprint("splits", __name__, url_prefix="/splits")


@blueprint.get("")
def index() -> ResponseReturnValue:
    return list_page("splits", SplitSummary, splits.list_splits, from_query(SplitListing))


@blueprint.get("/<int:split_id>")
@shows(SplitRow)
def show(split_id: int) -> str:
    split = splits.get_split(caller(), split_id)
    latest = runs.list_runs(caller(), RunListing(same_rows_as_split=split_id, per_page=5))
    return render_template("splits/show.html", split=split, runs=latest)
