"""Choosing the answer by cost, for utilities under which some mistakes are dearer than others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from demur.method.arrays import Floats, Integers
from demur.method.compiled import row_kernel
from demur.method.decision import AnswerRule
from demur.method.histograms import between
from demur.method.utilities import Utilities
from demur.wording import significant

_SMOOTHING = 3.0
"""A cut that loses this many typical mistakes to the best one counts 1/e as much as that one."""
FLOOR = 1e-30
_MOST_CELLS = 400_000


@dataclass(frozen=True, eq=False)
class AnswerCut(AnswerRule):
    """Of two classes, answers the second if its probability is at least `cut`."""

    tag = "answer-cut"

    cut: float

    def answers(self, probabilities: Floats) -> Integers:
        return (probabilities[:, 1] >= self.cut).astype(np.int64)

    def describe(self, classes: tuple[str, ...]) -> str:
        first, second = map(repr, classes)
        if not 0 < self.cut <= 1:
            return f"The answer is always {first if self.cut else second}, which costs least."
        return (
            f"The answer is {second} if its probability is at least {significant(self.cut)}, and "
            f"otherwise {first}, since the mistakes differ in cost."
        )


@dataclass(frozen=True, eq=False)
class BestWorth(AnswerRule):
    """Answers the class with the highest expected utility under calibrated probabilities.

    Those are the given ones raised to `power`, times a factor for each class. `worth` holds the
    utilities by answer and actual class, times those factors.
    """

    tag = "best-worth"

    power: float
    worth: Floats

    def answers(self, probabilities: Floats) -> Integers:
        return _best_answers(probabilities, self.power, self.worth)

    def describe(self, classes: tuple[str, ...]) -> str:
        return "The answer is the class that should cost least, by calibrated probabilities."


def likeliest(classes: int) -> BestWorth:
    return BestWorth(1.0, np.eye(classes))


def answers_by_cost(utilities: Utilities, classes: Sequence[str]) -> bool:
    """Whether some mistakes are dearer than others, so that the likeliest class may not be best."""
    worth = utilities.table(classes)[0]
    regrets = (worth.diagonal() - worth)[~np.eye(len(worth), dtype=bool)]
    return len(regrets) > 0 and bool(np.ptp(regrets) > 1e-12)


def answer_fitter(
    probabilities: Floats, actual: Integers, weights: Floats
) -> Callable[[Floats], AnswerRule]:
    """A function that fits a rule to these rows, which the classifier did not train on.

    It takes the worth of accepting, by answer and actual class, with any novel classes last.
    """
    k = probabilities.shape[1]
    if not (known := (actual < k) & (weights > 0)).any():
        return lambda worth: BestWorth(1.0, worth[:k, :k].copy())
    probabilities, actual = probabilities[known], actual[known]
    weights = weights[known] / weights[known].mean()
    if k == 2:
        return lambda worth: _tuned_cut(probabilities[:, 1], actual, weights, worth[:k, :k])
    power, factors = _calibration(probabilities, actual, weights)

    def fit(worth: Floats) -> AnswerRule:
        """Some classifiers' probabilities are past calibrating, and their likeliest class stays."""
        rules = BestWorth(power, worth[:k, :k] * factors), likeliest(k)
        return max(rules, key=lambda rule: weights @ worth[rule.answers(probabilities), actual])

    return fit


def _tuned_cut(second: Floats, actual: Integers, weights: Floats, worth: Floats) -> AnswerCut:
    """The median of all cuts, weighted by how well each does. The best one alone is noisier."""
    values, position = np.unique(second, return_inverse=True)
    by_first = worth[0] - worth[1]
    totals = np.append(0, np.bincount(position, weights * by_first[actual]).cumsum())
    typical = max(np.sqrt(abs(by_first.prod())), 1e-12)
    mass = np.exp((totals - totals.max()) / (_SMOOTHING * typical)).cumsum()
    below = int(np.searchsorted(mass, mass[-1] / 2))
    bounds = np.concatenate([[0], values, [np.nextafter(1.0, 2.0)]])
    return AnswerCut(float(between(bounds[below], bounds[below + 1])))


def _calibration(probabilities: Floats, actual: Integers, weights: Floats) -> tuple[float, Floats]:
    """Temperature scaling with a bias for each class, drawn toward changing nothing."""
    some = np.random.default_rng(0).permutation(len(actual))[: _MOST_CELLS // len(probabilities.T)]
    logs, weights = np.log(probabilities[some].clip(min=FLOOR)), weights[some]
    happened = actual[some, None] == np.arange(logs.shape[1])

    def loss(point: Floats) -> tuple[float, Floats]:
        """`point` holds the logarithms of the power and of the factors."""
        scaled = np.exp(point[0]) * logs
        fitted = log_softmax(scaled + point[1:], axis=1)
        excess = weights[:, None] * (np.exp(fitted) - happened)
        slopes = np.append((excess * scaled).sum(), excess.sum(axis=0))
        return point @ point / 2 - weights @ fitted[happened], slopes + point

    start = np.zeros(logs.shape[1] + 1)
    best = np.exp(
        minimize(
            loss, start, jac=True, bounds=[(-9, 2)] + [(-9, 9)] * len(logs.T), method="L-BFGS-B"
        ).x
    )
    return float(best[0]), best[1:]


@row_kernel
def _best_answers(probabilities: Floats, power: float, worth: Floats) -> Integers:
    answers = np.empty(len(probabilities), dtype=np.int64)
    expected = np.empty(len(worth))
    for row in range(len(probabilities)):
        expected[:] = 0
        for actual in range(len(worth)):
            chance = max(probabilities[row, actual], FLOOR) ** power
            for answer in range(len(worth)):
                expected[answer] += chance * worth[answer, actual]
        answers[row] = expected.argmax()
    return answers
