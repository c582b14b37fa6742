"""How long it takes to fit the paper's gate, and to answer one case.

./run python -m benchmarks.latency
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import KBinsDiscretizer

from benchmarks.baselines import gate_scores
from benchmarks.timing import Figure, report, side_by_side
from demur import Gate, GatedClassifier, HistogramNB
from demur.method.model import Model
from demur.method.monitor import Monitor
from demur.method.search.problems import GateProblem

ROWS = 100_000
CLASSES = 10
FEATURES = 16
CALLS = 200
KINDS = ("threshold", "bayes", "logistic", "boosted", "average")


def whole_fit() -> Figure:
    """The baseline's time depends on the table's size alone, so its terms are random."""
    random = np.random.default_rng(0)
    truth = random.integers(CLASSES, size=ROWS)
    proba = softmax(2 * random.normal(size=(ROWS, CLASSES)) + 5 * np.eye(CLASSES)[truth], axis=1)
    wrong = proba.argmax(axis=1) != truth
    terms = random.integers(-256, 256, size=(FEATURES, ROWS))
    problem = GateProblem(terms, np.zeros(ROWS, int), wrong, np.where(wrong, 0.85, -0.65))
    gate = Gate(kind="bayes", bins=16)
    ours, baseline = side_by_side(
        lambda: gate.fit(proba, truth), lambda: gate_scores(problem, Monitor().threads), rounds=3
    )
    detail = (
        f"{ours:.2f} s for {gate.searches_[0].result.evaluated:,} subsets, NumPy {baseline:.2f} s"
    )
    return Figure(f"A whole bayes fit on {ROWS:,} rows", baseline / ours, 10, detail)


def one_case() -> Iterator[Figure]:
    """Every call answers another row, so that no cache or branch predictor knows it."""
    X, y = make_classification(
        5000, FEATURES, n_informative=10, n_classes=CLASSES, class_sep=2, random_state=0
    )
    binned = KBinsDiscretizer(16, encode="ordinal", strategy="uniform").fit_transform(X).astype(int)
    frames = [pd.DataFrame(values).add_prefix("x") for values in (X, binned)]
    half_text = frames[1].astype(dict.fromkeys(frames[1].columns[::2], "str"))
    forms = {"array": (X, binned), "DataFrame": frames, "half text": (half_text, frames[1])}
    for form, (ours, theirs) in forms.items():
        baseline = in_turn(CategoricalNB().fit(theirs, y).predict_proba, single_rows(theirs))
        model = GatedClassifier(HistogramNB()).fit(ours, y)
        for kind in KINDS:
            model.gate_ = model.gate_.candidate(kind)
            ways = ways_to_answer(model, ours)
            slow, *times = side_by_side(baseline, *ways.values(), rounds=20)
            for way, time in zip(ways, times, strict=True):
                detail = f"{time / CALLS * 1e6:.0f} µs, CategoricalNB {slow / CALLS * 1e6:.0f} µs"
                yield Figure(f"One row ({form}), {kind} gate: {way}", slow / time, 5, detail)


def ways_to_answer(model: GatedClassifier, X) -> dict[str, Callable[[], None]]:
    classifier, gate, rows = model.estimator_, model.gate_, single_rows(X)
    ways = {
        "decide": in_turn(model.decide, rows),
        "predict_proba, then rejects": in_turn(
            lambda row: gate.rejects(classifier.predict_proba(row), row), rows
        ),
    }
    if isinstance(X, np.ndarray):
        served = Model(classifier, gate, gate.utilities, gate.classes_, inputs=())
        cases = pd.DataFrame(X[:CALLS]).add_prefix("x").to_dict("records")
        ways["as served, with reasons"] = in_turn(served.decide_cases, [[case] for case in cases])
    return ways


def single_rows(table) -> list:
    return [table[row : row + 1] for row in range(CALLS)]


def in_turn(answer: Callable[..., object], cases: list) -> Callable[[], None]:
    def answer_each() -> None:
        for case in cases:
            answer(case)

    return answer_each


if __name__ == "__main__":
    sys.exit(report("Times faster", [whole_fit(), *one_case()]))
