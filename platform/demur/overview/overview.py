from pydantic import Field

from demur.accounts.caller import Caller
from demur.catalogue.requests import Listing, PageNumber
from demur.overview.activity import MOST_SHOWN, Awaiting, UnderWay, awaiting, under_way
from demur.overview.best_models import DatasetLeaders, best_models
from demur.serving.deployments import list_deployments
from demur.serving.figures import DeploymentStatus, get_status
from demur.store.views import Page, View


class OverviewPaging(PageNumber):
    """Which page of the datasets to show."""

    per_page: int = Field(default=MOST_SHOWN, ge=1, le=100)


class Overview(View):
    awaiting: list[Awaiting]
    under_way: list[UnderWay]
    deployments: list[DeploymentStatus] = Field(
        description=f"The newest {MOST_SHOWN}, with those that break a promise first."
    )
    deployments_in_all: int
    datasets: Page[DatasetLeaders]


def get_overview(caller: Caller, paging: OverviewPaging) -> Overview:
    live = list_deployments(caller, Listing(per_page=MOST_SHOWN))
    statuses = [get_status(caller, deployment.id) for deployment in live.items]
    return Overview(
        awaiting=awaiting(caller),
        under_way=under_way(caller),
        deployments=sorted(statuses, key=lambda status: status.keeps_promises is not False),
        deployments_in_all=live.total,
        datasets=best_models(caller, paging),
    )
