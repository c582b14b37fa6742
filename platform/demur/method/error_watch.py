"""Whether the error among accepted answers has risen, whichever of them people label.

Two tests look at the latest cases, in the order that they were answered. One reads the spot checks.
The other reads all accepted cases, and so reacts sooner where most of them get a label.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from demur.method.arrays import Flags, Floats, Integers
from demur.method.sequential import SHARE_THRESHOLD, standing_rise

Source = Literal["spot checks", "other labels", "known errors"]

_SPOT_THRESHOLD = 8.0
"""For spot checks of one case in fifty. More of them give more chances of a false rise."""
_NEIGHBOURS = 21
_MOST_EXCESS = 0.05
_FEWEST_LABELS = 30


class Answers(NamedTuple):
    """Accepted answers, oldest first. One with no label is not `wrong`."""

    labelled: Flags
    wrong: Flags
    likely_wrong: Floats
    """The share wrong that the run found among answers with such a score."""


class ErrorRise(NamedTuple):
    """`rows` are the answers that were read since the rise began."""

    source: Source
    rows: Integers


def rise_in_checks(
    checks: Answers, others: Answers, limit: float, share: float, strictness: float = 1.0
) -> ErrorRise | None:
    """A rise among the spot checks, which are a `share` of the accepted cases.

    Where checks are still out, those that drew a complaint have come back first. The `others`,
    which are no spot checks, show by how much that raises the share wrong. A stretch in which it
    does so by much is left until more of it is back.
    """
    if not checks.labelled.any():
        return None
    anyway, known_wrong = (float(f.mean()) if len(f) else 0.0 for f in others[:2])
    back = _local_share(checks.labelled)
    unreviewed = np.minimum((1 - back) / max(1 - anyway, 1e-9), 1)
    excess = unreviewed * max(known_wrong - anyway * limit, 0) / back.clip(1e-9)
    rows = np.flatnonzero(checks.labelled & (excess <= _MOST_EXCESS))
    threshold = _SPOT_THRESHOLD + math.log(max(50 * share, 1))
    rise = standing_rise(checks.wrong[rows], limit + excess[rows], strictness * threshold)
    return rise and ErrorRise("spot checks", rows[rise.start :])


def rise_in_others(
    others: Answers, limit: float, *, at_random: bool, strictness: float = 1.0
) -> ErrorRise | None:
    """A rise among the other cases, of which those with no label are taken to be right.

    If the labels are taken to be chosen `at_random`, or by score, only the labelled ones are read.
    """
    rows, threshold = np.flatnonzero(others.labelled), strictness * SHARE_THRESHOLD
    if at_random and len(rows) >= _FEWEST_LABELS and 2 * others.wrong.sum() <= len(rows):
        doubt = others.likely_wrong[rows].mean() / max(others.likely_wrong.mean(), 1e-9)
        if found := standing_rise(others.wrong[rows], limit * max(doubt, 1), threshold):
            return ErrorRise("other labels", rows[found.start :])
    rise = standing_rise(others.wrong, limit, threshold)
    return rise and ErrorRise("known errors", np.arange(rise.start, len(others.wrong)))


def _local_share(flags: Flags) -> Floats:
    totals, places = np.append(0, np.cumsum(flags)), np.arange(len(flags))
    first = (places - _NEIGHBOURS // 2).clip(0)
    last = (places + _NEIGHBOURS // 2 + 1).clip(max=len(flags))
    return np.asarray((totals[last] - totals[first]) / (last - first))
