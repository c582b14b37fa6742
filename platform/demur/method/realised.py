"""Estimating a deployed model's figures when only some of its cases have labels.

Accepted cases are judged by their spot checks, once people return those. For the rest, reviewers
choose what they label: rejections before acceptances, the most doubtful first, one day and not
another. So each case starts from what its band of scores was worth in the run. The labelled cases
correct that by their residuals, weighted to stand for all cases of their band, period and quarter
of the period. Where whole stretches have no label, the interval takes in every outcome that they
could have had.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv

from demur.method.arrays import Flags, Floats, Integers
from demur.method.bands import BANDS, Measure, Outlook, ScoreBands, Stakes
from demur.method.intervals import TAILS, Interval
from demur.method.spot_checks import are_complaints, spot_mean
from demur.method.tallies import Basis, Tallies, labelled, of_decision, period_numbers, unreached

_DRAWS = 4_000
_RAKING_PASSES = 8
_FULL_PERIOD = 20
"""With fewer cases than this, a period may have all its labels just for holding a spot check."""


class Realised(NamedTuple):
    """A figure per case, over the `cases` of those versions that have the labels to tell."""

    interval: Interval
    cases: int
    unreached: int
    """Cases in stretches that the labels do not reach."""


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
    value, draws, slack, missed = 0.0, np.zeros(_DRAWS), np.zeros(2), 0.0
    for accepted, rejected in known:
        # The prior is that of a run's interval: half a case of each outcome.
        share = rng.beta(rejected.cases + prior, accepted.cases + prior, _DRAWS)
        for stratum, shares in ((accepted, 1 - share), (rejected, share)):
            estimate = stratum.estimate(prior, rng)
            value += estimate.mean * stratum.cases / cases
            draws += estimate.draws * shares * (accepted.cases + rejected.cases) / cases
            slack, missed = slack + estimate.slack / cases, missed + estimate.unreached
    low, high = np.quantile(draws, TAILS) + slack
    stakes = [stratum.outlook.stakes for stratum in strata]
    value = round(value, 14) + 0.0  # Sums that cancel leave noise, or −0.
    interval = Interval(value, min(float(low), value), max(float(high), value))
    least, most = min(value, *(s.lowest for s in stakes)), max(value, *(s.highest for s in stakes))
    return Realised(interval.within(least, most), cases, round(missed))


def realised_error(tallies: Tallies, bands: Mapping[int, ScoreBands]) -> Realised | None:
    """The share of wrong answers among the accepted, in the versions that have labelled some.

    A version that votes is left out, since its tallies count the gate's decisions.
    """
    accepted, strata = of_decision(tallies, rejected=False), []
    accepted["gain"] = accepted["gain_squared"] = accepted["fp"]
    for number in np.unique(accepted["version"][labelled(accepted) > 0]).tolist():
        own = accepted[accepted["version"] == number]
        if number in bands and not bands[number].votes:
            strata.append(_Stratum(own, bands[number].error, "gain"))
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
        lacking, period = tallies["predictions"] - labelled(tallies), period_numbers(tallies)
        if tallies["basis"][0] == Basis.OTHER_LABELS or not lacking.any():
            return self._by_labels(prior, rng)
        if tallies["basis"][0] == Basis.COMPLAINTS:
            return self._by_bounds(prior, rng)
        full = (np.bincount(period, lacking) == 0) & (
            np.bincount(period, tallies["predictions"]) >= _FULL_PERIOD
        )
        sampled = (tallies["spot_chance"] > 0) & ~full[period]
        parts = [
            (share, estimate(part, prior * share, rng))
            for which, estimate in (
                (sampled, _Stratum._by_spot_checks),
                (~sampled, _Stratum._by_labels_unless_complaints),
            )
            if (share := (part := self._part(which)).cases / self.cases)
        ]
        return _Estimate(
            sum(share * each.mean for share, each in parts),
            np.sum([share * each.draws for share, each in parts], axis=0),
            sum(each.unreached for _, each in parts),
            np.sum([each.slack for _, each in parts], axis=0),
        )

    def _part(self, which: Flags) -> Self:
        return replace(self, tallies=self.tallies[which])

    @property
    def _ends(self) -> Floats:
        return np.array([self.outlook.stakes.lowest, self.outlook.stakes.highest])

    @property
    def _unlabelled(self) -> int:
        return self.cases - int(labelled(self.tallies).sum())

    def _by_spot_checks(self, prior: float, rng: np.random.Generator) -> _Estimate:
        if (found := spot_mean(self.tallies, self.measure)) is None:
            return self._by_bounds(prior, rng)
        if self._unlabelled / self.cases < (found.worth + 3) ** -0.5:
            # So few cases lack a label that allowing for any outcome of them is more precise.
            return self._by_bounds(prior, rng, like_labelled=not are_complaints(self.tallies))
        centre = float(np.clip(found.mean, *self._ends))
        draws = _draws(self.outlook.stakes, centre, found.spread, found.worth, prior, rng)
        possible = (self.tallies[self.measure].sum() + self._unlabelled * self._ends) / self.cases
        slack = found.unreached * (self._ends - centre)
        return _Estimate(float(np.clip(centre, *possible)), draws, found.unreached, slack)

    def _by_labels_unless_complaints(self, prior: float, rng: np.random.Generator) -> _Estimate:
        telling = labelled(self.tallies).any() and not are_complaints(self.tallies)
        return self._by_labels(prior, rng) if telling else self._by_bounds(prior, rng)

    def _by_bounds(
        self, prior: float, rng: np.random.Generator, *, like_labelled: bool = False
    ) -> _Estimate:
        """Count the labelled cases, guess at the others, and allow for any outcome of those."""
        tallies, found = self.tallies, labelled(self.tallies)
        known, stakes = tallies[self.measure].sum(), self.outlook.stakes
        guesses = np.array(self.outlook.by_band)[tallies["band"] % BANDS]
        guessed = (tallies["predictions"] - found) @ guesses
        guessed = self._unlabelled * known / found.sum() if like_labelled else guessed
        mean = float(known + guessed) / self.cases
        spread = (mean - stakes.lowest) * (stakes.highest - mean)  # The most that it can be.
        draws = _draws(stakes, mean, spread, self.cases, prior, rng)
        return _Estimate(mean, draws, self._unlabelled, self._unlabelled * self._ends - guessed)

    def _by_labels(self, prior: float, rng: np.random.Generator) -> _Estimate:
        stakes, tallies = self.outlook.stakes, self.tallies
        cases, found, band = tallies["predictions"], labelled(tallies), tallies["band"] % BANDS
        period, quarter = period_numbers(tallies), tallies["quarter"]
        everywhere = np.full(len(cases), found.sum() / cases.sum())
        by_band, by_period, by_quarter = (
            unreached(cases, found, margin, everywhere) for margin in (band, period, quarter)
        )
        within_periods = (
            unreached(
                cases, found, period * BANDS + part, _rates(cases, found, part, period), period
            )
            for part in (band, quarter)
        )
        missed = np.max([by_band, by_period, by_quarter, *within_periods], axis=0)
        # Residuals are not carried into bands that reviewers leave alone.
        weights = _raked(cases - by_band, found, (period, quarter, band))
        sums, squares = tallies[self.measure], tallies[f"{self.measure}_squared"]
        expected = np.array(self.outlook.by_band)[band]
        corrections = np.bincount(band, weights * (sums - found * expected), BANDS)
        mean = (cases @ expected + corrections.sum()) / self.cases
        mean = float(np.clip(mean, stakes.lowest, stakes.highest))

        mass = np.bincount(band, weights * found, BANDS)
        assumed = expected + np.divide(corrections, mass, out=np.zeros(BANDS), where=mass > 0)[band]
        slack = np.array([missed @ (end - assumed) for end in self._ends])

        centre = weights @ sums / (weights @ found)
        deviations = squares - 2 * centre * sums + found * centre**2
        # The second is larger where the cases that weigh most also vary most.
        spread = max(w @ deviations / (w @ found) for w in (weights, weights**2))
        worth = float((weights @ found) ** 2 / (weights**2 @ found))
        return _Estimate(mean, _draws(stakes, mean, spread, worth, prior, rng), missed.sum(), slack)


def _rates(cases: Integers, found: Integers, part: Integers, period: Integers) -> Floats:
    """The share of each tally that would be labelled, if every period favoured the same parts."""
    usual = (np.bincount(part, found) / np.maximum(np.bincount(part, cases), 1))[part]
    effort = np.bincount(period, found) / np.maximum(np.bincount(period, usual * cases), 1e-12)
    return np.asarray(usual * effort[period])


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
