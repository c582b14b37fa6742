"""`demur paper`: the paper's three studies, beside what their gates do on unseen rows."""

import click

from demur.cli.options import json_option
from demur.cli.output import console, print_json, print_table
from demur.experiment.paper import STUDIES, Spread, StudyResult, run_study
from demur.files.samples import load_sample


@click.command()
@click.option(
    "--splits",
    type=click.IntRange(1, 1000),
    default=20,
    show_default=True,
    help="Random splits of each study.",
)
@json_option
def paper(splits: int, as_json: bool) -> None:
    """Repeat the paper's glass, yeast and tumour studies. Needs no database."""
    studies = []
    for name, asked in STUDIES.items():
        click.echo(f"Running the {name} study", err=True)
        studies.append(run_study(name, load_sample(asked.sample), splits))
    if as_json:
        print_json({"splits": splits, "studies": studies})
        return
    for study in studies:
        _print(study)
    console().print(
        f"Each cell is the mean, then the range, over the random splits, {splits} in all. "
        "In-sample is the paper's protocol: the test rows choose the features and fit the gate, so "
        "those figures are not performance. That leaves no row unseen, so each split is then "
        "refitted with some training rows held out. Refit is that gate's mean in-sample figure, "
        "and Held-out is the same gate on those rows."
    )


def _print(study: StudyResult) -> None:
    console().print(
        f"{study.title}: {study.training_rows:,} training rows ({study.held_out_rows} of them held "
        f"out for the refit) and {study.test_rows} test rows",
        style="bold",
    )
    print_table(
        ["", "Published", "In-sample", "Refit", "Held-out"],
        [
            (
                row.figure,
                f"{row.published:.3f}",
                _cell(row.in_sample),
                _cell(row.refit_in_sample, with_range=False),
                _cell(row.held_out),
            )
            for row in study.figures
        ],
    )
    console().print()


def _cell(spread: Spread | None, *, with_range: bool = True) -> str:
    if spread is None:
        return "undefined"
    ends = f"\n{spread.low:z.3f} to {spread.high:z.3f}" if with_range else ""
    return f"{spread.mean:z.3f}{ends}"
