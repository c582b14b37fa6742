"""Realised figures and their intervals, against simulated deployments whose true worth is known."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import expit

from demur.method.bands import BANDS, ScoreBands, band_edges, band_of
from demur.method.realised import realised
from demur.method.tallies import TALLY
from demur.method.utilities import DEFAULT_UTILITIES, OUTCOMES, Utilities
from demur.method.valuation import Decisions, value


@dataclass
class CaseTable:
    """Cases of a gate whose score is the log-odds of a wrong answer, less its cut."""

    score: np.ndarray
    wrong: np.ndarray
    time: np.ndarray
    utilities: Utilities = DEFAULT_UTILITIES

    @classmethod
    def drawn(cls, rng, count, days=1, shift=lambda time: 0, drift=lambda time: 0):
        """`shift` moves the scores over time, and `drift` the log-odds for a given score."""
        time = np.sort(rng.random(count)) * days
        score = rng.normal(-1, 1.3, count) + shift(time)
        return cls(score, rng.random(count) < expit(score - 0.27 + drift(time)), time)

    @property
    def rejected(self):
        return self.score > 0

    @property
    def worth(self):
        right = np.zeros(len(self.score), dtype=int)
        decisions = Decisions(["a", "b"], right, right, self.rejected, self.wrong.astype(int))
        return value(decisions, self.utilities)

    def bands(self):
        """As a run with these held-out rows stores them."""
        edges = band_edges(self.score, self.rejected)
        return ScoreBands.of(self.worth, self.score, self.rejected, edges=edges, voting=False)

    def tallies(self, bands, seen, version=1):
        worth = self.worth
        places = [
            self.time // 1,
            self.time % 1 * 4,
            band_of(self.score, self.rejected, bands.edges),
        ]
        keys, cell = np.unique(np.array(places, dtype=int), axis=1, return_inverse=True)
        made = np.zeros(keys.shape[1], TALLY)
        made["version"], made["predictions"] = version, np.bincount(cell)
        made["period"], made["quarter"], made["band"] = keys
        for position, name in enumerate(OUTCOMES):
            made[name] = np.bincount(cell, seen & (worth.decisions.outcomes == position))
        for name, values in (("gain", worth.gains), ("delivered", worth.deliveries)):
            made[name] = np.bincount(cell, seen * values)
            made[f"{name}_squared"] = np.bincount(cell, seen * values**2)
        return made


def at_random(share):
    return lambda cases, rng: rng.random(len(cases.score)) < share


def doubtful_first(share):
    """Each day, the rejections with the highest scores."""

    def choose(cases, rng):
        seen = np.zeros(len(cases.score), dtype=bool)
        for day in np.unique(cases.time // 1):
            rows = np.flatnonzero(cases.rejected & (cases.time // 1 == day))
            seen[rows[np.argsort(-cases.score[rows])][: round(share * len(rows))]] = True
        return seen

    return choose


def mostly_doubtful(cases, rng):
    return rng.random(len(cases.score)) < 0.03 + 0.9 * expit(5 * (cases.score - 1))


def only_late(cases, rng):
    return cases.time % 1 > 0.7


def mostly_late(cases, rng):
    return rng.random(len(cases.score)) < np.where(cases.time % 1 > 0.75, 0.8, 0.06)


def through_the_day(time):
    return 1.5 * (time % 1 - 0.5)


def worse(time):
    return 0.7


# Each has a way of choosing what to label, and how the cases differ from the run's.
HABITS = {
    "random": (at_random(0.1), {}),
    "random, after drift": (at_random(0.1), {"drift": worse}),
    "only the most doubtful": (doubtful_first(0.3), {}),
    "only the most doubtful, of harder cases": (doubtful_first(0.3), {"shift": worse}),
    "mostly the doubtful, after drift": (mostly_doubtful, {"drift": worse}),
    "only late, when cases are harder": (only_late, {"shift": through_the_day}),
    "mostly late, when answers are worse": (mostly_late, {"drift": through_the_day}),
}


def simulate(choose, changes, measure="gain", draws=200):
    """Each draw has a run of its own. Returns the estimates, their bounds, and the truths."""
    rng, found = np.random.default_rng(0), []
    for _ in range(draws):
        bands, cases = (
            CaseTable.drawn(rng, 2000).bands(),
            CaseTable.drawn(rng, 4000, days=5, **changes),
        )
        estimate = realised(cases.tallies(bands, choose(cases, rng)), {1: bands}, measure)
        truth = cases.worth.gains if measure == "gain" else cases.worth.deliveries
        found.append([*estimate.interval, truth.mean()])
    return np.transpose(found)


@pytest.mark.parametrize(("choose", "changes"), HABITS.values(), ids=HABITS)
def test_the_gain_is_right_however_reviewers_choose(choose, changes):
    estimate, low, high, truth = simulate(choose, changes)
    assert abs(np.mean(estimate - truth)) < 0.1 * truth.mean()
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92


@pytest.mark.parametrize("choose", [at_random(0.1), mostly_doubtful, mostly_late])
def test_so_is_delivered_utility(choose):
    estimate, low, high, truth = simulate(choose, {"drift": worse}, "delivered")
    assert abs(np.mean(estimate - truth)) < 0.005
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92


def test_a_few_random_labels_beside_the_doubtful_ones_narrow_the_interval():
    def both(cases, rng):
        return doubtful_first(0.3)(cases, rng) | at_random(0.08)(cases, rng)

    (_, low, high, truth), alone = (
        simulate(each, {"drift": worse}) for each in (both, doubtful_first(0.3))
    )
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92
    assert np.mean(high - low) < 0.45 * np.mean(alone[2] - alone[1])


def test_the_mean_of_the_doubtful_labels_would_mislead():
    cases = CaseTable.drawn(np.random.default_rng(0), 40_000)
    gains, seen = cases.worth.gains, doubtful_first(0.3)(cases, None)
    assert gains[seen].mean() * cases.rejected.mean() > 1.6 * gains.mean()


@pytest.mark.parametrize(
    ("choose", "drift"),
    [
        (doubtful_first(0.3), lambda time: -2),
        (only_late, lambda time: -3 * (time % 1 < 0.5)),
        (lambda cases, rng: cases.time > 3, lambda time: -3 * (time < 3)),
        (lambda cases, rng: (cases.time < 1) | (cases.score > 1), lambda time: -2 * (time > 1)),
    ],
    ids=["by score", "by time of day", "by day", "by score, after the first day"],
)
def test_where_labels_cannot_tell_the_interval_says_so(choose, drift):
    _, low, high, truth = simulate(choose, {"drift": drift}, draws=50)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92
    assert np.mean(high - low) > 0.15


# Each group: its version, cases, share rejected, share of those wrong, and share of those labelled.
SCENARIOS = {
    "all labelled": [(1, 300, 0.2, 0.6, 1.0)],
    "a handful of labels": [(1, 2000, 0.2, 0.7, 0.03)],
    "labels favour the good days": [(1, 1000, 0.3, 0.9, 0.9), (1, 3000, 0.2, 0.4, 0.05)],
    "labels favour the bad version": [(1, 2000, 0.1, 0.3, 0.8), (2, 2000, 0.3, 0.8, 0.04)],
    "many thin days": [(1, 40, 0.15, 0.75, 0.2)] * 28,
    "rejections are nearly always wrong": [(1, 500, 0.1, 0.97, 0.5), (1, 500, 0.1, 0.97, 0.2)],
}
RUN = CaseTable.drawn(np.random.default_rng(1), 2000).bands()


@pytest.mark.parametrize("groups", SCENARIOS.values(), ids=SCENARIOS)
def test_random_labels_give_no_bias_and_no_wider_an_interval_than_they_must(groups):
    rng = np.random.default_rng(0)
    truth = sum(n * share * (1.5 * wrong - 0.65) for _, n, share, wrong, _ in groups)
    truth /= sum(group[1] for group in groups)
    versions, sizes, *rates = np.transpose(groups)
    day = np.repeat(np.arange(len(groups)), sizes.astype(int))
    found = []
    for _ in range(300):
        rejected, wrong, seen = (rng.random(len(day)) < rate[day] for rate in rates)
        score = np.abs(rng.normal(size=len(day))) * np.where(rejected, 1, -1)
        tallies = CaseTable(score, wrong, day + rng.random(len(day))).tallies(RUN, seen & rejected)
        tallies["version"] = versions[tallies["period"]]
        found.append(realised(tallies, {1: RUN, 2: RUN}, "gain").interval)
    estimate, low, high = np.array(found).T
    assert abs(estimate.mean() - truth) < 3.5 * estimate.std() / np.sqrt(len(estimate))
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92
    assert np.mean(high - low) < 1.3 * 3.92 * estimate.std()


@pytest.mark.parametrize(
    "utilities", [DEFAULT_UTILITIES, Utilities(1, 0.5, 0, 0.8, {("reject", "a", "b"): 0.95})]
)
def test_with_every_label_they_are_a_runs_figures(utilities):
    run, cases = (CaseTable.drawn(np.random.default_rng(seed), 400, days=3) for seed in (0, 1))
    run.utilities = cases.utilities = utilities
    bands, worth = {1: run.bands()}, cases.worth
    tallies = cases.tallies(bands[1], np.ones(400, dtype=bool))
    for measure, expected in (("gain", worth.net_gain), ("delivered", worth.delivered)):
        found = realised(tallies, bands, measure)
        assert found.interval.value == pytest.approx(expected.value, abs=1e-12)
        assert found.interval == pytest.approx(expected, abs=0.004)
        assert (found.cases, found.unreached) == (400, 0)


def tally(accepted, rejected, tn=0, version=1, day=1):
    made = np.zeros(2, TALLY)
    made["version"], made["period"], made["band"] = version, day, (0, BANDS)
    made["predictions"], made["tn"] = (accepted, rejected), (0, tn)
    made["gain"], made["gain_squared"] = 0.85 * made["tn"], 0.85**2 * made["tn"]
    return made


def figure(*tallies, measure="gain", bands=RUN):
    return realised(np.concatenate([np.zeros(0, TALLY), *tallies]), {1: bands, 2: bands}, measure)


def test_unknown_is_never_zero():
    assert figure() is None
    assert figure(tally(90, 10)) is None
    assert figure(tally(100, 0), tally(90, 10, day=2)) is None
    assert figure(tally(100, 0), tally(90, 10, version=2)) is None
    assert figure(tally(90, 10, tn=10), measure="delivered") is None
    assert figure(tally(100, 0)).interval.value == 0


def test_rejections_need_no_labels_to_deliver():
    assert figure(tally(0, 10), measure="delivered").interval.value == pytest.approx(0.85 / 1.5)


def test_a_day_with_no_labels_takes_the_mean_of_its_own_version_only():
    labelled = tally(90, 10, tn=4)
    assert figure(labelled, tally(70, 30, day=2)).interval.value == pytest.approx(0.2 * 0.85)
    assert figure(labelled, tally(70, 30, version=2)) == figure(labelled)


def test_the_stakes_take_in_refined_utilities_and_novel_classes():
    run = CaseTable.drawn(np.random.default_rng(0), 50)
    run.utilities = Utilities(1, 0.5, 0, 0.8, {("accept", "a", "b"): 0.9, ("reject", "b", "b"): 0})
    assert run.bands().outlook("gain", rejected=True).stakes == (-0.5, 0.8, -1, 0.8)


def test_equal_utilities_gain_exactly_nothing():
    run = CaseTable.drawn(np.random.default_rng(0), 50)
    run.utilities = Utilities(0.5, 0.5, 0.5, 0.5)
    assert figure(tally(40, 10), bands=run.bands()).interval == (0, 0, 0)
