"""What answering by cost saves, and what limits add to the time of a fit and of an answer.

    ./run python -m benchmarks.deciding FILE

FILE is NannyML's example of a model that predicts employment, for 2015. A wrong 1 costs 400, a
wrong 0 costs 60, and a review 25. Each of five draws fits to 6,000 rows, and is judged on the rest.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.latency import CALLS, in_turn, single_rows
from benchmarks.timing import Figure, report, side_by_side
from demur import Gate, Money, Utilities
from demur.errors import LimitsWarning
from tests.method.answers import answers

MONEY = Money(wrong={1: 400, 0: 60}, review=25)
REFERENCES = {0.0: 25.4, 0.08: 23.3, 1.0: 17.0}
"""For each capacity, the cost per case that a separate implementation reached."""
LIMITS = {
    "capacity": {"max_rejected": 0.2},
    "errors": {"max_error": 0.38},
    "both": {"max_rejected": 0.2, "max_error": 0.1},
}
"""The last two limits conflict."""
PROFILES = {
    "utilities": Utilities(1, 0.35, 0, 0.85),
    "money": Money(wrong={0: 90}, mistake=40, review=15),
}
KINDS = ("threshold", "class-threshold", "bayes", "average", "auto")


def costs(table: pd.DataFrame) -> Iterator[Figure]:
    score, truth = table["predicted_probability"].to_numpy(), table["employed"].to_numpy()
    proba = np.column_stack([1 - score, score])
    for capacity, reference in REFERENCES.items():
        found = []
        for seed in range(5):
            fit, rest = np.split(np.random.default_rng(seed).permutation(len(truth)), [6000])
            gate = Gate(MONEY, max_rejected=capacity).fit(proba[fit], truth[fit])
            decided = gate.decide(proba[rest])
            cells = decided["rejected"].astype(int), decided["predicted"], truth[rest]
            found.append((MONEY.costs([0, 1])[cells].mean(), decided["rejected"].mean()))
        cost, reviewed = np.mean(found, axis=0)
        name, most = f"Cost per case, {capacity:.0%} at most reviewed", round(1.02 * reference, 2)
        yield Figure(name, cost, most, f"{cost:.2f}, with {reviewed:.2%} reviewed", at_most=True)


def times() -> Iterator[Figure]:
    proba, truth, X = answers(20_000)
    X = X[["noise"]].assign(night=X["shift"] == "night").to_numpy(float)
    cases = list(zip(single_rows(proba), single_rows(X), strict=True))
    for (profile, utilities), kind in product(PROFILES.items(), KINDS):
        gates = [Gate(utilities, kind, **each) for each in ({}, *LIMITS.values())]
        rounds = 3 if kind in KINDS[2:] else 30
        free, *fits = side_by_side(*(partial(g.fit, proba, truth, X) for g in gates), rounds=rounds)
        ways = [in_turn(lambda case, gate=gate: gate.rejects(*case), cases) for gate in gates]
        plain, *answering = side_by_side(*ways, rounds=100)
        for limit, fit, answer in zip(LIMITS, fits, answering, strict=True):
            yield Figure(
                f"{profile}, {kind}, {limit}: fit", fit / free, 1.2, f"{fit:.3f} s", at_most=True
            )
            if kind != "auto":  # It may choose another kind under a limit.
                detail = f"{answer / CALLS * 1e6:.1f} µs; the target allows for noise"
                yield Figure(
                    f"{profile}, {kind}, {limit}: answer",
                    answer / plain,
                    1.03,
                    detail,
                    at_most=True,
                )


if __name__ == "__main__":
    warnings.simplefilter("ignore", LimitsWarning)
    sys.exit(report("Costs and limits", [*costs(pd.read_parquet(sys.argv[1])), *times()]))
