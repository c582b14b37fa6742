"""The commands for alerts, the settings of monitoring, and shadows."""

import click

from demur.cli.host import acting
from demur.cli.options import json_option, spec_options
from demur.cli.output import console, print_json, print_result, print_settings, print_table
from demur.cli.retraining import list_events
from demur.cli.routing import routed
from demur.cli.serving import model_of_run
from demur.cli.waiting import waiter
from demur.cli.watching import (
    await_settling,
    get_deployment,
    list_alerts,
    look_for_alerts,
    print_alert,
)
from demur.errors import InputError
from demur.monitoring import alerts as stored
from demur.monitoring import settings, shadows
from demur.monitoring.requests import AcknowledgementSpec, AlertListing, MonitoringSpec, ShadowSpec
from demur.monitoring.shadows import Shadow
from demur.retraining.requests import EventPaging
from demur.retraining.shadowing import get_event_shadow

_acknowledge = routed(stored.acknowledge, "POST /alerts/{alert_id}/acknowledge")
_get_monitoring = routed(settings.get_monitoring, "GET /deployments/{reference}/monitoring")
_set_monitoring = routed(settings.set_monitoring, "PATCH /deployments/{reference}/monitoring")
_get_shadow = routed(shadows.get_shadow, "GET /deployments/{reference}/shadow")
_start_shadow = routed(shadows.start_shadow, "PUT /deployments/{reference}/shadow")
_stop_shadow = routed(shadows.stop_shadow, "DELETE /deployments/{reference}/shadow")
_get_event_shadow = routed(get_event_shadow, "GET /events/{event_id}/shadow")


@click.command()
@click.argument("name", required=False)
@click.option("--all", "closed_too", is_flag=True, help="List closed alerts too.")
@json_option
def alerts(name: str | None, closed_too: bool, as_json: bool) -> None:
    """List the open alerts of the deployment NAME, or of every deployment."""
    with acting() as caller, waiter(caller) as wait:
        only = look_for_alerts(caller, wait, name) if name else None
        listing = AlertListing(deployment_id=only, open=None if closed_too else True, per_page=1000)
        found = list_alerts(caller, listing).items
    if as_json:
        print_json(found)
        return
    for alert in found:
        print_alert(alert)
    if not found:
        click.echo(f"There is no {'' if closed_too else 'open '}alert.")


@click.command()
@click.argument("alert", type=int)
@spec_options(AcknowledgementSpec)
@json_option
def acknowledge(alert: int, spec: AcknowledgementSpec, as_json: bool) -> None:
    """Say that someone is on the alert ALERT. It stays open until its trouble has passed."""
    with acting() as caller:
        print_result(as_json, _acknowledge(caller, alert, spec), print_alert)


@click.command()
@click.argument("name")
@spec_options(MonitoringSpec)
@json_option
def monitor(name: str, spec: MonitoringSpec, as_json: bool) -> None:
    """Show the share of spot checks and the alerts of the deployment NAME, or change some."""
    with acting() as caller, waiter(caller) as wait:
        if spec.model_fields_set:
            _set_monitoring(caller, name, spec)
            look_for_alerts(caller, wait, name)
        print_result(as_json, _get_monitoring(caller, name), print_settings)


@click.command()
@click.argument("name")
@click.argument("run", type=int, required=False)
@click.option("--profile", help="Which of the run's profiles, by name or id.  [default: its first]")
@click.option("--stop", is_flag=True, help="Take the model out of shadow.")
@json_option
def shadow(name: str, run: int | None, profile: str | None, stop: bool, as_json: bool) -> None:
    """Try the model of RUN in shadow of the deployment NAME, or show how the shadow is doing."""
    if stop and run:
        raise InputError("Give a run to start a shadow, or --stop, but not both.")
    with acting() as caller, waiter(caller) as wait:
        if stop:
            _stop_shadow(caller, name)
        elif run:
            spec = ShadowSpec(model_id=model_of_run(caller, run, profile))
            _start_shadow(caller, name, spec)
        await_settling(caller, wait, name, "labels")
        latest = list_events(caller, name, EventPaging(per_page=1)).items
        both = _get_shadow(caller, name), *(_get_event_shadow(caller, e.id) for e in latest)
        found, named = list(filter(None, both)), get_deployment(caller, name).name
    if as_json or not found:
        print_result(as_json, next(iter(found), None), f"{named} has no model in shadow.")
        return
    for each in found:
        _print_shadow(each)


def _print_shadow(found: Shadow) -> None:
    console().print(f"The model of run {found.run_id} is in shadow. {found.summary}")
    if seen := found.agreement:
        rows: list[tuple[object, ...]] = [
            ("Rejected", f"{seen.live_rejected:.1%}", f"{seen.shadow_rejected:.1%}")
        ]
        for each in found.comparison.profiles if found.comparison else ():
            worth = (side.delivered and side.delivered.value for side in (each.before, each.after))
            rows.append(("Delivered utility", *worth))
        print_table(("", f"Version {found.version}", "Challenger"), rows)
