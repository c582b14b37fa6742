"""A challenger against the live model, on rows that neither was trained on."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from demur.experiment.report import Estimate, Part, Verdict
from demur.experiment.revaluing import verdict_of
from demur.method.arrays import Floats
from demur.method.intervals import gain_interval, paired_interval, time_blocks
from demur.method.utilities import Utilities

GateVerdict = Literal["accepted", "rejected"]


class Profile(NamedTuple):
    id: int
    name: str
    utilities: Utilities


class Worth(Part):
    """What one model comes to, per case."""

    net_gain: Estimate | None
    utility: float | None
    """Total expected utility, with the gate."""


class ProfileComparison(Part):
    """The live model (`before`) and the challenger (`after`), valued under one profile."""

    profile_id: int
    profile: str
    before: Worth
    after: Worth
    difference: Estimate | None
    """The challenger's lead in total expected utility, paired by case."""
    labelled_difference: Estimate
    """The same among the verdicts that have labels, which is all that is known if one has none."""

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.difference) if self.difference else "unclear"


class Comparison(Part):
    cases: int
    unlabelled: GateVerdict | None
    """A verdict that the live model gave in the window, and that has no label there."""
    profiles: list[ProfileComparison]
    """The first is the deployment's own, which decides."""


def compare(
    live: pd.DataFrame,
    challenger: pd.DataFrame,
    labels: pd.Series,
    weights: Floats,
    profiles: Sequence[Profile],
    unlabelled: GateVerdict | None = None,
) -> Comparison:
    """Compare two models' decisions on the same labelled cases, which come in order of time.

    Net gain cannot decide, since a worse classifier leaves its gate more to gain. Total expected
    utility does, and where the classifiers agree it differs by exactly as much as net gain.
    """
    classes = pd.Index(sorted({*labels, *live["predicted"], *challenger["predicted"]}))
    actual = classes.get_indexer(pd.Index(labels))
    clusters = time_blocks(np.arange(len(labels)))

    def value(decisions: pd.DataFrame, utilities: Utilities) -> tuple[Floats, Worth]:
        predicted = classes.get_indexer(pd.Index(decisions["predicted"]))
        rejected, gains = decisions["rejected"].to_numpy(bool), utilities.gains(classes)
        worth = utilities.table(classes)[rejected.astype(np.intp), predicted, actual]
        if unlabelled:
            return worth, Worth(net_gain=None, utility=None)
        earned = np.where(rejected, gains[predicted, actual], 0.0)
        gain = gain_interval(earned, gains, weights=weights, clusters=clusters)
        utility = float(np.average(worth, weights=weights))
        return worth, Worth(net_gain=Estimate(**gain._asdict()), utility=utility)

    def under(profile: Profile) -> ProfileComparison:
        (old, before), (new, after) = (value(d, profile.utilities) for d in (live, challenger))
        lead = Estimate(**paired_interval(new, old, weights=weights, clusters=clusters)._asdict())
        return ProfileComparison(
            profile_id=profile.id,
            profile=profile.name,
            before=before,
            after=after,
            difference=None if unlabelled else lead,
            labelled_difference=lead,
        )

    return Comparison(cases=len(labels), unlabelled=unlabelled, profiles=list(map(under, profiles)))


def judge(
    comparison: Comparison, evidence: Literal["interval", "estimate"], *, stale: bool
) -> tuple[bool | None, str]:
    """Whether to promote, or None if the window cannot tell, and why.

    A `stale` gate was fitted to another upstream model or to other utilities. It stays only if
    the challenger is clearly worse.
    """
    deciding = comparison.profiles[0]
    if deciding.difference is None:
        return None, (
            f"No {comparison.unlabelled} case in the window has a label, so the models' worth is "
            "unknown, and only a person can promote the challenger."
        )
    if deciding.verdict != "unclear":
        better = deciding.verdict == "helps"
        return better, f"The challenger is clearly {'better' if better else 'worse'}."
    if stale:
        return True, (
            "The challenger is not clearly worse, and the gate that it would replace was fitted "
            "to another upstream model or profile."
        )
    if deciding.difference.value > 0:
        return evidence == "estimate", "The challenger leads, but not clearly."
    return False, "The challenger does not lead."
