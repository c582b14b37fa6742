"""The page of the destinations that notifications go to."""

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from demur.notifications import destinations
from demur.notifications.requests import DestinationSpec
from demur.notifications.tables import DestinationRow
from demur_web.errors import showing_refusal
from demur_web.forms import from_form
from demur_web.guard import caller
from demur_web.marks import shows

blueprint = Blueprint("notifications", __name__)


@blueprint.get("/notifications")
@shows(within=[DestinationRow])
def index() -> str:
    found = destinations.list_destinations(caller())
    return render_template("notifications.html", destinations=found, spec=DestinationSpec)


@blueprint.post("/notifications")
def add() -> ResponseReturnValue:
    caller().require_administrator()
    with showing_refusal():
        added = destinations.add_destination(caller(), from_form(DestinationSpec))
        flash(f"Added {added.name}. Send a test to see that it works.")
        return redirect(url_for(".index"))
    return index()


@blueprint.post("/notifications/<int:destination_id>/test")
def send_test(destination_id: int) -> ResponseReturnValue:
    tested = destinations.send_test(caller(), destination_id)
    flash(f"A test is queued for {tested.name}. Its row shows the outcome.")
    return redirect(url_for(".index"))


@blueprint.post("/notifications/<int:destination_id>/remove")
def remove(destination_id: int) -> ResponseReturnValue:
    removed = destinations.remove_destination(caller(), destination_id)
    dropped = f" Undelivered messages dropped: {removed.waiting:,}." if removed.waiting else ""
    flash(f"Removed {removed.name}, and wiped its address.{dropped}")
    return redirect(url_for(".index"))
