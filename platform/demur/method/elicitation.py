"""Utilities from lottery questions: this outcome for sure, or a gamble on the best and worst?

The questions depend on nothing but the answers so far, so an interview needs no stored state.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Literal

from demur.errors import InputError
from demur.method.utilities import DECISIONS, OUTCOMES, Cell, Utilities

Outcome = str | Cell
"""One of the four generic outcomes by its name, or a refined one."""
Choice = Literal["sure", "lottery", "same"]

# Chances are percentages, in steps that people can still tell apart.
_STEP = 5
# The cross-check's chance lies this far from where the other answers imply indifference. Below
# the least prize, the steps would blur that point by as much.
_CHECK_MARGIN = 25
_LEAST_CHECK_PRIZE = 0.3


@dataclass(frozen=True)
class Question:
    """`sure` for certain, or `prize` with a chance of `percent` and `otherwise` if not?"""

    sure: Outcome
    prize: Outcome
    otherwise: Outcome
    percent: int
    expected: Choice | None = None
    """In a cross-check, what the earlier answers imply."""
    choice: Choice | None = None

    def doubt(self) -> str | None:
        """How the answer contradicts the others, if it does."""
        sure, prize, otherwise = map(wording, (self.sure, self.prize, self.otherwise))
        if (self.percent, self.choice) == (100, "sure"):
            return f"“{sure}” was preferred to the best outcome, “{prize}”. It counts as equal."
        if (self.percent, self.choice) == (0, "lottery"):
            return (
                f"The worst outcome, “{otherwise}”, was preferred to “{sure}”. They count as equal."
            )
        if self.expected and self.choice != self.expected:
            return (
                f"The last answer, which weighs “{sure}” against “{prize}”, contradicts the "
                "earlier ones about those two. The utilities follow the earlier ones."
            )
        return None


@dataclass(frozen=True)
class Interview:
    """Either there is a next `question`, or there are `utilities`."""

    answered: list[Question]
    question: Question | None
    utilities: Utilities | None


def all_cells(classes: Sequence[str]) -> list[Cell]:
    return list(product(DECISIONS, classes, classes))


def generic_of(cell: Cell) -> str:
    decision, predicted, actual = cell
    right, wrong = ("tp", "fp") if decision == "accept" else ("fn", "tn")
    return right if predicted == actual else wrong


def wording(outcome: Outcome) -> str:
    if isinstance(outcome, str):
        return OUTCOMES[outcome]
    decision, predicted, actual = outcome
    return f"{decision}ed the answer {predicted}, and it was {actual}"


def outcomes_to_ask(classes: Sequence[str], refined: Sequence[Cell]) -> list[Outcome]:
    """The refined outcomes, after each generic one that still stands for some of the classes."""
    left = {generic_of(cell) for cell in set(all_cells(classes)) - set(refined)}
    replaced = set(map(generic_of, refined)) - left
    return [*(name for name in OUTCOMES if name not in replaced), *dict.fromkeys(refined)]


def interview(
    outcomes: Sequence[Outcome], best: Outcome, worst: Outcome, choices: Sequence[Choice]
) -> Interview:
    """Where the questions stand after these choices."""
    if best == worst:
        raise InputError("The best and the worst outcome must differ.")
    if best not in outcomes or worst not in outcomes:
        raise InputError("The best and the worst outcome must be among those asked about.")
    answered: list[Question] = []
    questions = _questions(outcomes, best, worst)
    try:
        question = next(questions)
        for choice in choices:
            answered.append(replace(question, choice=choice))
            question = questions.send(choice)
    except StopIteration as end:
        if len(answered) < len(choices):
            raise InputError(
                f"There are {len(choices)} answers, but the questions end after {len(answered)}."
            ) from None
        return Interview(answered, None, _utilities(end.value))
    return Interview(answered, question, None)


def _questions(
    outcomes: Sequence[Outcome], best: Outcome, worst: Outcome
) -> Generator[Question, Choice, dict[Outcome, float]]:
    between: dict[Outcome, float] = {}
    for outcome in outcomes:
        if outcome not in (best, worst):
            between[outcome] = yield from _bisect(outcome, best, worst)
    if check := _cross_check(between, worst):
        yield check
    return between | {best: 1.0, worst: 0.0}


def _bisect(outcome: Outcome, best: Outcome, worst: Outcome) -> Generator[Question, Choice, float]:
    """The chance at which the lottery is as good as the outcome.

    The bounds start one step outside the scale, so that 0% and 100% can be asked: that is how an
    outcome ties with the worst or the best.
    """
    low, high = -_STEP, 100 + _STEP
    while high - low > _STEP:
        percent = (low + high) // (2 * _STEP) * _STEP
        choice = yield Question(outcome, best, worst, percent)
        if choice == "same":
            return percent / 100
        low, high = (percent, high) if choice == "sure" else (low, percent)
    return min(max((low + high) / 200, 0.0), 1.0)


def _cross_check(between: dict[Outcome, float], worst: Outcome) -> Question | None:
    """A lottery with another prize than the best, whose answer follows from the earlier ones."""
    *_, sure, prize = sorted(between, key=between.__getitem__)
    if between[prize] < _LEAST_CHECK_PRIZE:
        return None
    even = round(100 * between[sure] / between[prize] / _STEP) * _STEP
    if even < 50:
        return Question(sure, prize, worst, even + _CHECK_MARGIN, "lottery")
    return Question(sure, prize, worst, even - _CHECK_MARGIN, "sure")


def _utilities(found: dict[Outcome, float]) -> Utilities:
    """A generic outcome that was not asked about takes the mean of its refined ones."""
    refined = {cell: u for cell, u in found.items() if isinstance(cell, tuple)}
    tp, fn, fp, tn = (
        found[name]
        if name in found
        else round(fmean(u for cell, u in refined.items() if generic_of(cell) == name), 6)
        for name in OUTCOMES
    )
    return Utilities(tp, fn, fp, tn, refined)


def refined_warnings(utilities: Utilities, most: int = 5) -> list[str]:
    """Where refined utilities favour rejecting a right answer, or accepting a wrong one."""
    found = []
    for predicted, actual in dict.fromkeys(cell[1:] for cell in utilities.refined):
        accept, reject = (
            utilities.refined.get(cell, getattr(utilities, generic_of(cell)))
            for cell in product(DECISIONS, [predicted], [actual])
        )
        if predicted == actual and reject > accept:
            found.append(f"Rejecting the right answer {predicted} is worth more than accepting it.")
        elif predicted != actual and accept > reject:
            found.append(
                f"Accepting the answer {predicted} when it was {actual} is worth more than "
                "rejecting it."
            )
    if len(found) > most:
        found[most:] = [f"There are {len(found) - most} more such refined outcomes."]
    return found
