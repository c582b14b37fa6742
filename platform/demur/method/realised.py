"""Estimating a deployed model's figures when only some of its cases have labels.

Reviewers choose what they label: rejections before acceptances, the most doubtful first, one day
and not another. So each case starts from what its band of scores was worth in the run. The labelled
cases correct that by their residuals, weighted to stand for all cases of their band, period and
quarter of the period. Where whole stretches have no label, the interval takes in every outcome that
they could have had.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from demur.method.arrays import Floats, Integers
from demur.method.bands import BANDS, Measure, Outlook, ScoreBands, Stakes
from demur.method.intervals import TAILS, Interval

QUARTERS = 4

TALLY = np.dtype(
    [(name, np.int64) for name in ("version", "period", "quarter", "band", "predictions")]
    + [(name, np.int64) for name in ("tp", "fn", "fp", "tn")]
    + [(name, np.float64) for name in ("gain", "gain_squared", "delivered", "delivered_squared")]
)
"""The cases of one version, band of scores and quarter of a period, which starts so many seconds
after 1970. The four outcomes count the labelled cases, and the sums are of their worth."""

Tallies = NDArray[np.void]

_DRAWS = 4_000
_RAKING_PASSES = 8
_BEYOND_CHANCE = 3.0
"""Stretches with no label are taken to be left out on purpose, if they hold so many standard
deviations more cases than random labelling would leave in such stretches."""


class Realised(NamedTuple):
    """A figure per case, over the `cases` of those versions that have the labels to tell."""

    interval: Interval
    cases: int
    unreached: int
    """Cases in stretches that the labels do not reach."""


def labelled(tallies: Tallies) -> Integers:
    return np.asarray(tallies["tp"] + tallies["fn"] + tallies["fp"] + tallies["tn"])


def of_decision(tallies: Tallies, rejected: bool) -> Tallies:
    return np.compress((tallies["band"] >= BANDS) == rejected, tallies)


def realised(
    tallies: Tallies, bands: Mapping[int, ScoreBands], measure: Measure
) -> Realised | None:
    """Net gain or delivered utility with its 95% interval, or None while it is unknown.

    `bands` has each version's. A version is left out while a decision whose labels matter has none,
    since another model's labels say nothing of it.
    """
    versions = [
        [
            _Stratum(of_decision(own, rejected), bands[number].outlook(measure, rejected), measure)
            for rejected in (False, True)
        ]
        for number in np.unique(tallies["version"]).tolist()
        if number in bands and len(own := tallies[tallies["version"] == number])
    ]
    known = [pair for pair in versions if all(stratum.known for stratum in pair)]
    strata = [stratum for pair in known for stratum in pair]
    cases = sum(stratum.cases for stratum in strata)
    if not cases or (len(known) < len(versions) and not any(s.needs_labels for s in strata)):
        return None
    # A fixed stream: the same tallies always give the same interval.
    rng, prior = np.random.default_rng(0), 1 / len(known)
    value, draws, slack, unreached = 0.0, np.zeros(_DRAWS), np.zeros(2), 0.0
    for accepted, rejected in known:
        # The prior is that of a run's interval: half a case of each outcome.
        share = rng.beta(rejected.cases + prior, accepted.cases + prior, _DRAWS)
        for stratum, shares in ((accepted, 1 - share), (rejected, share)):
            estimate = stratum.estimate(prior, rng)
            value += estimate.mean * stratum.cases / cases
            draws += estimate.draws * shares * (accepted.cases + rejected.cases) / cases
            slack, unreached = slack + estimate.slack / cases, unreached + estimate.unreached
    low, high = np.quantile(draws, TAILS) + slack
    stakes = [stratum.outlook.stakes for stratum in strata]
    value = round(value, 14) + 0.0  # Sums that cancel leave noise, or −0.
    interval = Interval(value, min(float(low), value), max(float(high), value))
    least, most = min(value, *(s.lowest for s in stakes)), max(value, *(s.highest for s in stakes))
    return Realised(interval.within(least, most), cases, round(unreached))


def realised_error(tallies: Tallies, bands: Mapping[int, ScoreBands]) -> Realised | None:
    """The share of wrong answers among the accepted, in the versions that have labelled some.

    A version that votes is left out, since its tallies count the gate's decisions.
    """
    accepted, strata = of_decision(tallies, rejected=False), []
    accepted["gain"] = accepted["gain_squared"] = accepted["fp"]
    for number in np.unique(accepted["version"][labelled(accepted) > 0]).tolist():
        own = accepted[accepted["version"] == number]
        if number in bands and bands[number].outlook("gain", rejected=False).stakes.fixed:
            level = [own["fp"].sum() / labelled(own).sum()] * BANDS
            strata.append(_Stratum(own, Outlook(level, Stakes(0, 1, 0, 1)), "gain"))
    if not (cases := sum(stratum.cases for stratum in strata)):
        return None
    rng = np.random.default_rng(0)
    found = [(s.cases / cases, s.estimate(1 / len(strata), rng)) for s in strata]
    value = float(sum(share * each.mean for share, each in found))
    draws = np.sum([share * each.draws for share, each in found], axis=0)
    low, high = np.quantile(draws, TAILS) + sum(each.slack for _, each in found) / cases
    interval = Interval(value, min(float(low), value), max(float(high), value)).within(0, 1)
    return Realised(interval, cases, round(sum(each.unreached for _, each in found)))


def rejection_rate(tallies: Tallies) -> Interval | None:
    """The share rejected, with Jeffreys's interval."""
    cases, rejected = tallies["predictions"].sum(), of_decision(tallies, True)["predictions"].sum()
    if not cases:
        return None
    low, high = betaincinv(rejected + 0.5, cases - rejected + 0.5, TAILS).tolist()
    share = float(rejected / cases)
    return Interval(share, min(low, share), max(high, share))


