"""The commands that retrain a deployment, approve or decline the result, and roll back."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import click

from demur.cli.host import acting
from demur.cli.options import json_option, spec_options
from demur.cli.output import console, figure, print_json, print_notes, print_settings, print_table
from demur.cli.routing import AnyCaller, routed
from demur.cli.waiting import Waiter, waiter
from demur.cli.watching import await_sending, get_backlog, get_deployment
from demur.experiment.challenge import ModelFigures
from demur.experiment.report import Estimate
from demur.retraining import decisions, events, policies
from demur.retraining.events import EventView
from demur.retraining.requests import (
    ApprovalSpec,
    EventPaging,
    MomentSpec,
    PolicySpec,
    ReasonSpec,
    RollbackSpec,
)
from demur.serving.deployments import DeploymentView, VersionView
from demur.wording import amount

list_events = routed(events.list_events, "GET /deployments/{deployment}/events")
_get_event = routed(events.get_event, "GET /events/{event_id}")
_live_at = routed(events.live_at, "GET /deployments/{reference}/live?at={moment}")
_get_policy = routed(policies.get_policy, "GET /deployments/{reference}/policy")
_set_policy = routed(policies.set_policy, "PUT /deployments/{reference}/policy")
_retrain = routed(decisions.retrain, "POST /deployments/{reference}/events")
_approve = routed(decisions.approve, "POST /events/{event_id}/approve")
_decline = routed(decisions.decline, "POST /events/{event_id}/decline")
_roll_back = routed(decisions.roll_back, "POST /deployments/{reference}/rollback")


@click.command()
@click.argument("name")
@spec_options(PolicySpec)
@json_option
def policy(name: str, spec: PolicySpec, as_json: bool) -> None:
    """Show the retraining policy of the deployment NAME.

    Any option sets a whole new policy, in which the options left out take their defaults.
    """
    with acting() as caller, waiter(caller) as wait:
        if spec.model_fields_set:
            with following_retraining(caller, wait, name):
                _set_policy(caller, name, spec)
        found = _get_policy(caller, get_deployment(caller, name).id)
    if as_json:
        print_json(found)
    elif found is None:
        click.echo(f"{name} has no policy, so it is retrained only when a person asks.")
    else:
        click.echo(f"Version {found.version} of the policy of {name}, by {found.author}:")
        print_settings(found.spec)
        if not found.spec.watches:
            click.echo(f"No cause is turned on, so {name} is retrained only when a person asks.")


@click.command()
@click.argument("name")
@spec_options(ReasonSpec)
@json_option
def retrain(name: str, spec: ReasonSpec, as_json: bool) -> None:
    """Retrain the deployment NAME, and wait until that ends or needs labels or approval."""
    with acting() as caller:
        event = _retrain(caller, name, spec)
        click.echo(f"Retraining event {event.id} is under way.", err=True)
        with suppress(KeyboardInterrupt), waiter(caller) as wait:
            look = partial(_get_event, caller, event.id)
            event = wait.until(look, lambda found: found.at_rest)
            if event.promoted_version:
                await_alias(caller, wait, event.deployment_id)
            await_sending(caller, wait)
    _report(event, as_json)
    if event.status in ("failed", "cancelled", "superseded", "withdrawn") or not event.at_rest:
        sys.exit(1)


@click.command()
@click.argument("event", type=int)
@spec_options(ApprovalSpec)
@json_option
def approve(event: int, spec: ApprovalSpec, as_json: bool) -> None:
    """Promote the challenger of the retraining event EVENT."""
    with acting() as caller, waiter(caller) as wait:
        decided = _approve(caller, event, spec)
        await_alias(caller, wait, decided.deployment_id)
    _report(decided, as_json)


@click.command()
@click.argument("event", type=int)
@spec_options(ReasonSpec)
@json_option
def decline(event: int, spec: ReasonSpec, as_json: bool) -> None:
    """Keep the live model, and end the retraining event EVENT at whatever stage it is."""
    with acting() as caller:
        _report(_decline(caller, event, spec), as_json)


@click.command()
@click.argument("name")
@spec_options(RollbackSpec)
@json_option
def rollback(name: str, spec: RollbackSpec, as_json: bool) -> None:
    """Make the deployment NAME serve its previous model again."""
    with acting() as caller, waiter(caller) as wait:
        deployment = _roll_back(caller, name, spec)
        await_alias(caller, wait, deployment.id)
    if as_json:
        print_json(deployment)
    else:
        _print_version(deployment.versions[0])


@click.command()
@click.argument("name")
@click.option("--at", help="Show only the model that was live at this time, in UTC by default.")
@json_option
def timeline(name: str, at: str | None, as_json: bool) -> None:
    """List the latest retraining events of the deployment NAME, and the models it has served."""
    with acting() as caller:
        if at is None:
            versions = get_deployment(caller, name).versions
            found = list_events(caller, name, EventPaging(per_page=1000)).items
        else:
            live = _live_at(caller, name, MomentSpec.parse({"at": at}).at)
            versions, found = [live], []
            for other in events.same_second(get_deployment(caller, name), live):
                print_notes(f"Version {other.number} went live earlier in the same second.")
    if as_json:
        print_json({"versions": versions, "events": found})
        return
    for version in reversed(versions):
        _print_version(version)
    for event in reversed(found):
        click.echo()
        _report(event, as_json=False)


@contextmanager
def following_retraining(caller: AnyCaller, wait: Waiter, name: str) -> Iterator[None]:
    """Wait for any retraining that the block triggers, and report an event that is open or new."""
    latest = partial(list_events, caller, name, EventPaging(per_page=1))
    ended = {event.id for event in latest().items if event.ended_at}
    yield
    wait.catch_up(partial(get_backlog, caller, name), lambda backlog: backlog.at_rest)
    for event in latest().items:
        if event.id in ended:
            continue
        click.echo(f"Retraining event {event.id}: {event.status}. {event.note}", err=True)
        if event.promoted_version:
            await_alias(caller, wait, event.deployment_id)
    await_sending(caller, wait)


def await_alias(caller: AnyCaller, wait: Waiter, deployment_id: int) -> DeploymentView:
    """Wait for the attempt to register the live version in MLflow, and say if it failed."""
    look = partial(get_deployment, caller, deployment_id)
    deployment = wait.catch_up(look, lambda found: found.mirrored)
    if deployment.mirror_error:
        print_notes(deployment.mirror_error)
    return deployment


def _report(event: EventView, as_json: bool) -> None:
    if as_json:
        print_json(event)
        return
    say = console().print
    by = f" by {event.decider}" if event.decider else ""
    if event.undone_by:
        by += f", and rolled back by version {event.undone_by}"
    say(f"Retraining event {event.id} of {event.deployment}: {event.status}{by}", style="bold")
    for cause in event.causes:
        say(f"Cause ({cause.kind}): {cause.reason}")
    for omission in event.omissions:
        say(f"Left out {omission}")
    if event.comparison:
        say(f"{event.comparison.measure.capitalize()} per case:")
        print_table(
            ("Profile", f"Version {event.version}", "Challenger", "Its lead (95% interval)"),
            (
                (p.profile, _value(p.before), _value(p.after), _lead(p.difference))
                for p in event.comparison.profiles
            ),
        )
        say(event.basis)
    if event.note:
        say(event.note)
    if event.status == "pending":
        if misses := event.comparison and event.comparison.challenger_misses:
            say(misses)
        if due := event.policy and event.policy.shadow_labels:
            say(f"The policy first has it run in shadow on {due:,} labelled cases.")
        consent = " --allow-unmet-limits" if misses else ""
        say(f"To decide: demur approve {event.id}{consent}, or demur decline {event.id}")


def _print_version(version: VersionView) -> None:
    click.echo(
        f"Version {version.number}, {version.cause} by {version.author or 'the policy'} at "
        f"{version.live_from:%Y-%m-%d %H:%M:%S} UTC: model {version.model_id} of run "
        f"{version.run_id}."
    )


def _value(worth: ModelFigures) -> float | str | None:
    if worth.cost:
        return f"costs {amount(worth.cost.value)}"
    return worth.delivered.value if worth.delivered else worth.utility


def _lead(lead: Estimate | None) -> str | None:
    return f"{figure(lead.value)} ({figure(lead.low)} to {figure(lead.high)})" if lead else None
