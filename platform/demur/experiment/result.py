"""What an experiment gives back."""

from dataclasses import dataclass

import pandas as pd

from demur.experiment.report import Report
from demur.experiment.spec import ExperimentSpec
from demur.method.bands import ScoreBands
from demur.method.model import Model
from demur.method.search.record import SearchRecord


@dataclass(frozen=True, eq=False)
class ProfileResult:
    """The gate of one profile. `searches` are those of its bayes gate, if that kind was tried.

    `scored` has a line for each held-out row, in the table's order, with the columns `row` (its
    position in the dataset), `predicted`, `rejected` and `score`.
    """

    model: Model
    searches: tuple[SearchRecord, ...]
    report: Report
    scored: pd.DataFrame
    bands: ScoreBands


@dataclass(frozen=True, eq=False)
class Result:
    """The spec with its defaults decided, the classifier's searches, and each profile's gate."""

    spec: ExperimentSpec
    searches: tuple[SearchRecord, ...]
    profiles: tuple[ProfileResult, ...]
