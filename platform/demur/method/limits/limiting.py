"""Moving each candidate's cut until it keeps to the limits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from demur.method.arrays import Flags, Floats, Integers
from demur.method.decision import Evidence, Shifted
from demur.method.gates.base import Candidate, GateKind, TrainingRows
from demur.method.groups import Combinations, CutByGroup
from demur.method.limits import cuts
from demur.method.limits.guarantee import ErrorTest, fewest_rows, independent_rows
from demur.method.limits.terms import Attained, Limits, LimitsKept
from demur.method.rejection import Rejection

_TIE_BREAK = 1e-9
_MOSTLY = 0.8
_WARINESS = 50


@dataclass(frozen=True, eq=False)
class NothingPromised(Shifted):
    """Rejects every case, since the limit on errors could be promised at no cut."""

    tag = "nothing-promised"

    def drivers(self, evidence: Evidence) -> dict[str, Floats]:
        return {}

    def reasons(self, case: Rejection) -> list[str]:
        return ["Every case goes to review, since the limit on errors could not be promised."]

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        return {"summary": "Rejects every answer."}


@dataclass(frozen=True, eq=False)
class _Part:
    """The rows that set one cut, and those among them that the test of its error may count."""

    number: int
    name: str
    rows: Integers
    tested: Integers


@dataclass(frozen=True, eq=False)
class Limiter:
    """`fitted` are the rows that the candidates were fitted to, at their true utilities.

    `setting` are the rows that set the cuts: the same ones, or else those that were reserved, with
    any `clusters` of theirs. With `combinations`, each group gets a cut of its own.
    """

    limits: Limits
    fitted: TrainingRows
    setting: TrainingRows
    clusters: Integers | None
    combinations: Combinations | None
    priced: bool
    by_cost: bool
    """Whether the answers were chosen by cost, so that the likeliest classes would err less."""

    def applied(
        self, kinds: Sequence[GateKind], candidates: dict[str, Candidate]
    ) -> dict[str, Candidate]:
        """The candidates with their cuts moved, and scored for `auto` at the limits too.

        No label of the `setting` rows reaches those scores, so the choice leaves the test valid.
        """
        rows, moved = self.fitted, {}
        tie_break = _TIE_BREAK * rows.evidence.confidence
        ranked = {kind: each.cv_scores - tie_break for kind, each in candidates.items()}
        best = {kind: self._best_share(kind, scores) for kind, scores in ranked.items()}
        least = self._share_for_error(ranked.values()) if min(best.values()) < self._capacity else 0
        for kind in kinds:
            candidate, scores, own = candidates[kind.name], ranked[kind.name], best[kind.name]
            share = min(max(own, least), self._capacity)
            if self.priced or share != own:
                scores = scores - cuts.cut_for_share(scores, rows.weights, share)
            else:
                scores = candidate.cv_scores
            scored = Candidate.of(candidate.rule, scores, rows)
            moved[kind.name] = replace(
                self._with_cuts(kind, candidate, own), cv_scores=scores, score=scored.score
            )
        return moved

    def _best_share(self, kind: str, scores: Floats) -> float:
        """What the utilities alone would reject. A gate that was fitted at a price cannot say."""
        rows = self.fitted
        if self.priced and kind != "none":
            return cuts.share_of_best_gain(scores, rows.gains, rows.weights)
        return cuts.share_rejected(scores, rows.weights, 0.0)

    def _share_for_error(self, ranked: Iterable[Floats]) -> float:
        """One share for all kinds. Each one's own would be noisy, and the luckiest would win."""
        rows, limit = self.fitted, self.limits.max_error
        if limit is None:
            return 0.0
        return median(
            cuts.share_for_error(each, rows.wrong, rows.weights, limit) for each in ranked
        )

    def _with_cuts(self, kind: GateKind, candidate: Candidate, best_share: float) -> Candidate:
        rule, rows, limits = candidate.rule.for_limits(), self.setting, self.limits
        if rows is self.fitted:
            scores = kind.scores_as_of_new_cases(rule, candidate.cv_scores, rows)
        else:
            scores = rule.scores(rows.evidence)
        wanted = 0.0
        if self.priced:
            wanted = cuts.cut_for_share(scores, rows.weights, best_share)
        found = [self._cut(part, scores, wanted) for part in self._parts]
        if self.combinations:
            by_group = np.full(self.combinations.count, self._cut_of_new_groups(scores, wanted))
            by_group[[part.number for part in self._parts]] = [cut for cut, _ in found]
            rule = CutByGroup(rule, self.combinations.columns, by_group)
        elif found[0][1].fault and limits.max_rejected is None:
            rule = NothingPromised(rule, cuts.NONE_ACCEPTED)
        else:
            rule = rule.shifted(found[0][0])
        parts = tuple(attained for _, attained in found)
        kept = LimitsKept(limits.max_rejected, limits.max_error, limits.confidence, parts)
        return replace(candidate, rule=rule, limits=kept)

    def _cut_of_new_groups(self, scores: Floats, wanted: float) -> float:
        """Nothing vouches for a new group's errors. A capacity takes the cut of all the rows."""
        if self.limits.max_error is not None:
            return cuts.NONE_ACCEPTED
        return max(wanted, cuts.cut_for_share(scores, self.setting.weights, self._capacity))

    def _cut(self, part: _Part, scores: Floats, wanted: float) -> tuple[float, Attained]:
        """What the utilities or the error demand, whichever rejects more, up to the capacity."""
        own, weights = scores[part.rows], self.setting.weights[part.rows]
        strictest = cuts.cut_for_share(own, weights, self._capacity)
        attained = Attained(part.name, _effective(weights))
        if wanted < strictest and weights.any():
            share = cuts.share_rejected(own, weights, strictest)
            if share < _MOSTLY * self._capacity - 2 / attained.rows:
                attained = replace(attained, held_by_ties=share)
        wanted = max(wanted, strictest)
        if self.limits.max_error is None:
            return wanted, attained
        test = self._test(part, scores, self.setting.wrong)
        cut = test.most_lenient_cut(wanted, tuned=self.setting is self.fitted)
        if cut is not None and cut >= strictest:
            return cut, attained
        attained = replace(attained, error_bound=test.error_bound(strictest))
        needed = test.rows_needed(strictest, wanted)
        if cut is not None or (needed is None and test.rows_needed(cuts.NONE_ACCEPTED, wanted)):
            enough = None if cut is None else cuts.share_rejected(own, weights, cut)
            if conflict := self._in_conflict(part, attained, enough):
                return strictest, conflict
            needed = 2 * len(part.tested)
        if needed is None:
            return strictest, replace(attained, fault="unattainable")
        reserved = 0 if self.setting is self.fitted else len(self.setting)
        in_all = needed * (len(self.fitted) + reserved) / max(len(part.tested), 1)
        thinned = len(part.tested) if len(part.tested) < _MOSTLY * len(part.rows) else None
        return strictest, replace(
            attained, fault="too few rows", rows_needed=_rounded_up(in_all), independent=thinned
        )

    def _in_conflict(
        self, part: _Part, attained: Attained, enough: float | None
    ) -> Attained | None:
        """What is attainable, also by a plain gate that heeds errors and not their costs.

        It is None if that gate keeps both limits, since this one then missed only by chance.
        """
        evidence, weights = self.setting.evidence, self.setting.weights[part.rows]
        if self.by_cost:
            evidence = Evidence.of(evidence.probabilities)
        doubt, wrong = -evidence.confidence, evidence.answers != self.setting.actual
        strictest = cuts.cut_for_share(doubt[part.rows], weights, self._capacity)
        test = self._test(part, doubt, wrong)
        cut = test.most_lenient_cut(cuts.NONE_REJECTED)
        if cut is not None and cut >= strictest:
            return None
        # Someone will try these figures, so they have a margin for the luck of another fit.
        wary = self._test(part, doubt, wrong, _WARINESS)
        cut = wary.most_lenient_cut(cuts.NONE_REJECTED)
        if cut is not None:
            enough = cuts.share_rejected(doubt[part.rows], weights, cut)
        least = wary.error_bound(strictest)
        lower = least and attained.error_bound and least < _MOSTLY * attained.error_bound
        return replace(
            attained,
            fault="conflict",
            rejected_for_error=enough,
            least_error_bound=least if lower else None,
        )

    def _test(self, part: _Part, scores: Floats, wrong: Flags, wariness: float = 1) -> ErrorTest:
        assert self.limits.max_error is not None
        return ErrorTest(
            scores[part.tested], wrong[part.tested], self.limits.max_error, self._risk / wariness
        )

    @property
    def _capacity(self) -> float:
        return 1.0 if self.limits.max_rejected is None else self.limits.max_rejected

    @cached_property
    def _parts(self) -> list[_Part]:
        setting = self.setting
        if not self.combinations:
            return [self._part(0, "", np.arange(len(setting)))]
        assert setting.evidence.groups is not None
        assert self.fitted.evidence.groups is not None
        numbers = self.combinations.numbers(setting.evidence.groups)
        known = np.union1d(numbers, self.combinations.numbers(self.fitted.evidence.groups))
        order = np.argsort(numbers, kind="stable")
        each = np.split(order, numbers[order].searchsorted(known[1:]))
        return list(map(self._part, known.tolist(), map(self.combinations.name, known), each))

    def _part(self, number: int, name: str, rows: Integers) -> _Part:
        if self.limits.max_error is None:
            return _Part(number, name, rows, rows[:0])
        clusters = None if self.clusters is None else self.clusters[rows]
        kept = independent_rows(self.setting.weights[rows], clusters, self.fitted.seed)
        return _Part(number, name, rows, rows[kept])

    @cached_property
    def _risk(self) -> float:
        """Each test's share of the risk, so that all the groups' promises hold together."""
        risk, max_error = 1 - self.limits.confidence, self.limits.max_error
        assert max_error is not None
        testable = sum(len(part.tested) >= fewest_rows(max_error, risk) for part in self._parts)
        return risk / max(testable, 1)


def _effective(weights: Floats) -> int:
    """How many equally weighted rows would tell as much."""
    return round(float(weights.sum() ** 2 / (weights @ weights))) if weights.any() else 0


def _rounded_up(rows: float) -> int:
    """To two significant digits."""
    step = 10 ** max(len(str(int(rows))) - 2, 0)
    return int(math.ceil(rows / step) * step)
