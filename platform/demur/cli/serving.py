"""The commands for deployments: `demur deploy`, `predict`, `label` and `status`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import get_args

import click

from demur.cli.figures import print_groups
from demur.cli.host import acting
from demur.cli.options import FILE, json_option, spec_options
from demur.cli.output import console, figure, print_json, print_notes, print_result, print_table
from demur.cli.profiles import get_profile
from demur.cli.retraining import await_alias, following_retraining
from demur.cli.routing import AnyCaller, as_query, either, plain, read_as, routed, segment
from demur.cli.sending import form
from demur.cli.waiting import waiter
from demur.cli.watching import (
    await_settling,
    get_backlog,
    list_alerts,
    look_for_alerts,
    print_alert,
)
from demur.errors import ForbiddenError, InputError, UnknownCallerError
from demur.files.export import write_csv
from demur.files.spec import ReadingSpec
from demur.method.intervals import Interval
from demur.method.money import CostScale
from demur.method.utilities import OUTCOMES
from demur.monitoring.requests import AlertListing
from demur.monitoring.status import Status, get_status
from demur.profiles.profiles import ProfileView
from demur.remote import Remote
from demur.serving import deployments
from demur.serving.figures import LiveFigures, RealisedFigure
from demur.serving.labels import Receipt, label_table
from demur.serving.predictions import ANSWER_COLUMNS, AnswerBatch, predict_table
from demur.serving.requests import CaseFileSpec, DeploymentSpec, Period
from demur.serving.tables import Log
from demur.wording import amount, counted, listed, with_bounds

_ABOUT_DATASETS = (
    *("ignore", "numeric", "categorical", "identifier"),
    *("score", "predicted", "probabilities", "positive", "classes"),
)


def _send_cases(
    server: Remote, name: str, file: Path, spec: CaseFileSpec, reading: ReadingSpec
) -> AnswerBatch:
    path = f"/deployments/{segment(name)}/batches/file"
    sent = form("cases", file.read_bytes(), reading=reading)
    lines = server.lines("POST", path, params=as_query(plain(spec)), **sent)
    return AnswerBatch.joined(read_as(AnswerBatch, line) for line in lines)


def _send_labels(server: Remote, name: str, file: Path, reading: ReadingSpec) -> Receipt:
    path = f"/deployments/{segment(name)}/labels/file"
    sent = form("labels", file.read_bytes(), reading=reading)
    return read_as(Receipt, server.request("POST", path, **sent))


model_of_run = routed(deployments.model_of_run, "GET /runs/{run_id}/model", take="id")
_deploy = routed(deployments.deploy, "POST /deployments")
_get_status = routed(get_status, "GET /deployments/{reference}/status")
_predict = either(predict_table, _send_cases)
_label = either(label_table, _send_labels)


@click.command()
@click.argument("run", type=int)
@click.argument("name")
@click.option("--profile", help="Which of the run's profiles, by name or id.  [default: its first]")
@click.option(
    "--period",
    type=click.Choice(get_args(Period)),
    help=DeploymentSpec.model_fields["period"].description,
)
@click.option("--spot-checks", help=DeploymentSpec.model_fields["spot_checks"].description)
@click.option("--reason", default="", help=DeploymentSpec.model_fields["reason"].description)
@click.option(
    "--allow-incompatible",
    is_flag=True,
    help=DeploymentSpec.model_fields["allow_incompatible"].description,
)
@click.option(
    "--allow-unmet-limits",
    is_flag=True,
    help=DeploymentSpec.model_fields["allow_unmet_limits"].description,
)
@json_option
def deploy(run: int, profile: str | None, as_json: bool, **values: object) -> None:
    """Serve the model of RUN under NAME, in place of any model that NAME served."""
    with acting() as caller, waiter(caller) as wait:
        model_id = model_of_run(caller, run, profile)
        made = _deploy(caller, DeploymentSpec.parse({"model_id": model_id, **values}))
        deployment = await_alias(caller, wait, made.id)
    if as_json:
        print_json(deployment)
    else:
        click.echo(
            f"{made.name} serves the model of run {run} under the profile "
            f"{made.versions[0].profile}, as its version {made.version}."
        )


@click.command()
@click.argument("name")
@click.argument("file", type=FILE)
@click.option(
    "--output",
    required=True,
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The CSV file to write the answers to.",
)
@spec_options(CaseFileSpec)
@spec_options(ReadingSpec, "reading", without=("label", *_ABOUT_DATASETS))
@json_option
def predict(
    name: str, file: Path, output: Path, spec: CaseFileSpec, reading: ReadingSpec, as_json: bool
) -> None:
    """Answer and log each row of FILE with the deployment NAME. Repeating this is safe."""
    if output.exists() and output.samefile(file):
        raise InputError("The answers would overwrite the cases. Choose another --output.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}. Choose another --output.")
    with _adding_to(name, "predictions") as caller:
        result = _predict(caller, name, file, spec, reading)
        write_csv(output, ANSWER_COLUMNS, (answer.cells() for answer in result.answers))
        print_notes(*result.warnings)
    cases, rejected = len(result.answers), sum(answer.rejected for answer in result.answers)
    checks = sum(answer.spot_check for answer in result.answers)
    print_result(
        as_json,
        {
            "predictions": cases,
            "rejected": rejected,
            "spot_checks": checks,
            "warnings": result.warnings,
        },
        f"Wrote {counted(cases, 'answer')} to {output}, with {rejected:,} rejected."
        + (f" Please label the {counted(checks, 'spot check')} too." if checks else ""),
    )


@click.command()
@click.argument("name")
@click.argument("file", type=FILE)
@spec_options(ReadingSpec, "reading", without=("scale", "decimal", "date_order", *_ABOUT_DATASETS))
@json_option
def label(name: str, file: Path, reading: ReadingSpec, as_json: bool) -> None:
    """Give the deployment NAME the true labels in the columns `id` and `label` of FILE."""
    with _adding_to(name, "labels") as caller:
        receipt = _label(caller, name, file, reading)
    summary, *notes = receipt.sentences()
    print_notes(*notes)
    print_result(as_json, receipt, summary)


@click.command()
@click.argument("name")
@json_option
def status(name: str, as_json: bool) -> None:
    """Show the alerts, accepted error and delivered utility of the deployment NAME."""
    with acting() as caller, waiter(caller) as wait:
        look_for_alerts(caller, wait, name)
        if (found := _get_status(caller, name)).catching_up:
            await_settling(caller, wait, name, "predictions")
            found = _get_status(caller, name)
        profile = get_profile(caller, found.deployment.versions[0].profile_id)
    if as_json:
        print_json(found)
    else:
        _print_status(found, profile)


@contextmanager
def _adding_to(name: str, log: Log) -> Iterator[AnyCaller]:
    """After the block, wait for a worker to count what it logged, and for any retraining."""
    with acting() as caller, waiter(caller) as wait, ExitStack() as following:
        if not _may_follow(caller, name):
            yield caller
            return
        following.enter_context(following_retraining(caller, wait, name))
        yield caller
        await_settling(caller, wait, name, log)
        listing = AlertListing(deployment_id=look_for_alerts(caller, wait, name), open=True)
        for alert in list_alerts(caller, listing).items:
            if not alert.acknowledged:
                click.echo(f"Alert {alert.id} ({alert.kind}) is open. {alert.summary}", err=True)


def _may_follow(caller: AnyCaller, name: str) -> bool:
    """A limited token can send cases or labels, but cannot see what comes of them."""
    try:
        get_backlog(caller, name)
    except ForbiddenError as error:
        if isinstance(error, UnknownCallerError):
            raise
        return False
    return True


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def _print_status(found: Status, profile: ProfileView) -> None:
    say, live, own = console().print, found.deployment.versions[0], found.live
    say(
        f"{found.deployment.name}, version {live.number}: run {live.run_id}, {profile.title}",
        style="bold",
    )
    if live.mismatched:
        say(f"Warning: run {live.run_id} did not match its last replay.")
    for alert in found.alerts:
        print_alert(alert)
    for warning in found.warnings:
        say(warning)
    if found.other_upstream and not own.predictions:
        say("It has no cases of its own yet: all came from another version of your model.")
    else:
        _print_worth(own, profile.scale)
    _print_outlook(found, profile.scale)
    say()
    if own.predictions:
        say(found.promises_verdict, style="bold")
        say("\n".join(check.summary for check in found.promises))
        if not found.limits.met:
            say(f"It went live with limits that were not met. {found.limits.summary}")
        say()
    rows: list[tuple[str, object]] = [
        ("Delivered utility that its run promised", live.promised_delivered.held_out),
        ("Net gain that its run promised", live.promised.held_out),
        ("Predictions", f"{own.predictions:,}"),
        ("Labelled", f"{own.labelled:,}"),
        ("Rejection rate", _percent(own.rejection_rate)),
        ("Spot checks returned", f"{own.spot_checks.returned:,} of {own.spot_checks.flagged:,}"),
        ("Share of rejected cases labelled", _percent(own.coverage.rejected)),
        ("Share of accepted cases labelled", _percent(own.coverage.accepted)),
        *((f"{name.upper()}: {OUTCOMES[name]}", f"{count:,}") for name, count in own.counts),
    ]
    print_table(("", ""), rows)
    print_groups([each.group for each in found.groups], found.group_gaps, profile.scale)
    if others := found.other_upstream:
        cases = counted(others.predictions, "prediction")
        say(f"\nFrom another version of your model, on {cases}", style="bold")
        _print_worth(others, profile.scale)
    if found.versions not in ([], [live.number]):
        say(f"\nAll versions together, on {counted(found.predictions, 'prediction')}", style="bold")
        _print_worth(found)
    for delay in found.delays():
        say(delay)


def _print_outlook(found: Status, scale: CostScale | None) -> None:
    say = console().print
    if expected := found.expected:
        error = f", accepted error {_percent(expected.accepted_error)}"
        worth = f"delivered utility {figure(expected.delivered)}"
        if scale:
            worth = f"cost per case {amount(scale.cost(expected.delivered), scale.currency)}"
        say(
            f"Expected from the scores alone: {worth}, net gain {figure(expected.net_gain)}"
            f"{'' if expected.accepted_error is None else error}."
        )
    if found.drift:
        moved = [each.column or "the score" for each in found.drift.moves if each.clear]
        told = f"Clear drift in {listed(moved)}" if moved else "No clear drift"
        say(f"{told}, over the latest {found.drift.cases:,} cases.")


def _print_worth(found: LiveFigures, scale: CostScale | None = None) -> None:
    def told(each: RealisedFigure) -> str:
        value, low, high = map(figure, (each.realised, each.low, each.high))
        return f"{value} per case (95% interval {low} to {high})."

    say, gain = console().print, found.net_gain
    if not found.predictions:
        say("No predictions yet.")
        return
    if (error := found.accepted_error).realised is not None:
        share, low, high = map(_percent, (error.realised, error.low, error.high))
        say(f"Error among accepted answers {share} (95% interval {low} to {high}).")
    if found.delivered.realised is None:
        lacking = "rejected" if found.coverage.accepted else "accepted"
        say(f"No labels yet for {lacking} cases, so the delivered utility is unknown.")
    else:
        if scale:
            worth = Interval(found.delivered.realised, found.delivered.low, found.delivered.high)
            say(f"Cost per case {with_bounds(*scale.costs(worth), amount, scale.currency)}.")
        say(f"Delivered utility {told(found.delivered)}")
    if gain.realised is None:
        lacking = "accepted" if found.coverage.rejected or not found.rejected else "rejected"
        say(f"No labels yet for {lacking} cases, so the realised net gain is unknown.")
    else:
        say(f"Realised net gain {told(gain)} Verdict on rejecting alone: {gain.verdict}.")
    for caveat in found.caveats():
        say(caveat)