class _Estimate(NamedTuple):
    """The mean worth of a stratum's cases, and draws from its posterior."""

    mean: float
    draws: Floats
    unreached: float
    slack: Floats
    """How far the total could be below and above the estimate, through the unreached cases."""


@dataclass(frozen=True)
class _Stratum:
    """The accepted, or the rejected, cases of one version."""

    tallies: Tallies
    outlook: Outlook
    measure: Measure

    @property
    def cases(self) -> int:
        return int(self.tallies["predictions"].sum())

    @property
    def needs_labels(self) -> bool:
        return self.cases > 0 and not self.outlook.stakes.fixed

    @property
    def known(self) -> bool:
        return not self.needs_labels or bool(labelled(self.tallies).any())

    def estimate(self, prior: float, rng: np.random.Generator) -> _Estimate:
        stakes, tallies = self.outlook.stakes, self.tallies
        if not self.needs_labels:
            return _Estimate(stakes.lowest, _draws(stakes, 0, 0, 0, prior, rng), 0, np.zeros(2))
        cases, found, band = tallies["predictions"], labelled(tallies), tallies["band"] % BANDS
        period, quarter = np.unique(tallies["period"], return_inverse=True)[1], tallies["quarter"]
        everywhere = np.full(len(cases), found.sum() / cases.sum())
        by_band, by_period, by_quarter = (
            _unreached(cases, found, margin, everywhere) for margin in (band, period, quarter)
        )
        within_periods = (
            _unreached(
                cases, found, period * BANDS + part, _rates(cases, found, part, period), period
            )
            for part in (band, quarter)
        )
        unreached = np.max([by_band, by_period, by_quarter, *within_periods], axis=0)
        # Residuals are not carried into bands that reviewers leave alone.
        weights = _raked(cases - by_band, found, (period, quarter, band))
        sums, squares = tallies[self.measure], tallies[f"{self.measure}_squared"]
        expected = np.array(self.outlook.by_band)[band]
        corrections = np.bincount(band, weights * (sums - found * expected), BANDS)
        mean = (cases @ expected + corrections.sum()) / self.cases
        mean = float(np.clip(mean, stakes.lowest, stakes.highest))

        mass = np.bincount(band, weights * found, BANDS)
        assumed = expected + np.divide(corrections, mass, out=np.zeros(BANDS), where=mass > 0)[band]
        slack = np.array([unreached @ (end - assumed) for end in (stakes.lowest, stakes.highest)])

        centre = weights @ sums / (weights @ found)
        deviations = squares - 2 * centre * sums + found * centre**2
        # The second is larger where the cases that weigh most also vary most.
        spread = max(w @ deviations / (w @ found) for w in (weights, weights**2))
        worth = float((weights @ found) ** 2 / (weights**2 @ found))
        return _Estimate(
            mean, _draws(stakes, mean, spread, worth, prior, rng), unreached.sum(), slack
        )


