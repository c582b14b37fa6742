from demur.overview.delays import Delays, get_delays
from demur.overview.overview import Overview, OverviewPaging, get_overview
from demur_web.guard import caller
from demur_web.openapi import Api

blueprint = Api("overview")


@blueprint.get("/overview")
def overview(paging: OverviewPaging) -> Overview:
    """What awaits you, what is running, the live deployments, and each dataset's best models."""
    return get_overview(caller(), paging)


@blueprint.get("/overview/delays")
def delays() -> Delays:
    """Whether any worker is running, and which kinds of job are held up."""
    return get_delays(caller())
