"""The paper's gate: naive Bayes that tells WRONG from RIGHT by a searched set of metafeatures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.method.arrays import Flags, Floats, Integers
from demur.method.compiled import kernel
from demur.method.fixed_point import GATE_CLIP, SCALE, gate_cuts, gate_terms
from demur.method.folds import each_fold
from demur.method.gates.rule import Candidate, Cases, Rule
from demur.method.histograms import Binning, Bins, Cells, fill_totals, numeric_edges
from demur.method.metafeatures import (
    DEFAULT_Q,
    NAMES,
    metafeature_values,
    metafeatures_of,
    presorted,
    unusable,
)
from demur.method.monitor import current_monitor
from demur.method.search.plan import Strategy
from demur.method.search.problems import GateProblem
from demur.method.search.record import SearchRecord
from demur.method.search.run import search

BIN_COUNTS = (4, 8, 16)
PAPER_BINS = 128

_SMOOTHING = 1.0
_PAPER_SMOOTHING = 0.01
_BEYOND_ANY_SUM = len(NAMES) * GATE_CLIP + 1
_IN_SAMPLE = "The gate's selection score is in-sample: the same rows fitted and chose the gate."


@dataclass(frozen=True, eq=False)
class BayesRule(Rule):
    """Rejects when the sum of the metafeatures' `terms`, times a sign, is above a cut.

    Each predicted class has its sign and cut. The sign is −1 where the utilities favour rejecting
    right answers and accepting wrong ones.
    """

    tag = "bayes"

    metafeatures: tuple[str, ...]
    bins_asked: int
    bins: Bins
    terms: NDArray[np.int16]
    signs: NDArray[np.int16]
    cuts: NDArray[np.int32]

    def scores(self, proba: Floats, inputs: Floats | None) -> Floats:
        scores = np.empty(len(proba))
        _fill_scores(scores, proba, presorted(proba), self._columns, *self._arrays)
        return scores

    def drivers(self, proba: Floats, inputs: Floats | None) -> dict[str, Floats]:
        cells = self.bins.cells(metafeature_values(proba).take(self._columns, axis=1))
        terms = self.signed_terms(cells, proba.argmax(axis=1))
        return dict(zip(self.metafeatures, terms / SCALE, strict=True))

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        basis = ", ".join(self.metafeatures) or "the share of wrong answers alone"
        return {
            "summary": f"Naive Bayes on {basis}, with up to {self.bins_asked} bins.",
            "metafeatures": list(self.metafeatures),
            "bins": self.bins_asked,
            "real_bins": dict(zip(self.metafeatures, self.bins.sizes.tolist(), strict=True)),
        }

    def signed_terms(self, cells: Cells, predicted: Integers) -> NDArray[np.int16]:
        """What the search adds up, by metafeature and row."""
        return np.asarray(self.terms.take(cells.T) * self.signs[predicted])

    @cached_property
    def _columns(self) -> Integers:
        return np.array([NAMES.index(name) for name in self.metafeatures], dtype=np.int64)

    @cached_property
    def _arrays(self) -> tuple[Floats, Integers, Floats, Floats]:
        # The scale is a power of two, so these floats add up as exactly as the integers do.
        by_class = np.outer(self.terms, self.signs) / SCALE
        return self.bins.edges, self.bins.starts, by_class, -self.cuts / SCALE


@kernel
def _fill_scores(
    scores: Floats,
    proba: Floats,
    ordered: Floats,
    columns: Integers,
    edges: Floats,
    starts: Integers,
    terms: Floats,
    offsets: Floats,
) -> None:
    metafeatures = metafeatures_of(ordered, DEFAULT_Q)
    values, by_class = np.empty((1, len(columns))), np.empty((1, len(offsets)))
    for row in range(len(proba)):
        for position, column in enumerate(columns):
            values[0, position] = metafeatures[row, column]
        fill_totals(by_class, values, edges, starts, terms, offsets)
        scores[row] = by_class[0, proba[row].argmax()]


@dataclass(frozen=True)
class BayesSearch:
    """How to fit the gate. As in the `paper`, subsets are scored on the rows that fitted them."""

    bins: int | None = None
    strategy: Strategy = "auto"
    paper: bool = False
    random_state: int = 0

    def fit(self, cases: Cases) -> Candidate:
        """The best subset at the best bin count. Its score chose it, and so is optimistic."""
        counts = (self.bins,) if self.bins else (PAPER_BINS,) if self.paper else BIN_COUNTS
        skipped = unusable(cases.metafeatures, cases.n_classes)
        names = tuple(name for name in NAMES if name not in skipped)
        problems = [self._problem(cases, names, count) for count in counts]
        searches = [
            SearchRecord("gate", names, count, skipped, result, chosen=False)
            for count, problem in zip(counts, problems, strict=True)
            if names and (result := search(problem, self.strategy, random_state=self.random_state))
        ]
        best, subset = 0, []
        if searches:
            best = int(np.argmax([record.result.score for record in searches]))
            searches[best] = replace(searches[best], chosen=True)
            subset = list(searches[best].result.features)
        chosen = tuple(names[position] for position in subset)
        rule, _ = self._fitter(cases, chosen, counts[best])(np.ones(len(cases), dtype=bool))
        scores = (problems[best].terms[subset].sum(axis=0) - problems[best].cuts) / SCALE
        notes = (*_notes(skipped), *([_IN_SAMPLE] if self.paper else []))
        return Candidate(rule, scores, cases.net_gain(scores), tuple(searches), notes)

    def _problem(self, cases: Cases, names: tuple[str, ...], count: int) -> GateProblem:
        terms = np.empty((len(names), len(cases)), dtype=np.int16)
        cuts = np.empty(len(cases), dtype=np.int32)
        folds = [np.ones(len(cases), dtype=bool)] if self.paper else list(each_fold(cases.folds))
        fit = self._fitter(cases, names, count)
        for done, held in enumerate(folds):
            current_monitor().progress("Counting histograms", done, len(folds))
            rule, cells = fit(held if self.paper else ~held)
            rows = np.flatnonzero(held)
            terms[:, rows] = rule.signed_terms(cells.take(rows, axis=0), cases.predicted[rows])
            cuts[rows] = rule.cuts[cases.predicted[rows]]
        return GateProblem(terms, cuts, cases.wrong, cases.gains)

    def _fitter(
        self, cases: Cases, names: tuple[str, ...], count: int
    ) -> Callable[[Flags], tuple[BayesRule, Cells]]:
        """A function from training rows to their rule, and every row's cells under that rule."""
        values = cases.metafeatures.take([NAMES.index(name) for name in names], axis=1)
        columns, wrong = values.T.copy(), cases.wrong.astype(np.int64)
        binning: Binning = "equal-width" if self.paper else "quantile"

        def fit(train: Flags) -> tuple[BayesRule, Cells]:
            weights = cases.weights * train
            rows = np.flatnonzero(weights)
            bins = Bins.of([numeric_edges(column.take(rows), count, binning) for column in columns])
            cells = bins.cells(values)
            counts = bins.counts(cells, wrong, weights, 2)
            logs = bins.log_likelihoods(counts, _PAPER_SMOOTHING if self.paper else _SMOOTHING)
            signs, log_odds = np.ones(cases.n_classes), np.zeros(cases.n_classes)
            if not self.paper:
                signs, log_odds = _break_even(cases, train)
            cuts = gate_cuts(log_odds).clip(-_BEYOND_ANY_SUM, _BEYOND_ANY_SUM)
            terms = gate_terms(logs[:, 1] - logs[:, 0])
            return BayesRule(names, count, bins, terms, signs.astype(np.int16), cuts), cells

        return fit


