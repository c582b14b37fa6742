"""An experiment from end to end: fit on the training rows, then score the held-out ones once."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import pandas as pd

from demur.dataset import Dataset
from demur.errors import InputError
from demur.experiment.fitting import Fitted, fit_model
from demur.experiment.object_level import Sharing, fit_object_level, unshared
from demur.experiment.performance import score_bands
from demur.experiment.report import Report
from demur.experiment.reporting import build_report
from demur.experiment.resolve import resolve
from demur.experiment.scoring import SCORED_COLUMNS, answer, decisions, pool
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import outer_folds
from demur.method.bands import ScoreBands
from demur.method.model import Model
from demur.method.monitor import current_monitor
from demur.method.search.result import SearchRecord
from demur.method.splits import Role, Split
from demur.method.utilities import Utilities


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


METHOD_VERSION = 4
"""Raised whenever the method's results change, so that a replay can say why its refit differs."""

_LIBRARIES = ("demur", "numpy", "pandas", "scipy", "scikit-learn", "numba", "lightgbm")


def library_versions() -> dict[str, str]:
    own = {"method": str(METHOD_VERSION), "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def run_experiment(
    dataset: Dataset,
    split: Split,
    spec: ExperimentSpec,
    profiles: Sequence[Utilities],
    sharing: Sharing = unshared,
) -> Result:
    """Fit one classifier, and a gate for each profile, and report on them.

    Under the nested protocol all of that is done once for each outer fold, whose rows it scores,
    and once more on all rows. That last model is the one kept, with its searches.
    """
    _check_fit(dataset, split)
    spec = resolve(dataset, spec)
    scored_splits = outer_folds(split, spec)
    nested = spec.protocol == "nested"
    by_fold = [
        _fit(dataset, outer_fold, spec, profiles, sharing)[0]
        for outer_fold in scored_splits
        if nested
    ]
    kept, searches = _fit(dataset, split, spec, profiles, sharing)

    results = []
    for position, fitted in enumerate(kept):
        current_monitor().progress("Scoring the held-out rows", position, len(kept))
        scorers = [fits[position] for fits in by_fold or [kept]]
        answers = pool(
            [
                answer(scorer, dataset, outer_fold.rows(Role.HELD_OUT))
                for scorer, outer_fold in zip(scorers, scored_splits, strict=True)
            ]
        )
        model = replace(fitted.model, fold_models=tuple(each.model for each in scorers if nested))
        results.append(
            ProfileResult(
                model=model,
                searches=tuple(fitted.model.gate.searches_),
                report=build_report(dataset, split, spec, fitted, searches, answers),
                scored=answers.cases[SCORED_COLUMNS].reset_index(drop=True),
                bands=score_bands(model, answers.cases, dataset, spec),
            )
        )
    return Result(spec, searches, tuple(results))


def rescore(model: Model, dataset: Dataset, split: Split, spec: ExperimentSpec) -> pd.DataFrame:
    """A stored model's decisions on its run's held-out rows, as in `ProfileResult.scored`.

    Erased rows are left out, and at least one must be left.
    """
    _check_fit(dataset, split)
    held_out = (outer_fold.rows(Role.HELD_OUT) for outer_fold in outer_folds(split, spec))
    parts = [
        decisions(scorer, dataset, left)
        for scorer, rows in zip(model.fold_models or [model], held_out, strict=True)
        if len(left := rows[dataset.present[rows]])
    ]
    return pd.concat(parts).sort_index().reset_index(drop=True)


def _fit(
    dataset: Dataset,
    split: Split,
    spec: ExperimentSpec,
    profiles: Sequence[Utilities],
    sharing: Sharing,
) -> tuple[list[Fitted], tuple[SearchRecord, ...]]:
    level = fit_object_level(dataset, split, spec, sharing)
    return [fit_model(dataset, spec, level, utilities) for utilities in profiles], level.searches


def _check_fit(dataset: Dataset, split: Split) -> None:
    if len(split) != len(dataset):
        raise InputError(f"The split is for {len(split)} rows, but the dataset has {len(dataset)}.")
