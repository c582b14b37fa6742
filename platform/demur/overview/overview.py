from pydantic import Field

from demur.accounts.caller import Caller
from demur.catalogue.requests import Listing, PageNumber
from demur.monitoring.alerts import Alert, list_alerts
from demur.monitoring.requests import AlertListing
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
    alerts: Page[Alert] = Field(description=f"The newest {MOST_SHOWN} of the open ones.")
    deployments: list[DeploymentStatus] = Field(
        description=f"Up to {MOST_SHOWN}: those with one of these alerts, and then the newest."
    )
    deployments_in_all: int
    datasets: Page[DatasetLeaders]

    def health_of(self, status: DeploymentStatus) -> str:
        alerting = (alert.deployment_id for alert in self.alerts.items)
        worst_first = {
            "breaks a promise": status.keeps_promises is False,
            "has an alert": status.deployment.id in alerting,
            "no cases yet": not status.live.predictions,
            "keeps its promises": status.keeps_promises,
            "may break a promise": any(check.status == "unclear" for check in status.promises),
        }
        return next((health for health, holds in worst_first.items() if holds), "needs labels")


def get_overview(caller: Caller, paging: OverviewPaging) -> Overview:
    live = list_deployments(caller, Listing(per_page=MOST_SHOWN))
    alerts = list_alerts(caller, AlertListing(open=True, per_page=MOST_SHOWN))
    alerting = [alert.deployment_id for alert in alerts.items]
    shown = list(dict.fromkeys([*alerting, *(each.id for each in live.items)]))[:MOST_SHOWN]
    statuses = [get_status(caller, deployment_id) for deployment_id in shown]
    return Overview(
        awaiting=awaiting(caller),
        under_way=under_way(caller),
        alerts=alerts,
        deployments=sorted(
            statuses, key=lambda s: (s.deployment.id not in alerting, s.keeps_promises is not False)
        ),
        deployments_in_all=live.total,
        datasets=best_models(caller, paging),
    )