def _break_even(cases: Cases, train: Flags) -> tuple[Floats, Floats]:
    """By predicted class, the sign and the log-likelihood ratio past which rejecting pays."""
    k, wrong = cases.n_classes, np.flatnonzero(train & cases.wrong)
    weight = np.bincount(cases.predicted[wrong], cases.weights[wrong], minlength=k)
    gain = np.bincount(cases.predicted[wrong], cases.gains[wrong], minlength=k)
    if_right = cases.gain_table.diagonal()[:k]
    unseen = cases.gain_table[:k, :k].mean(axis=1, where=~np.eye(k, dtype=bool))
    if_wrong = np.divide(gain, weight, out=unseen, where=weight > 0).round(12)
    for_right = if_right * (cases.weights * (train & ~cases.wrong)).sum()
    for_wrong = if_wrong * weight.sum()
    signs = np.where(if_wrong < if_right, -1.0, 1.0)
    log_odds = np.where(for_right + for_wrong > 0, -np.inf, np.inf)
    opposed = for_right * for_wrong < 0
    log_odds[opposed] = signs[opposed] * np.log(-for_right[opposed] / for_wrong[opposed])
    return signs, log_odds


def _notes(skipped: dict[str, str]) -> tuple[str, ...]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        by_reason.setdefault(reason, []).append(name)
    return tuple(
        f"The bayes gate's search skipped {', '.join(names)} ({reason})."
        for reason, names in by_reason.items()
    )
