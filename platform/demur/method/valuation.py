"""What decisions on labelled cases are worth under a profile.

`value` is the one function that says so. A run, a comparison, a retraining window and a deployment
differ only in the cases that they give it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.method import intervals
from demur.method.arrays import Flags, Floats
from demur.method.utilities import OUTCOMES, Utilities

Codes = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Decisions:
    """What a model decided on some cases, beside their actual classes.

    Classes are positions in `classes`. `predicted` is the classifier's answer, and `answered` the
    one that was given, which only a vote can make another; for a rejected case it is `predicted`.
    Cases of one of the `clusters` may depend on each other, and intervals are `widening` times as
    wide as they would otherwise be.
    """

    classes: list[str]
    predicted: Codes
    answered: Codes
    rejected: Flags
    actual: Codes
    weights: Floats | None = None
    clusters: Codes | None = None
    widening: float = 1.0
    gated: bool = True
    """False if the model gives the classifier's answer on any case, and so gains exactly 0."""

    @classmethod
    def of(cls, cases: pd.DataFrame, labels: Iterable[str], known: Iterable[str]) -> Self:
        """From the columns `predicted` and `answer`, which is missing where a case was rejected.

        The classes are the `known` ones, and then any others that occur.
        """
        actual, rejected = pd.Index(labels), cases["answer"].isna().to_numpy()
        predicted = pd.Index(cases["predicted"])
        answered = pd.Index(cases["answer"].where(~rejected, cases["predicted"]))
        known = list(known)
        others = {*actual.unique(), *predicted.unique(), *answered.unique()}.difference(known)
        classes = pd.Index([*known, *sorted(others)])
        return cls(
            classes=classes.tolist(),
            predicted=classes.get_indexer(predicted),
            answered=classes.get_indexer(answered),
            rejected=rejected,
            actual=classes.get_indexer(actual),
        )

    def __len__(self) -> int:
        return len(self.actual)

    @cached_property
    def wrong(self) -> Flags:
        """Whether the answer that was given, or else the one that was rejected, is wrong."""
        return np.not_equal(self.answered, self.actual)

    @property
    def outcomes(self) -> Codes:
        """Each case's position in `OUTCOMES`."""
        return np.asarray(2 * self.wrong + self.rejected)

    def rejecting(self, rejected: Flags | bool) -> Self:
        """The classifier's own answers, with these cases rejected, or all, or none."""
        rejects = np.broadcast_to(rejected, len(self))
        return replace(self, answered=self.predicted, rejected=rejects, gated=rejected is not False)

    def answering(self, answers: Codes) -> Self:
        """Other answers to the same cases, with none rejected."""
        return replace(self, predicted=answers).rejecting(False)

    def take(self, rows: Flags) -> Self:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        parts: dict[str, Any] = {n: v[rows] for n, v in given.items() if isinstance(v, np.ndarray)}
        return replace(self, **parts)

    def always(self, name: str) -> Self:
        classes = self.classes if name in self.classes else [*self.classes, name]
        answers = np.full(len(self), classes.index(name))
        return replace(self, classes=classes).answering(answers)

    def mean(self, values: Floats | Flags) -> float:
        mean = float(np.average(values, weights=self.weights))
        return mean if abs(mean) > 1e-15 else 0.0  # Gains that cancel leave rounding noise.

    def share(self, values: Flags, among: Flags) -> float | None:
        return self.mean(values & among) / self.mean(among) if among.any() else None

    def difference(self, first: Floats, second: Floats) -> intervals.Interval:
        """The mean of one figure less that of another, paired by case."""
        paired = intervals.paired_interval(
            first, second, weights=self.weights, clusters=self.clusters
        )
        return paired.widened(self.widening)._replace(value=self.mean(first - second))


