"""`demur estimate`: run a small-sample study on a file, and print its estimates."""

import sys
from functools import partial
from pathlib import Path

import click

from demur.cli.datasets import read_file
from demur.cli.host import acting
from demur.cli.options import FILE, json_option, spec_options
from demur.cli.output import console, print_json, print_table
from demur.cli.routing import either, read_as, routed
from demur.cli.sending import send_table
from demur.cli.waiting import waiter
from demur.datasets.datasets import NewDataset
from demur.experiment.study.cases import prepare
from demur.experiment.study.report import Figure, StudyReport
from demur.experiment.study.spec import StudySpec
from demur.files.spec import ReadingSpec
from demur.remote import Remote
from demur.studies import studies


def _send(server: Remote, new: NewDataset, spec: StudySpec) -> int:
    return read_as(int, send_table(server, "/studies/file", new, spec=spec).get("id"))


_submit = either(studies.submit_file_study, _send)
_cancel = routed(studies.cancel_study, "POST /studies/{study_id}/cancel")
_get_study = routed(studies.get_study, "GET /studies/{study_id}")


@click.command()
@click.argument("file", type=FILE)
@click.option("--name", help="The dataset's name.  [default: the file's]")
@spec_options(StudySpec)
@spec_options(ReadingSpec, "reading", without=["positive"])
@json_option
def estimate(
    file: Path, name: str | None, spec: StudySpec, reading: ReadingSpec, as_json: bool
) -> None:
    """Store FILE, and estimate a classifier's error or a gate's net gain with no row held out."""
    if reading.score and not spec.features:  # A gate's study detects no class, but a score has one.
        reading = reading.model_copy(update={"positive": spec.positive})
        spec = spec.model_copy(update={"positive": None})
    new = read_file(file, reading, name)
    prepare(new.dataset, spec)  # A refusal need not wait for the database to start.

    with acting() as caller, waiter(caller) as wait:
        study_id = _submit(caller, new, spec)
        look = partial(_get_study, caller, study_id)
        study = wait.watch(look, partial(_cancel, caller, study_id))

    if as_json:
        own = study.model_dump(include={"id", "status", "error", "dataset_id", "spec"})
        print_json(own | (study.report.model_dump() if study.report else {}))
    elif study.report:
        console().print(f"\nStudy {study.id}, {study.name}", style="bold")
        print_report(study.report)
    if study.status != "succeeded":
        click.echo(f"Study {study_id}: {study.status}. {study.error or ''}", err=True)
        sys.exit(1)


def print_report(report: StudyReport) -> None:
    say = console().print
    say(report.summary)
    for warning in report.warnings:
        say(f"Warning: {warning}")
    classes = ", ".join(f"{name} {size:,}" for name, size in report.classes.items())
    features = ", ".join(report.spec.features) or report.spec.metafeature
    say(f"\nRows: {classes}. Features: {features}.", *report.notes, "", sep="\n")
    if report.gains_nothing:
        return
    print_table(
        ("Estimator", "Raw", "RMS", "Calibrated", "RMS"),
        [(row.title, *_cells(row.raw), *_cells(row.calibrated)) for row in report.estimators]
        + [("Bayesian", "", "", *_cells(report.bayesian))],
    )
    say(f"\nUnder each prior, calibrating {report.spec.estimator}:")
    print_table(
        ("Prior", "Calibrated", "RMS", "Bayesian", "RMS", "The rows are"),
        [
            (
                prior.title,
                *_cells(prior.calibrated),
                *_cells(prior.bayesian),
                "implausible" if prior.surprises else "plausible",
            )
            for prior in report.sensitivity
        ],
    )
    say(f"\nThe {report.prior.title.lower()} prior: {report.prior.belief} It assumes:")
    say(*(f"- {assumption}" for assumption in report.assumptions), sep="\n")


def _cells(figure: Figure) -> tuple[float, float]:
    return figure.estimate, figure.rms
