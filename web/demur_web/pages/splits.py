"""Splits: their list and their pages."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from demur.services import runs, splits
from demur.services.splits import SplitSummary
from demur.specs.listings import RunListing, SplitListing
from demur_web.catalogue import list_page
from demur_web.forms import from_query
from demur_web.guard import caller

blueprint = Blueprint("splits", __name__, url_prefix="/splits")


@blueprint.get("")
def index() -> ResponseReturnValue:
    return list_page("splits", SplitSummary, splits.list_splits, from_query(SplitListing))


@blueprint.get("/<int:split_id>")
def show(split_id: int) -> str:
    split = splits.get_split(caller(), split_id)
    latest = runs.list_runs(caller(), RunListing(same_rows_as_split=split_id, per_page=5))
    return render_template("splits/show.html", split=split, runs=latest)