@dataclass(frozen=True, eq=False)
class Valuation:
    """Each case's worth, and from that the figures per case. Intervals are computed when read."""

    decisions: Decisions
    utilities: Utilities
    gains: Floats
    """What the decision gained over accepting the classifier's answer."""
    expected: Floats
    """The utility of the outcome, under which a rejection is worth more if the answer was wrong."""
    deliveries: Floats
    """The same, but a rejection is worth the same whatever answer was rejected."""

    @property
    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.decisions.outcomes, minlength=len(OUTCOMES))
        return dict(zip(OUTCOMES, counts.tolist(), strict=True))

    @cached_property
    def net_gain(self) -> intervals.Interval:
        """What the gate adds to its own classifier. It cannot compare different classifiers."""
        return self._gain_interval(self.gains, self.utilities.gains(self.decisions.classes))

    @property
    def verdict(self) -> intervals.Verdict:
        """Whether the gate helps or hurts. The verdict is unclear if it changed no answer."""
        cases = self.decisions
        changed = cases.rejected | (cases.answered != cases.predicted)
        return self.net_gain.verdict if changed.any() else "unclear"

    @cached_property
    def delivered(self) -> intervals.Interval:
        """Delivered utility: what the whole decision is worth per case. It compares models."""
        cases = self.decisions
        table = self.utilities.deliveries(cases.classes)
        found = intervals.utility_interval(
            self.deliveries, table, weights=cases.weights, clusters=cases.clusters
        )
        return found.widened(cases.widening).within(0, 1)

    @cached_property
    def accepted_error(self) -> intervals.Interval | None:
        """The share of wrong answers among those given, if any was."""
        cases, accepted = self.decisions, ~self.decisions.rejected
        weights = np.where(accepted, 1.0 if cases.weights is None else cases.weights, 0.0)
        if not weights.any():
            return None
        found = intervals.share_interval(cases.wrong, weights=weights, clusters=cases.clusters)
        return found.widened(cases.widening).within(0, 1)

    @cached_property
    def rejection_rate(self) -> intervals.Interval:
        cases = self.decisions
        found = intervals.share_interval(
            cases.rejected, weights=cases.weights, clusters=cases.clusters
        )
        return found.widened(cases.widening).within(0, 1)

    @property
    def lead_by_rejecting(self) -> intervals.Interval:
        """The lead in delivered utility over accepting the classifier's answers."""
        cases, table = self.decisions, self.utilities.deliveries(self.decisions.classes)
        earned = self.deliveries - table[0, cases.predicted, cases.actual]
        return self._gain_interval(earned, table[1] - table[0])

    def lead_over(self, other: "Valuation") -> intervals.Interval:
        return self.decisions.difference(self.deliveries, other.deliveries)

    def gain_over(self, other: "Valuation") -> intervals.Interval:
        """The lead in net gain over other decisions on the same cases."""
        return self.decisions.difference(self.gains, other.gains)

    def _gain_interval(self, earned: Floats, table: Floats) -> intervals.Interval:
        cases = self.decisions
        if not cases.gated:
            return intervals.ZERO
        found = intervals.gain_interval(
            earned, table, weights=cases.weights, clusters=cases.clusters
        )
        return found.widened(cases.widening)._replace(value=cases.mean(earned))


def value(decisions: Decisions, utilities: Utilities) -> Valuation:
    """Value each decision. Every figure that Demur reports of a model comes from here."""
    classes, rejected, actual = decisions.classes, decisions.rejected, decisions.actual
    outcome = rejected.astype(np.intp), decisions.answered, actual
    table = utilities.table(classes)
    by_rejecting = utilities.gains(classes)[decisions.predicted, actual]
    by_voting = table[outcome] - table[0, decisions.predicted, actual]
    return Valuation(
        decisions,
        utilities,
        gains=np.where(rejected, by_rejecting, by_voting),
        expected=table[outcome],
        deliveries=utilities.deliveries(classes)[outcome],
    )


def best_constant(labels: Iterable[str], weights: Floats | None, utilities: Utilities) -> str:
    """The class that is worth most as the answer to all of these cases."""
    codes, classes = pd.factorize(pd.Index(labels), sort=True)
    worth = utilities.table(classes)[0] @ np.bincount(codes, weights)
    return str(classes[worth.argmax()])


@dataclass(frozen=True, eq=False)
class AgainstBaselines:
    """A model's valuation beside what needs no model: a constant answer, and rejecting all."""

    model: Valuation
    classifier: Valuation
    constant: Valuation
    reject_all: Valuation

    @classmethod
    def of(cls, model: Valuation, constant: str) -> Self:
        cases = model.decisions
        others = cases.rejecting(False), cases.always(constant), cases.rejecting(True)
        return cls(model, *(value(each, model.utilities) for each in others))

    @property
    def beats_constant(self) -> bool:
        """Whether the classifier alone is clearly better than the constant answer."""
        return self.classifier.lead_over(self.constant).verdict == "helps"

    @property
    def has_learned(self) -> bool:
        """Whether the model shows any skill. With a rare class, only its gate may show it."""
        leads = (self.model.lead_over(each) for each in (self.constant, self.reject_all))
        return self.beats_constant or all(lead.verdict == "helps" for lead in leads)
