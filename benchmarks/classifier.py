"""The whole default decision beside scikit-learn's forest and boosting, each with a tuned cut.

    ./run python -m benchmarks.classifier FILE...

Each table is cut to 5,000 random rows. On each of five splits, all three learn from the same four
fifths with the same five folds, and are scored on the rest. Demur is a default run, with its search
and its choice of gate. A peer has its defaults, and its cut is tuned on its out-of-fold answers.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from threadpoolctl import threadpool_limits

from benchmarks.latency import CALLS, in_turn, single_rows
from benchmarks.timing import Figure, report, side_by_side
from demur import AutoClassifier, GatedClassifier
from demur.dataset import Dataset
from demur.experiment.run import run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.features import Features
from demur.method.monitor import Monitor, monitored
from demur.method.splits import Role, Split
from demur.method.utilities import DEFAULT_UTILITIES as UTILITIES
from demur.settings import Settings

PEERS = {"forest": RandomForestClassifier, "boosting": HistGradientBoostingClassifier}
REJECTED = UTILITIES.delivered(tp=0, fn=1, fp=0, tn=0)


def by_demur(dataset: Dataset, split: Split, seed: int) -> float:
    result = run_experiment(dataset, split, ExperimentSpec(seed=seed), [UTILITIES])
    return result.profiles[0].report.delivered.held_out


def by_peer(peer: BaseEstimator, dataset: Dataset, split: Split) -> float:
    X, y = encoded(dataset), dataset.labels.to_numpy()
    train, held = split.rows(Role.TRAINING), split.rows(Role.HELD_OUT)
    folds = PredefinedSplit(split.folds[train])
    proba = cross_val_predict(peer, X[train], y[train], cv=folds, method="predict_proba")
    classes = peer.fit(X[train], y[train]).classes_
    confidence, right = proba.max(axis=1), classes[proba.argmax(axis=1)] == y[train]
    cuts, position = np.unique(confidence, return_inverse=True)
    gained_below = np.append(0, np.cumsum(np.bincount(position, REJECTED - right)))
    cut = np.append(cuts, np.inf)[gained_below.argmax()]
    proba = peer.predict_proba(X[held])
    right = classes[proba.argmax(axis=1)] == y[held]
    return float(np.where(proba.max(axis=1) < cut, REJECTED, right).mean())


def encoded(dataset: Dataset) -> np.ndarray:
    X = dataset.frame[dataset.features]
    return Features.of(X).encode(X)


def measure(dataset: Dataset, seed: int) -> dict[str, float]:
    split = make_split(dataset, ExperimentSpec(seed=seed))
    ways: dict[str, Callable[[], float]] = {"Demur": lambda: by_demur(dataset, split, seed)}
    for name, kind in PEERS.items():
        ways[name] = lambda kind=kind: by_peer(kind(random_state=seed), dataset, split)
    found = {}
    for name, way in ways.items():
        start = time.process_time()
        found[name] = way()
        found[f"{name}, CPU s"] = time.process_time() - start
    return found


def one_case(dataset: Dataset) -> float:
    """How many times faster a decision is than the forest's bare probabilities."""
    X, y = encoded(dataset), dataset.labels
    models = RandomForestClassifier(random_state=0), GatedClassifier(AutoClassifier())
    forest, ours = (model.fit(X[CALLS:], y[CALLS:]) for model in models)
    calls = (in_turn(call, single_rows(X)) for call in (forest.predict_proba, ours.decide))
    slow, fast = side_by_side(*calls, rounds=3)
    return slow / fast


def tables(files: list[Path], most_rows: int) -> Iterator[tuple[str, Dataset]]:
    for file in files:
        dataset = read_dataset(file, ReadingSpec(), Settings()).dataset
        frame = dataset.frame.sample(min(most_rows, len(dataset)), random_state=0)
        yield file.stem, replace(dataset, frame=frame.reset_index(drop=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--rows", type=int, default=5000)
    options = parser.parse_args()
    means = {}
    with threadpool_limits(1), monitored(Monitor(threads=1)):
        for name, dataset in tables(options.files, options.rows):
            if not means:
                by_demur(dataset, make_split(dataset, ExperimentSpec()), 0)  # Compiles the kernels.
            splits = pd.DataFrame([measure(dataset, seed) for seed in range(options.splits)])
            means[name] = {**splits.mean(), "one case": one_case(dataset)}
            print(
                name,
                {key: round(float(each), 4) for key, each in means[name].items()},
                file=sys.stderr,
            )
    results = pd.DataFrame(means).T
    leads, mean = results["Demur"] - results[list(PEERS)].max(axis=1), results.mean()
    times, speeds = results["Demur, CPU s"] / results["boosting, CPU s"], results["one case"]
    print(pd.concat([results, mean.to_frame("mean").T]).round(4).to_string())
    figures = [
        Figure("Mean delivered utility", mean["Demur"], 0.872, f"{mean['Demur']:.4f}"),
        Figure("Lead over the better peer, at worst", leads.min(), -0.005, leads.idxmin()),
        Figure(
            "CPU time against boosting's",
            mean["Demur, CPU s"] / mean["boosting, CPU s"],
            1.5,
            at_most=True,
        ),
        Figure("The same on one table, at worst", times.max(), None, times.idxmax()),
        Figure("One case against the forest, at worst", speeds.min(), 5, speeds.idxmin()),
    ]
    return report("The default decision", figures)


if __name__ == "__main__":
    sys.exit(main())
