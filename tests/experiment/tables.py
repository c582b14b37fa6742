"""Small synthetic datasets, and a short way to run an experiment on one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from demur.dataset import Column, Dataset, plain_outputs
from demur.experiment.run import run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.method.utilities import DEFAULT_UTILITIES


def dataset_of(frame, ignored=()):
    def column(name):
        if name.startswith("p_"):
            return Column(name, "probability", class_name=name[2:])
        if name == "label" or name in ignored:
            return Column(name, "label" if name == "label" else "ignored")
        return Column(name, "numeric" if frame[name].dtype == float else "categorical")

    columns = tuple(map(column, frame))
    return Dataset(frame, columns, plain_outputs(columns))


def features(rows=300, classes="abc", seed=0, spell=1):
    """Overlapping classes that come in spells, with a category, missing cells and structure."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(rng.integers(len(classes), size=rows // spell), spell)
    frame = pd.DataFrame(
        {
            "x": truth + rng.normal(0, 0.8, rows),
            "y": np.where(rng.random(rows) < 0.05, np.nan, truth % 2 + rng.normal(0, 0.8, rows)),
            "colour": rng.choice(["red", "green"], rows),
            "site": [f"s{site}" for site in rng.integers(30, size=rows)],
            "when": rng.integers(rows // 3, size=rows),
            "weight": rng.integers(4, size=rows),
            "label": np.array(list(classes))[truth],
        }
    )
    return dataset_of(frame, ignored=("site", "when", "weight"))


def probabilities(rows=400, classes="abc", seed=0, accuracy=None):
    """A calibrated model's outputs or, given an `accuracy`, ones whose errors are pure chance."""
    rng = np.random.default_rng(seed)
    proba = rng.dirichlet(np.full(len(classes), 0.6), rows)
    truth = (rng.random((rows, 1)) > proba.cumsum(axis=1)).sum(axis=1)
    if accuracy is not None:
        truth = (proba.argmax(axis=1) + (rng.random(rows) >= accuracy)) % len(classes)
    frame = pd.DataFrame(proba, columns=[f"p_{name}" for name in classes])
    return dataset_of(frame.assign(label=np.array(list(classes))[truth]))


def changed(dataset, **columns):
    return replace(dataset, frame=dataset.frame.assign(**columns))


def run(dataset, utilities=DEFAULT_UTILITIES, split=None, **options):
    """The result of one profile. The gate is a threshold unless another is asked for."""
    spec = ExperimentSpec(**{"gate": "threshold", "folds": 3} | options)
    split = split or make_split(dataset, spec)
    return run_experiment(dataset, split, spec, [utilities]).profiles[0]