def _rates(cases: Integers, found: Integers, part: Integers, period: Integers) -> Floats:
    """The share of each tally that would be labelled, if every period favoured the same parts."""
    usual = (np.bincount(part, found) / np.maximum(np.bincount(part, cases), 1))[part]
    effort = np.bincount(period, found) / np.maximum(np.bincount(period, usual * cases), 1e-12)
    return np.asarray(usual * effort[period])


def _unreached(
    cases: Integers, found: Integers, part: Integers, rates: Floats, whole: Integers | None = None
) -> Floats:
    """Each tally's cases that lie in a part with no label, beyond what chance explains.

    Chance is random labelling at these `rates`. The parts of each `whole` are judged together.
    """
    whole = np.zeros_like(part) if whole is None else whole
    sizes, labels = np.bincount(part, cases), np.bincount(part, found)
    owner = np.zeros(len(sizes), dtype=np.intp)
    owner[part] = whole
    chances = np.exp(np.bincount(part, cases * np.log1p(-rates.clip(max=1 - 1e-12))))
    bare, usual, variance = (
        np.bincount(owner, amounts)
        for amounts in (sizes * (labels == 0), sizes * chances, sizes**2 * chances * (1 - chances))
    )
    excess = np.where(bare > usual + _BEYOND_CHANCE * np.sqrt(variance), bare - usual, 0)
    return np.asarray(cases * (labels == 0)[part] * (excess / np.maximum(bare, 1))[whole])


def _raked(cases: Floats, found: Integers, margins: tuple[Integers, ...]) -> Floats:
    """How many cases a label of each tally stands for, so that the margins' totals are met."""
    weights = (found > 0).astype(np.float64)
    for _ in range(_RAKING_PASSES):
        for margin in margins:
            wanted, held = np.bincount(margin, cases), np.bincount(margin, weights * found)
            weights *= np.divide(wanted, held, out=np.ones(len(held)), where=held > 0)[margin]
    return np.asarray(weights * cases.sum() / (weights @ found))


def _draws(
    stakes: Stakes, mean: float, spread: float, worth: float, prior: float, rng: np.random.Generator
) -> Floats:
    """The posterior of a mean, from labels that are `worth` so many equally weighted ones.

    It is a beta distribution over the range of values. With equal weights and four utilities, it
    is exactly that of the share wrong.
    """
    lowest, highest, halves = stakes.lowest, stakes.highest, np.array(stakes[:2])
    centre = (worth * mean + prior * halves.mean()) / (worth + prior)
    squared = worth * (spread + (mean - centre) ** 2) + prior * np.mean((halves - centre) ** 2)
    variance = squared / ((worth + prior) * (worth + prior + 1))
    if stakes.fixed or variance < 1e-20:
        return np.full(_DRAWS, centre)
    strength = max((centre - lowest) * (highest - centre) / variance - 1, prior)
    place = (centre - lowest) / (highest - lowest)
    shapes = np.maximum([place * strength, (1 - place) * strength], 1e-9)
    return np.asarray(lowest + (highest - lowest) * rng.beta(shapes[0], shapes[1], _DRAWS))
