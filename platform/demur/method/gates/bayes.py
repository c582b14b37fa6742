"""The paper's gate: naive Bayes that tells WRONG from RIGHT by a searched set of metafeatures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from demur.method.arrays import Flags, Floats, Integers
from demur.method.compiled import row_kernel
from demur.method.decision import Evidence, Rule
from demur.method.fixed_point import GATE_CLIP, SCALE, gate_cuts, gate_terms
from demur.method.folds import each_fold
from demur.method.gates.base import MOST_ROWS, Candidate, GateKind, TrainingRows
from demur.method.histograms import Binning, Bins, Cells, fill_totals, numeric_edges
from demur.method.kinds import TableOutline
from demur.method.metafeatures import NAMES, metafeatures_of_answers, presorted, unusable
from demur.method.monitor import current_monitor
from demur.method.search import plan
from demur.method.search.plan import Strategy
from demur.method.search.problems import GateProblem
from demur.method.search.result import SearchRecord
from demur.method.search.run import search
from demur.specs.fields import option

BIN_COUNTS = (4, 8, 16)
PAPER_BINS = 128
_PAPER_RUN_BINS = 64

_SMOOTHING = 1.0
_PAPER_SMOOTHING = 0.01
_BEYOND_ANY_SUM = len(NAMES) * GATE_CLIP + 1
_TIE_BREAK = 0.25 / SCALE
_IN_SAMPLE = "The gate's selection score is in-sample: the same rows fitted and chose the gate."


@dataclass(frozen=True, eq=False)
class BayesRule(Rule):
    """Rejects when the sum of the metafeatures' `terms`, times a sign, is above a cut.

    Each predicted class has its sign and cut. The sign is −1 where the utilities favour rejecting
    right answers and accepting wrong ones. Limits take `offset` from the score, and `tie_break`
    times the confidence, so that their cut can fall among cases that share their bins.
    """

    tag = "bayes"

    metafeatures: tuple[str, ...]
    bins_asked: int
    bins: Bins
    terms: NDArray[np.int16]
    signs: NDArray[np.int16]
    cuts: NDArray[np.int32]
    offset: float = 0.0
    tie_break: float = 0.0

    def scores(self, evidence: Evidence) -> Floats:
        scores, proba = np.empty(len(evidence.answers)), evidence.probabilities
        _fill_scores(
            proba, scores, evidence.answers, presorted(proba), self._columns, *self._arrays
        )
        return scores

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        return dict(zip(self.metafeatures, self.terms_of(evidence)[1].T, strict=True))

    def terms_of(self, evidence: Evidence) -> tuple[Sequence[str], Floats]:
        cells = self.bins.cells(evidence.metafeatures(*self.metafeatures))
        return self.metafeatures, self._arrays[2][cells, evidence.answers[:, None]]

    def for_limits(self) -> Rule:
        return replace(self, tie_break=_TIE_BREAK)

    def shifted(self, cut: float) -> Rule:
        return replace(self, offset=self.offset + cut)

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
    def _arrays(self) -> tuple[Floats, Integers, Floats, Floats, float]:
        # The scale is a power of two, so these floats add up as exactly as the integers do.
        by_class = np.outer(self.terms, self.signs) / SCALE
        offsets = -self.cuts / SCALE - self.offset
        return self.bins.edges, self.bins.starts, by_class, offsets, self.tie_break


@row_kernel
def _fill_scores(
    proba: Floats,
    scores: Floats,
    answers: Integers,
    ordered: Floats,
    columns: Integers,
    edges: Floats,
    starts: Integers,
    terms: Floats,
    offsets: Floats,
    tie_break: float,
) -> None:
    metafeatures = metafeatures_of_answers(proba, ordered, answers)
    values, by_class = np.empty((1, len(columns))), np.empty((1, len(offsets)))
    for row in range(len(answers)):
        for position, column in enumerate(columns):
            values[0, position] = metafeatures[row, column]
        fill_totals(by_class, values, edges, starts, terms, offsets)
        scores[row] = by_class[0, answers[row]] - tie_break * proba[row, answers[row]]


class BayesGate(GateKind):
    name = "bayes"
    complexity = 30
    memorises = False
    exact = in_paper = by_class = True

    search: Annotated[Strategy, option("Gate", "Metafeature search")] = "auto"
    """How the bayes gate chooses its metafeatures."""
    bins: Annotated[
        Annotated[int, Field(ge=2, le=4096)] | None, option("Gate", "Bins of the bayes gate")
    ] = None
    """Bins for each metafeature. Left empty, cross-validation chooses."""

    def resolved(self, table: TableOutline) -> Self:
        bins = self.bins or (_PAPER_RUN_BINS if table.paper else None)
        search = plan.resolve(self.search, len(NAMES))
        return self.model_copy(update={"bins": bins, "search": search})

    def check(self, table: TableOutline, max_subsets: int) -> None:
        if len(table.classes) > 2:
            plan.check_size(len(NAMES), self.search, max_subsets=max_subsets)

    def fit(self, rows: TrainingRows) -> Rule:
        """The rule for one fold of the comparison with other kinds, from a sample of the rows."""
        rows = rows.at_most(MOST_ROWS)
        if np.ptp(rows.folds) == 0:
            rows = replace(rows, folds=np.arange(len(rows)) * 2 // len(rows))
        return self._searched(rows).rule

    def candidate(self, rows: TrainingRows) -> Candidate:
        """Cross-validate the whole search, since the best of many subsets' scores is optimistic.
        Each fold is scored after a search that never saw it."""
        if len(rows.kinds) < 2:
            return self._searched(rows)
        scores, best = self.out_of_fold_scores(rows), self._searched(rows)
        return Candidate.of(best.rule, scores, rows, searches=best.searches, notes=best.notes)

    def scores_as_of_new_cases(self, rule: Rule, cv_scores: Floats, rows: TrainingRows) -> Floats:
        """The rule's own scores, from the metafeatures that the fit has already computed."""
        assert isinstance(rule, BayesRule)
        evidence = rows.evidence
        terms = sum(rule.drivers(evidence).values()) - rule.cuts[evidence.answers] / SCALE
        return np.asarray(terms - rule.tie_break * evidence.confidence)

    def _searched(self, rows: TrainingRows) -> Candidate:
        """The best subset at the best bin count. As in the paper, it may be scored in-sample."""
        counts = (self.bins,) if self.bins else (PAPER_BINS,) if rows.paper else BIN_COUNTS
        skipped = unusable(rows.evidence.metafeatures(*NAMES), rows.n_classes)
        names = tuple(name for name in NAMES if name not in skipped)
        problems = [self._problem(rows, names, count) for count in counts]
        searches = [
            SearchRecord("gate", names, count, skipped, result, chosen=False)
            for count, problem in zip(counts, problems, strict=True)
            if names and (result := search(problem, self.search, random_state=rows.seed))
        ]
        best, subset = 0, []
        if searches:
            best = int(np.argmax([record.result.score for record in searches]))
            searches[best] = replace(searches[best], chosen=True)
            subset = list(searches[best].result.features)
        chosen = tuple(names[position] for position in subset)
        rule, _ = self._fitter(rows, chosen, counts[best])(np.ones(len(rows), dtype=bool))
        scores = (problems[best].terms[subset].sum(axis=0) - problems[best].cuts) / SCALE
        notes = (*_notes(skipped), *([_IN_SAMPLE] if rows.paper else []))
        return Candidate.of(rule, scores, rows, searches=tuple(searches), notes=notes)

    def _problem(self, rows: TrainingRows, names: tuple[str, ...], count: int) -> GateProblem:
        terms = np.empty((len(names), len(rows)), dtype=np.int16)
        cuts = np.empty(len(rows), dtype=np.int32)
        folds = [np.ones(len(rows), dtype=bool)] if rows.paper else list(each_fold(rows.folds))
        fit = self._fitter(rows, names, count)
        for done, held in enumerate(folds):
            current_monitor().progress("Counting histograms", done, len(folds))
            rule, cells = fit(held if rows.paper else ~held)
            own = np.flatnonzero(held)
            terms[:, own] = rule.signed_terms(cells.take(own, axis=0), rows.evidence.answers[own])
            cuts[own] = rule.cuts[rows.evidence.answers[own]]
        return GateProblem(terms, cuts, rows.wrong, rows.gains)

    def _fitter(
        self, rows: TrainingRows, names: tuple[str, ...], count: int
    ) -> Callable[[Flags], tuple[BayesRule, Cells]]:
        """A function from training rows to their rule, and every row's cells under that rule."""
        values = rows.evidence.metafeatures(*names)
        columns, wrong = values.T.copy(), rows.wrong.astype(np.int64)
        binning: Binning = "equal-width" if rows.paper else "quantile"

        def fit(train: Flags) -> tuple[BayesRule, Cells]:
            weights = rows.weights * train
            kept = np.flatnonzero(weights)
            bins = Bins.of([numeric_edges(column.take(kept), count, binning) for column in columns])
            cells = bins.cells(values)
            counts = bins.counts(cells, wrong, weights, 2)
            logs = bins.log_likelihoods(counts, _PAPER_SMOOTHING if rows.paper else _SMOOTHING)
            signs, log_odds = np.ones(rows.n_classes), np.zeros(rows.n_classes)
            if not rows.paper:
                signs, log_odds = _break_even(rows, train)
            cuts = gate_cuts(log_odds).clip(-_BEYOND_ANY_SUM, _BEYOND_ANY_SUM)
            terms = gate_terms(logs[:, 1] - logs[:, 0])
            return BayesRule(names, count, bins, terms, signs.astype(np.int16), cuts), cells

        return fit


def _break_even(rows: TrainingRows, train: Flags) -> tuple[Floats, Floats]:
    """By predicted class, the sign and the log-likelihood ratio past which rejecting pays."""
    k, wrong = rows.n_classes, np.flatnonzero(train & rows.wrong)
    weight = np.bincount(rows.evidence.answers[wrong], rows.weights[wrong], minlength=k)
    gain = np.bincount(rows.evidence.answers[wrong], rows.gains[wrong], minlength=k)
    table = rows.gain_table[:k, :k]
    if_right = table.diagonal()
    unseen = table.mean(axis=1, where=~np.eye(k, dtype=bool))
    if_wrong = np.divide(gain, weight, out=unseen, where=weight > 0).round(12)
    for_right = if_right * (rows.weights * (train & ~rows.wrong)).sum()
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
