from demur.notifications import destinations
from demur.notifications.destinations import DestinationView
from demur.notifications.requests import DestinationSpec
from demur.store.views import View
from demur_web.guard import caller
from demur_web.openapi import Api

blueprint = Api("notifications")


class Destinations(View):
    items: list[DestinationView]


@blueprint.get("/destinations")
def list_destinations() -> Destinations:
    """The places that notifications go to, each with its state."""
    return Destinations(items=destinations.list_destinations(caller()))


@blueprint.post("/destinations", status=201)
def add_destination(spec: DestinationSpec) -> DestinationView:
    """Add a destination. Its address and secret are never shown again."""
    return destinations.add_destination(caller(), spec)


@blueprint.get("/destinations/<int:destination_id>")
def get_destination(destination_id: int) -> DestinationView:
    """One destination, with its state."""
    return destinations.get_destination(caller(), destination_id)


@blueprint.post("/destinations/<int:destination_id>/test", status=202)
def send_test(destination_id: int) -> DestinationView:
    """Queue a test message. Poll the destination until its state is no longer `sending`."""
    return destinations.send_test(caller(), destination_id)


@blueprint.delete("/destinations/<int:destination_id>")
def remove_destination(destination_id: int) -> DestinationView:
    """Remove a destination, with its address, its secret and the messages that wait for it."""
    return destinations.remove_destination(caller(), destination_id)
