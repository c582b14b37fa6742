"""A whole experiment from Python, with no database or server."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from demur.dataset import frame_as_file
from demur.errors import InputError
from demur.experiment.in_money import in_money
from demur.experiment.resolve import check
from demur.experiment.run import run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split, minding_copies
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.money import scale_of
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.notebook.results import Evaluation
from demur.settings import Settings


def evaluate(
    table: pd.DataFrame | str | PathLike[str],
    utilities: Utilities = DEFAULT_UTILITIES,
    **options: object,
) -> dict[str, Any]:
    """Run an experiment on a DataFrame or a file, and return its report as JSON values.

    The options are those of `demur run`, such as `label="type"` or `protocol="nested"`. Nothing is
    stored, and no model is kept.
    """
    if not isinstance(utilities, Utilities):
        raise InputError(f"utilities is {utilities!r}; it must be a demur.Utilities.")
    of_reading = {name: options.pop(name) for name in ReadingSpec.model_fields if name in options}
    spec, settings = ExperimentSpec.parse(options), Settings()
    source = frame_as_file(table) if isinstance(table, pd.DataFrame) else Path(table)
    reading = read_dataset(source, ReadingSpec.parse(of_reading), settings)
    dataset = reading.dataset
    spec = minding_copies(dataset, spec)
    check(dataset, spec, [utilities], settings.max_subsets)
    (result,) = run_experiment(dataset, make_split(dataset, spec), spec, [utilities]).profiles
    report, scale = result.report.model_dump(mode="json"), scale_of(utilities)
    report["money"] = scale and in_money(result.report, scale).model_dump(mode="json")
    return Evaluation(report, warnings=[*reading.preview.warnings, *report["warnings"]])
