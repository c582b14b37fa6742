from flask import Blueprint, render_template

from demur.catalogue.requests import Listing
from demur.datasets.datasets import list_datasets
from demur.overview.overview import OverviewPaging, get_overview
from demur.runs.requests import RunListing
from demur.runs.runs import list_runs
from demur_web.forms import from_query
from demur_web.guard import caller
from demur_web.marks import in_navigation

blueprint = Blueprint("overview", __name__)


@blueprint.get("/")
@in_navigation("Overview", 0)
def index() -> str:
    overview = get_overview(caller(), from_query(OverviewPaging))
    if overview.datasets.total or overview.deployments or overview.under_way:
        return render_template("overview/index.html", overview=overview)
    return render_template(
        "overview/empty.html",
        datasets=list_datasets(caller(), Listing(per_page=5)).items,
        runs=list_runs(caller(), RunListing(per_page=5)),
    )
