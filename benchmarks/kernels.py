"""The exhaustive searches beside NumPy and mlxtend, on the same threads.

    ./run --group benchmarks python -m benchmarks.kernels FOLDER

FOLDER holds probabilities/cifar10.csv and tables/letter.csv. Demur's times are of a whole
`search`, from the problem's arrays to the result. Slow baselines are timed on some subsets.
"""

import argparse
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from mlxtend.feature_selection import ExhaustiveFeatureSelector
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import KBinsDiscretizer

from benchmarks import baselines
from benchmarks.timing import Figure, report, seconds, side_by_side
from demur import Gate, Utilities, metafeatures
from demur.method import fixed_point
from demur.method.monitor import Monitor, monitored
from demur.method.search.problems import ClassifierProblem
from demur.method.search.run import search

BINS = 16
THREADS = Monitor().threads


class Spy(Monitor):
    """Remembers the problem that a fit searches."""

    def run_shards(self, problem, shards):
        self.problem = problem
        return super().run_shards(problem, shards)


def afresh(problem):
    return lambda: search(dataclasses.replace(problem))


def binned(values) -> np.ndarray:
    return KBinsDiscretizer(BINS, encode="ordinal", strategy="uniform").fit_transform(values)


def classifier_problem(values, truth) -> ClassifierProblem:
    cells = binned(values).astype(int)
    tables = CategoricalNB(alpha=0.1).fit(cells, truth).feature_log_prob_
    logs = [table.T[column] for table, column in zip(tables, cells.T, strict=True)]
    terms = fixed_point.classifier_terms(logs)
    return ClassifierProblem(terms, np.zeros(terms.shape[1:], int), truth)


def versus_numpy(name, problem, baseline, target, part=2**16, rounds=5) -> Figure:
    scores = search(problem).evaluations.score
    np.testing.assert_allclose(baseline(problem, THREADS, part)[1:], scores[: part - 1], atol=1e-9)
    ours, theirs = side_by_side(
        afresh(problem), lambda: baseline(problem, THREADS, part), rounds=rounds
    )
    theirs *= (len(scores) + 1) / part
    return Figure(name, theirs / ours, target, f"{ours * 1e3:,.1f} against {theirs * 1e3:,.0f} ms")


def gates(folder: Path) -> Iterator[Figure]:
    frame = pd.read_csv(folder / "probabilities/cifar10.csv", dtype={"label": str})
    proba = frame.filter(regex="^p_")
    truth = proba.columns.get_indexer("p_" + frame["label"])
    proba = proba.to_numpy()
    with monitored(spy := Spy()):
        Gate(Utilities(tp=1, fn=0.35, fp=0, tn=0.85), kind="bayes", bins=BINS).fit(proba, truth)
    real, random = spy.problem, np.random.default_rng(0)
    yield versus_numpy("cifar10, × NumPy", real, baselines.gate_scores, 50)

    terms = fixed_point.gate_terms(random.normal(size=(16, real.n_rows)))
    noise = dataclasses.replace(real, terms=terms, cuts=np.zeros(real.n_rows, int))
    yield versus_numpy("Random tables, × NumPy", noise, baselines.gate_scores, 30)

    gains = random.integers(1, 100, (10, 10)) / 100 * np.where(np.eye(10), -1, 1)
    refined = dataclasses.replace(real, gains=gains[proba.argmax(axis=1), truth])
    generic, slower = side_by_side(afresh(real), afresh(refined), rounds=30)
    yield Figure("Refined / generic", slower / generic, 2, "a gain for each pair", at_most=True)

    cells = binned(metafeatures(proba))
    selector = ExhaustiveFeatureSelector(
        CategoricalNB(min_categories=BINS), max_features=2, print_progress=False
    )
    taken = seconds(lambda: selector.fit(cells, real.wrong))
    rate = len(selector.subsets_) / taken
    ours = (2**real.n_features - 1) / generic
    yield Figure(
        "cifar10, × mlxtend", ours / rate, 20_000, f"{ours:,.0f} against {rate:.0f} a second"
    )


def letter(folder: Path) -> Figure:
    frame = pd.read_csv(folder / "tables/letter.csv")
    problem = classifier_problem(frame.drop(columns="label"), pd.factorize(frame["label"])[0])
    return versus_numpy("letter, × NumPy", problem, baselines.accuracies, 30, part=2**11, rounds=3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    sys.exit(report("Search kernels", [*gates(folder), letter(folder)]))
