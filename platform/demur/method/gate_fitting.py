"""Fitting the kinds of gate to the same rows: the answers first, then the scores, then the cuts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from demur.errors import InputError
from demur.method.arrays import Flags, Integers
from demur.method.decision import AnswerRule
from demur.method.gates.auto import PLAIN, choose
from demur.method.gates.base import Candidate, GateKind, TrainingRows
from demur.method.groups import Combinations
from demur.method.limits.guarantee import (
    RESERVED_FROM_GATE,
    ample_rows,
    fewest_rows,
    read_reserved,
    reserve,
)
from demur.method.limits.limiting import Limiter
from demur.method.limits.pricing import answer_rule, prices
from demur.method.limits.terms import Limits
from demur.wording import percent

_ANSWERS_MOVED = "The cheapest answers are too often wrong for the limits, so others are given."


@dataclass(frozen=True, eq=False)
class GateFit:
    answering: AnswerRule | None
    answers_moved: bool
    """Whether the limits moved the answers away from the cheapest."""
    paid_for_errors: bool
    """Whether the fit gave up some worth to make fewer errors."""
    candidates: dict[str, Candidate]
    chosen: str
    notes: list[str]

    @property
    def promises_nothing(self) -> bool:
        parts = self.candidates[self.chosen].limits.parts
        return bool(parts) and all(part.fault for part in parts)


@dataclass(frozen=True, eq=False)
class GateTask:
    """All the `rows`, of which the `reserved` ones only set the cuts that the limits demand."""

    rows: TrainingRows
    by_cost: bool
    limits: Limits
    reserved: Flags | None = None
    clusters: Integers | None = None
    combinations: Combinations | None = None

    def fit(self, kinds: Sequence[GateKind]) -> GateFit:
        share = 1.0 if self.reserved is None else float(self.reserved.mean())
        require_rows(self.limits, len(self.rows), share)
        found = self._aiming_at(self.limits, kinds)
        if (
            found.promises_nothing
            and found.paid_for_errors
            and self.limits.max_rejected is not None
        ):
            cheapest = self._aiming_at(self.limits.model_copy(update={"max_error": None}), kinds)
            # A promise from a second try would not have the stated confidence.
            return cheapest if cheapest.promises_nothing else found
        return found

    def _aiming_at(self, aims: Limits, kinds: Sequence[GateKind]) -> GateFit:
        """`aims` are the limits that the answers and the prices heed. The cuts heed them all."""
        rows = replace(self.rows, kinds=tuple(kind.name for kind in kinds))
        tested = len(rows) if self.reserved is None else int(self.reserved.sum())
        answering, moved = None, 0.0
        if self.by_cost:
            answering, moved = answer_rule(self._part(rows, reserved=False), aims, tested)
            answers = answering.answers(rows.evidence.probabilities)
            rows = replace(rows, evidence=replace(rows.evidence, answers=answers))
        fitted = self._part(rows, reserved=False)
        # A threshold that every row tests must rank the cases with no help from their labels.
        plain = set(rows.kinds) <= set(PLAIN) and self.reserved is None
        priced = prices(fitted, aims, tested) if aims.limited and not plain else (0.0, 0.0)
        at_prices = replace(fitted, prices=priced) if any(priced) else fitted
        candidates = {kind.name: kind.candidate(at_prices) for kind in kinds}
        if self.limits.limited:
            setting, clusters = self._part(rows, reserved=True), self.clusters
            if clusters is not None and self.reserved is not None:
                clusters = clusters[self.reserved]
            limiter = Limiter(
                self.limits, fitted, setting, clusters, self.combinations, any(priced), self.by_cost
            )
            candidates = limiter.applied(kinds, candidates)
        notes = [*_about_the_rows(rows), *self._about_the_limits(candidates, any(priced))]
        notes += [_ANSWERS_MOVED] if moved else []
        notes += [note for each in candidates.values() for note in each.notes]
        paid = rows.utilities.by_class and (moved > 0 or priced[0] != priced[1])
        return GateFit(answering, moved > 0, paid, candidates, choose(candidates, fitted), notes)

    def _part(self, rows: TrainingRows, *, reserved: bool) -> TrainingRows:
        if self.reserved is None:
            return rows
        part = rows.take(self.reserved == reserved)
        if not part.weights.any() or not (reserved or np.ptp(part.folds)):
            raise InputError(
                "Too few rows or groups are left to fit to, once some are reserved to test "
                "max_error. Add data, or leave that limit out."
            )
        return replace(part, weights=part.weights / part.weights.mean())

    def _about_the_limits(self, candidates: dict[str, Candidate], priced: bool) -> list[str]:
        reserved = 0 if self.reserved is None else int(self.reserved.sum())
        notes = {
            f"{reserved:,} of the {len(self.rows):,} training rows were reserved to test the limit "
            "on errors. They had no part in fitting or choosing.": reserved,
            "The scores of the bayes gate's searches include the price that the limits set.": (
                priced and any(each.searches for each in candidates.values())
            ),
        }
        return [note for note, holds in notes.items() if holds]


def set_aside(
    limits: Limits,
    rows: int,
    reserved: ArrayLike | None,
    clusters: Integers | None,
    seed: int | None,
) -> Flags | None:
    """The rows that test a limit on errors: the `reserved` ones, or else some at random."""
    if limits.max_error is None:
        return None
    if reserved is None:
        return reserve(rows, RESERVED_FROM_GATE, clusters, seed)
    return read_reserved(reserved, rows)


def unless_threshold_suffices(
    limits: Limits, kinds: list[GateKind], reserved: Flags
) -> tuple[list[GateKind], Flags | None]:
    """A threshold fits nothing to rank cases by, so every row can test it. With too few rows to
    spare any, `auto` tries no other kind."""
    assert limits.max_error is not None
    few = reserved.sum() < ample_rows(limits.max_error, 1 - limits.confidence)
    plain = [kind for kind in kinds if kind.name == "threshold"]
    return (plain, None) if plain and (few or plain == kinds) else (kinds, reserved)


def require_rows(limits: Limits, rows: int, tested: float) -> None:
    """Refuse a promise that these rows could not support, if only this share of them is tested."""
    if limits.max_error is None:
        return
    fewest = fewest_rows(limits.max_error, 1 - limits.confidence)
    if round(rows * tested) < fewest:
        needed = math.ceil(fewest / tested)
        raise InputError(
            f"To promise at most {percent(limits.max_error)} errors with "
            f"{percent(limits.confidence)} confidence, at least {needed:,} rows "
            f"are needed even if no answer is wrong, and there are {rows:,}. Add rows, or allow "
            "more errors."
        )


def _about_the_rows(rows: TrainingRows) -> list[str]:
    classes, novel = rows.classes[: rows.n_classes], rows.classes[rows.n_classes :]
    counts = np.bincount(rows.actual, minlength=len(classes))
    empty = [name for name, count in zip(classes, counts, strict=False) if not count]
    unusual = [*rows.utilities.warnings(), *rows.utilities.class_warnings(classes)]
    strangers = rows.utilities.unknown_classes(rows.classes)
    notes = {
        f"Novel classes have no probability column, and are always wrong: {', '.join(novel)}.": (
            novel
        ),
        f"The gate saw no rows of these classes: {', '.join(empty)}.": empty,
        f"The utilities name classes that are not here: {', '.join(strangers)}.": strangers,
        "The gate saw no wrong answers.": not rows.wrong.any(),
        "The gate saw no right answers.": rows.wrong.all(),
    }
    return [note for note, holds in notes.items() if holds] + unusual
