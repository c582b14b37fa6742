"""`demur deploy`, `predict`, `label` and `status`: a model at work, and what it turns out worth."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import get_args

import click

from demur.cli.host import administrator
from demur.cli.options import FILE, json_option, spec_options
from demur.cli.output import console, figure, print_json, print_notes, print_table
from demur.cli.retraining import await_alias, following_retraining
from demur.cli.waiting import Waiter, waiter
from demur.errors import InputError
from demur.files.export import write_csv
from demur.files.wording import counted
from demur.method.utilities import OUTCOMES
from demur.services.caller import Caller
from demur.services.serving import deployments
from demur.services.serving.figures import Status, get_status
from demur.services.serving.labels import label_table
from demur.services.serving.predictions import ANSWER_COLUMNS, predict_table
from demur.services.serving.settling import backlog_span
from demur.specs.deployment import CaseFileSpec, DeploymentSpec, Period
from demur.specs.reading import ReadingSpec
from demur.store.tables.deployments import Log

_ABOUT_DATASETS = ("ignore", "probabilities", "numeric", "categorical", "identifier")


@click.command()
@click.argument("run", type=int)
@click.argument("name")
@click.option("--profile", help="Which of the run's profiles, by name or id.  [default: its first]")
@click.option(
    "--period",
    type=click.Choice(get_args(Period)),
    help=DeploymentSpec.model_fields["period"].description,
)
@click.option("--reason", default="", help=DeploymentSpec.model_fields["reason"].description)
@json_option
def deploy(run: int, profile: str | None, as_json: bool, **values: str | None) -> None:
    """Serve the model of RUN under NAME, in place of any model that NAME served."""
    with administrator() as caller, waiter(caller.db) as wait:
        model_id = deployments.model_of_run(caller, run, profile)
        made = deployments.deploy(caller, DeploymentSpec.parse({"model_id": model_id, **values}))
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
    """Have the deployment NAME answer and log each row of FILE. A repeat logs nothing twice."""
    if output.exists() and output.samefile(file):
        raise InputError("The answers would overwrite the cases. Choose another --output.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}. Choose another --output.")
    with _adding_to(name, "predictions") as caller:
        result = predict_table(caller, name, file, spec, reading)
        write_csv(output, ANSWER_COLUMNS, (answer.cells() for answer in result.answers))
        print_notes(*result.warnings)
    cases, rejected = len(result.answers), sum(answer.rejected for answer in result.answers)
    if as_json:
        print_json({"predictions": cases, "rejected": rejected, "warnings": result.warnings})
    else:
        click.echo(f"Wrote {counted(cases, 'answer')} to {output}, with {rejected:,} rejected.")


@click.command()
@click.argument("name")
@click.argument("file", type=FILE)
@spec_options(ReadingSpec, "reading", without=("scale", "decimal", "date_order", *_ABOUT_DATASETS))
@json_option
def label(name: str, file: Path, reading: ReadingSpec, as_json: bool) -> None:
    """Give the deployment NAME the true labels in the columns `id` and `label` of FILE."""
    with _adding_to(name, "labels") as caller:
        receipt = label_table(caller, name, file, reading)
    summary, *notes = receipt.sentences()
    print_notes(*notes)
    if as_json:
        print_json(receipt)
    else:
        click.echo(summary)


@click.command()
@click.argument("name")
@json_option
def status(name: str, as_json: bool) -> None:
    """Show what the deployment NAME has answered, and what rejecting has been worth."""
    with administrator() as caller, waiter(caller.db) as wait:
        _await_settling(caller, wait, name, "labels")
        if (found := get_status(caller, name)).catching_up:
            _await_settling(caller, wait, name, "predictions")
            found = get_status(caller, name)
    if as_json:
        print_json(found)
    else:
        _print_status(found)


@contextmanager
def _adding_to(name: str, log: Log) -> Iterator[Caller]:
    """After the block, wait for a worker to settle what it logged, and for what that sets off."""
    with (
        administrator() as caller,
        waiter(caller.db) as wait,
        following_retraining(caller, wait, name),
    ):
        yield caller
        _await_settling(caller, wait, name, log)


def _await_settling(caller: Caller, wait: Waiter, name: str, log: Log) -> None:
    """Wait for what is in the backlog now, and not for what others add meanwhile."""
    look = partial(backlog_span, caller, name, log)
    end = look().stop
    wait.until(look, lambda span: not span or span.start >= end)


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def _print_status(found: Status) -> None:
    say, gain, live = console().print, found.net_gain, found.deployment.versions[0]
    say(
        f"{found.deployment.name}, version {live.number}: run {live.run_id}, {live.profile}",
        style="bold",
    )
    if gain.realised is not None:
        say(
            f"Realised net gain {figure(gain.realised)} per case (95% interval {figure(gain.low)} "
            f"to {figure(gain.high)}). Verdict: {gain.verdict}.\n"
        )
    elif found.predictions:
        say("No labels yet for rejected cases, so the realised net gain is unknown.\n")
    else:
        say("No predictions yet.\n")
    rows: list[tuple[str, object]] = [
        ("Net gain that the live model's run promised", live.promised.held_out),
        ("Predictions", f"{found.predictions:,}"),
        ("Labelled", f"{found.labelled:,}"),
        ("Rejection rate", _percent(found.rejection_rate)),
        ("Share of rejected cases labelled", _percent(found.coverage.rejected)),
        ("Share of accepted cases labelled", _percent(found.coverage.accepted)),
        *((f"{name.upper()}: {OUTCOMES[name]}", f"{count:,}") for name, count in found.counts),
    ]
    print_table(("", ""), rows)
    for caveat in found.caveats():
        say(caveat)
