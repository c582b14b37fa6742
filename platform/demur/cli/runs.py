"""`demur run`: run an experiment on a file, and print its results."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import click
from pydantic.main import IncEx

from demur.accounts.caller import Caller
from demur.cli.datasets import read_file
from demur.cli.figures import print_groups, print_money
from demur.cli.host import acting
from demur.cli.options import FILE, json_option, spec_options
from demur.cli.output import console, figure, print_json, print_table
from demur.cli.profiles import get_profile, profile_options
from demur.cli.routing import either, read_as, routed
from demur.cli.sending import send_table
from demur.cli.waiting import waiter
from demur.datasets.datasets import NewDataset
from demur.experiment.spec import ExperimentSpec
from demur.experiment.study.spec import MAX_ROWS
from demur.files.spec import ReadingSpec
from demur.method.utilities import OUTCOMES
from demur.profiles.profiles import ProfileView
from demur.profiles.requests import ProfileSpec
from demur.remote import Remote
from demur.runs.runs import ModelView, RunView, get_run, get_run_summary
from demur.runs.submission import submit_file
from demur.runs.tables import RunRow
from demur.wording import with_bounds
from demur.work import attempts


def _send(
    server: Remote, new: NewDataset, profiles: Sequence[ProfileSpec | str], spec: ExperimentSpec
) -> int:
    reply = send_table(server, "/experiments/file", new, profiles=profiles, spec=spec)
    return read_as(int, reply.get("id"))


def _cancel_run(caller: Caller, run_id: int) -> None:
    attempts.cancel(caller, RunRow, run_id)


_submit = either(submit_file, _send)
_cancel = routed(_cancel_run, "POST /runs/{run_id}/cancel")
_get_run = routed(get_run, "GET /runs/{run_id}")
_get_summary = routed(get_run_summary, "GET /runs/{run_id}")


@click.command()
@click.argument("file", type=FILE)
@profile_options
@click.option("--name", help="The dataset's name.  [default: the file's]")
@click.option(
    "--model",
    "uri",
    metavar="URI",
    help="Gate this MLflow model, as in models:/churn/3. It scores FILE here, in this process.",
)
@spec_options(ReadingSpec, "reading")
@spec_options(ExperimentSpec)
@json_option
def run(
    file: Path,
    profiles: list[ProfileSpec | str],
    name: str | None,
    uri: str | None,
    reading: ReadingSpec,
    spec: ExperimentSpec,
    as_json: bool,
) -> None:
    """Store FILE, run an experiment on it, and print what its model is worth on held-out rows."""
    if uri is None:
        new = read_file(file, reading, name)
    else:
        from demur.cli.own_model import scored_file  # MLflow is slow to import.

        new, version = scored_file(file, uri, reading, name)
        spec = spec.model_copy(update={"upstream_version": spec.upstream_version or version})

    with acting() as caller, waiter(caller) as wait:
        run_id = _submit(caller, new, profiles, spec)
        del new  # The table may be large, and the wait long.
        cancel = partial(_cancel, caller, run_id)
        wait.watch(partial(_get_summary, caller, run_id), cancel)
        result = _get_run(caller, run_id)
        for model in () if as_json else result.models:
            _print_model(result, model, get_profile(caller, model.profile_id))
        with suppress(KeyboardInterrupt):  # Nobody has to wait for MLflow's copy.
            result = wait.catch_up(partial(_get_run, caller, run_id), lambda found: found.mirrored)

    if as_json:
        print_json(_as_json(result))
    else:
        for model in result.models:
            click.echo(f"MLflow: {model.model_uri or model.mirror_error or 'not copied yet'}")
    if result.status != "succeeded":
        click.echo(f"Run {run_id}: {result.status}. {result.error or ''}".strip(), err=True)
        sys.exit(1)


def _as_json(result: RunView) -> dict[str, object]:
    """The run as JSON, with the first profile's figures repeated at the top level."""
    curves: dict[str, IncEx | bool] = {"curve": True, "confidence_curve": True, "trade_off": True}
    curves["candidates"] = {"__all__": {"curve"}}
    results = [
        {"profile": model.profile, "model_id": model.id, "model_uri": model.model_uri}
        | model.report.model_dump(exclude=curves)
        | model.model_dump(include={"money"})
        for model in result.models
    ]
    own = result.model_dump(include={"id", "status", "error", "dataset_id", "evaluations", "spec"})
    return own | (results[0] if results else {}) | {"results": results}


def _print_answer(model: ModelView) -> None:
    report, say = model.report, console().print
    if model.money:
        print_money(model.money, report)
    if report.limits.summary:
        say(f"Its limits are {'met' if report.limits.met else 'NOT met'}. {report.limits.summary}")
    say(report.summary)
    if error := report.accepted_error:
        wrong = with_bounds(error.held_out, error.low, error.high)
        say(f"It rejects {report.rejection_rate:.1%}, and {wrong} of accepted answers are wrong.")
    say(
        f"Held-out net gain {figure(model.net_gain)} per case (95% interval {figure(model.low)} "
        f"to {figure(model.high)}) on {report.cases:,} rows. Verdict: {model.verdict}.\n"
    )


def _print_model(result: RunView, model: ModelView, profile: ProfileView) -> None:
    report, say = model.report, console().print
    say(f"\nRun {result.id}, {result.name}, under the profile {profile.title}", style="bold")
    _print_answer(model)
    rows: list[tuple[str, object]] = [
        ("Delivered by the classifier alone", report.alternatives.accept_all),
        ("Net gain of rejecting everything", report.baselines.reject_all),
        ("Net gain of a tuned threshold", report.baselines.threshold),
        ("Net gain of a perfect gate", report.baselines.ceiling),
        ("Selection score (not performance)", report.net_gain.selection),
        ("Object-level accuracy", report.accuracies.object_level),
        ("Metalevel accuracy", report.accuracies.metalevel),
        ("Net accuracy", report.accuracies.net),
        ("Expected utility with the gate", report.expected_utility.with_gate),
        ("Expected utility without it", report.expected_utility.without_gate),
        *((f"{name.upper()}: {OUTCOMES[name]}", count) for name, count in report.counts),
        ("Classifier", report.classifier.kind),
        ("Gate", report.gate.kind),
        ("Evaluations stored", f"{result.evaluations:,}"),
    ]
    if report.in_sample:
        rows.append(("In-sample net gain (not performance)", report.in_sample.net_gain))
    if report.novelty:
        rows.append(("Share of novel cases rejected", report.novelty.rejected_share))
    if report.second_level:
        rows.append(("Net gain without the second level", report.second_level.net_gain_without))
    if report.voting:
        rows.append(("Net gain without voting", report.voting.net_gain_without))
    print_table(("", ""), rows)
    print_groups([each.group for each in report.groups], report.group_gaps, profile.scale)
    for warning in report.warnings:
        if warning not in report.summary:
            say(f"Warning: {warning}")
    for note in report.notes:
        say(f"Note: {note}")
    if report.cases < 100 and report.cases + report.training_cases <= MAX_ROWS:
        say("With so few rows, `demur estimate` shows how far an estimate can be trusted.")
