"""Whether the error among accepted answers has risen, whichever of them people label.

Two tests look at the latest cases, in the order that they were answered. One reads the spot checks.
The other reads all accepted cases, and so reacts sooner where most of them get a label.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from demur.method.arrays import Flags, Floats, Integers
from demur.method.sequential import FEWEST_TO_RECOVER, SHARE_THRESHOLD, standing_rise

Source = Literal["spot checks", "other labels", "known errors"]

_SPOT_THRESHOLD = 9.5
"""For spot checks of one case in fifty. More of them give more chances of a false rise."""
_EACH_SIDE = 10
_MOST_EXCESS = 0.05
_LEAST_BACK = 0.2
_FEWEST_LABELS = 30


class Answers(NamedTuple):
    """Accepted answers, oldest first. One with no label is not `wrong`."""

    labelled: Flags
    wrong: Flags
    likely_wrong: Floats
    """The share wrong that the run found among answers with such a score."""


class Checks(NamedTuple):
    """Spot checks, oldest first, and the other accepted cases between each and the one before."""

    labelled: Flags
    wrong: Flags
    others: Floats
    others_right: Integers
    others_wrong: Integers


class ErrorRise(NamedTuple):
    """`rows` are the answers that were read since the rise began."""

    source: Source
    rows: Integers


def rise_in_checks(
    checks: Checks, limit: float, share: float, strictness: float = 1.0
) -> ErrorRise | None:
    """A rise among the spot checks, which are a `share` of the accepted cases.

    Where checks are still out, those that drew a complaint have come back first. The other cases
    of the same stretch show by how much that raises the share wrong. Where it does so by much, the
    checks that are out are taken to be right. A stretch that has hardly begun to come back is left.
    """
    excess = _excess(checks, limit)
    as_returned = excess <= _MOST_EXCESS
    # Only earlier checks decide this, so that a check's own label cannot get it read.
    under_way = _around(checks.labelled, 2 * _EACH_SIDE, -1) >= _LEAST_BACK * 2 * _EACH_SIDE
    rows = np.flatnonzero(np.where(as_returned, checks.labelled, under_way))
    threshold = strictness * (_SPOT_THRESHOLD + math.log(max(50 * share, 1)))
    rise = standing_rise(checks.wrong[rows], (limit + excess * as_returned)[rows], threshold)
    return rise and ErrorRise("spot checks", rows[rise.start :])


def rise_in_others(
    others: Answers, limit: float, *, at_random: bool | None, strictness: float = 1.0
) -> ErrorRise | None:
    """A rise among the other cases, of which those with no label are taken to be right.

    If the labels were chosen `at_random`, or by score, only the labelled ones are read. With None,
    they are taken to be so unless most are wrong.
    """
    rows, threshold = np.flatnonzero(others.labelled), strictness * SHARE_THRESHOLD
    at_random = 2 * others.wrong.sum() <= len(rows) if at_random is None else at_random
    if at_random and len(rows) >= _FEWEST_LABELS:
        doubt = others.likely_wrong[rows].mean() / max(others.likely_wrong.mean(), 1e-9)
        if found := standing_rise(others.wrong[rows], limit * max(doubt, 1), threshold):
            return ErrorRise("other labels", rows[found.start :])
    rise = standing_rise(others.wrong, limit, threshold)
    return rise and ErrorRise("known errors", np.arange(rise.start, len(others.wrong)))


def shows_recovery(wrong: Flags, limit: float) -> bool:
    """Whether enough answers have been judged since a rise, and the latest are within the limit."""
    return len(wrong) >= FEWEST_TO_RECOVER and wrong[-2 * FEWEST_TO_RECOVER :].mean() <= limit


def _excess(checks: Checks, limit: float) -> Floats:
    """By how much complaints raise the share wrong among the checks that are back around each."""
    others = _around(checks.others).clip(1)
    right, wrong = _around(checks.others_right), _around(checks.others_wrong)
    # One more than was seen, so that a few cases cannot show that nobody complains.
    known_wrong, anyway = np.minimum((wrong + 1) / others, limit), (right + wrong) / others
    neighbours = _around(np.ones(len(others))) - 1
    back = (_around(checks.labelled) - checks.labelled) / neighbours.clip(1)
    unreviewed = np.minimum((1 - back) / (1 - anyway).clip(1e-9), 1)
    return np.asarray(unreviewed * (known_wrong - anyway * limit).clip(0) / back.clip(1e-9))


def _around(
    counts: Flags | Integers | Floats, before: int = _EACH_SIDE, after: int = _EACH_SIDE
) -> Floats:
    """For each place, the sum from so many places before it to so many after."""
    totals, places = np.append(0.0, np.cumsum(counts)), np.arange(len(counts))
    last, first = (places + after + 1).clip(max=len(counts)), (places - before).clip(0)
    return np.asarray(totals[last] - totals[first])
