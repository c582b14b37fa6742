"""What each kind of gate gains on rows that it never saw.

    ./run --group benchmarks python -m benchmarks.gates FOLDER_OR_FILE...

For a table, 60% of the rows fit a naive Bayes on all features, 20% fit the gate, and 20% score
it. For a file of probabilities, half of the rows fit the gate and the other half score it.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from rich.progress import track
from skfb.estimators import ThresholdFallbackClassifierCV
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import KFold

from benchmarks.timing import Figure, report
from demur import Gate, HistogramNB
from demur.dataset import Dataset
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.utilities import DEFAULT_UTILITIES as UTILITIES
from demur.settings import Settings

WITH_INPUTS = "auto, inputs"
FALLBACK = -1


@dataclass(frozen=True)
class Answers:
    proba: np.ndarray
    truth: np.ndarray
    X: pd.DataFrame | None = None


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its own probabilities, since scikit-fallback refits."""

    def fit(self, X, y):
        self.classes_ = np.arange(X.shape[1])
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


def answers(dataset: Dataset, seed: int) -> list[Answers]:
    """The classifier's answers for the rows that fit the gate, and for those that score it."""
    order = np.random.default_rng(seed).permutation(len(dataset))
    if outputs := dataset.outputs:
        proba = outputs.read(dataset.frame).probabilities
        truth = pd.Index(outputs.classes).get_indexer(dataset.labels)
        return [Answers(proba[rows], truth[rows]) for rows in np.array_split(order, 2)]
    X = dataset.frame[dataset.features]
    truth, classes = pd.factorize(dataset.labels, sort=True)
    train, *parts = np.split(order, [int(0.6 * len(order)), int(0.8 * len(order))])
    classifier = HistogramNB().fit(X.iloc[train], truth[train], classes=range(len(classes)))
    return [Answers(classifier.predict_proba(X.iloc[r]), truth[r], X.iloc[r]) for r in parts]


def gains(right: np.ndarray) -> np.ndarray:
    return np.where(right, UTILITIES.fn - UTILITIES.tp, UTILITIES.tn - UTILITIES.fp)


def fallback_rejects(fit: Answers, held: Answers) -> np.ndarray:
    """scikit-fallback's threshold, tuned for the same utilities over 50 values."""
    # Its scorer sees only the answer after rejection, so the label says whether that was right.
    # With two labels it wants two columns, and its threshold reads only the highest.
    n_classes = fit.proba.shape[1]
    fit_top, held_top = (np.outer(part.proba.max(axis=1), [1, 0]) for part in (fit, held))
    tuned = ThresholdFallbackClassifierCV(
        Given(),
        thresholds=np.linspace(1 / n_classes, 1, 50),
        cv=KFold(2),
        scoring=lambda right, answer: float(gains(right == 1) @ (answer == FALLBACK)),
        fallback_label=FALLBACK,
        fallback_mode="return",
    ).fit(fit_top, (fit.proba.argmax(axis=1) == fit.truth).astype(int))
    return tuned.predict(held_top) == FALLBACK


def measure(fit: Answers, held: Answers) -> dict[str, float]:
    """The net gain of each gate on the held rows."""
    auto = Gate(UTILITIES).fit(fit.proba, fit.truth)
    paper = Gate(UTILITIES, paper=True).fit(fit.proba, fit.truth)
    g = gains(held.proba.argmax(axis=1) == held.truth)
    rejected = {"ceiling": g > 0, "skfb": fallback_rejects(fit, held)}
    rejected["paper"] = paper.rejects(held.proba)
    for kind in ("threshold", "class-threshold", "bayes", "logistic", "boosted"):
        rejected[kind] = auto.candidate(kind).rejects(held.proba)
    rejected["auto"] = auto.rejects(held.proba)
    if fit.X is not None:
        informed = Gate(UTILITIES).fit(fit.proba, fit.truth, fit.X)
        rejected[WITH_INPUTS] = informed.rejects(held.proba, held.X)
    return {name: g @ verdicts / len(g) for name, verdicts in rejected.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="files, or folders of them")
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    files = [f for p in options.paths for f in (sorted(p.iterdir()) if p.is_dir() else [p])]
    means = {}
    for file in track(files, "Measuring", transient=True):
        dataset = read_dataset(file, ReadingSpec(), Settings()).dataset
        splits = [measure(*answers(dataset, seed)) for seed in range(options.splits)]
        means[file.stem] = pd.DataFrame(splits).mean()
    results = pd.concat(means, axis=1).T
    margins = results.filter(like="auto").min(axis=1) - results["threshold"]
    figures = [Figure("auto less the threshold, at worst", margins.min(), -0.003, margins.idxmin())]
    if WITH_INPUTS in results:
        tables = results.dropna()
        shares = results.loc["share of the ceiling"] = tables.div(tables["ceiling"], axis=0).mean()
        figures.append(Figure("Share of the ceiling, probabilities alone", shares["auto"], 0.35))
        figures.append(Figure("Share of the ceiling, with inputs", shares[WITH_INPUTS], 0.55))
    print(results.to_string(float_format="{:.4f}".format, na_rep=""))
    return report("Net gain on unseen rows", figures)


if __name__ == "__main__":
    sys.exit(main())
