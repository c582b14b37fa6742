"""Figures from spot checks, against simulated deployments whose true worth is known."""

import numpy as np
import pytest

from demur.method.realised import realised, realised_error
from demur.method.spot_checks import with_bases
from demur.method.tallies import Basis
from tests.method.test_realised import CaseTable


def spot_checked(cases, bands, chance, flagged, seen):
    """The tallies of cases that had this chance, apart by chance and flag."""
    chance, parts = np.where(cases.rejected, 0, chance), []
    for own in np.unique(chance):
        for flag in (False, True):
            if (rows := (chance == own) & (flagged == flag)).any():
                some = CaseTable(cases.score[rows], cases.wrong[rows], cases.time[rows])
                parts.append(made := some.tallies(bands, seen[rows]))
                made["spot_chance"], made["spot_check"] = own, flag
    return with_bases(np.concatenate(parts))


def habit(returned=1.0, complaints=0.0, at_random=0.0, until=np.inf):
    def choose(cases, flagged, rng):
        review, complain, other = rng.random((3, len(flagged)))
        checked = flagged & (review < returned) & (cases.time < until)
        return checked | (cases.wrong & (complain < complaints)) | (other < at_random)

    return choose


def usual(time):
    return np.full(len(time), 0.02)


def raised_when_it_broke(time):
    return np.where(time > 3, 0.1, 0.01)


def only_after_an_upgrade(time):
    return np.where(time > 1, 0.03, 0)


HABITS = {
    "all returned": (habit(), usual),
    "and half of the wrong answers": (habit(complaints=0.5), usual),
    "and every wrong answer": (habit(complaints=1), usual),
    "and complaints among random labels": (habit(complaints=0.5, at_random=0.3), usual),
    "half returned, and complaints": (habit(returned=0.5, complaints=0.6), usual),
    "the last day still out": (habit(until=4), usual),
    "the last day still out, and complaints": (habit(until=4, complaints=0.3), usual),
    "nearly every label, and complaints": (habit(complaints=1, at_random=0.95), usual),
    "complaints alone": (habit(returned=0, complaints=0.5), usual),
    "the share was raised": (habit(complaints=0.3), raised_when_it_broke),
    "the first cases had no chance": (habit(complaints=0.3), only_after_an_upgrade),
}


def simulate(choose, share, draws=200):
    """The accepted error's and the delivered utility's estimate, bounds and truth in each draw."""
    rng, found = np.random.default_rng(0), []
    bands = {1: CaseTable.drawn(rng, 2000).bands()}
    for _ in range(draws):
        cases = CaseTable.drawn(rng, 10_000, days=5, drift=lambda time: (time > 3) - 0.5)
        flagged = ~cases.rejected & (rng.random(10_000) < share(cases.time))
        seen = choose(cases, flagged, rng)
        tallies = spot_checked(cases, bands[1], share(cases.time), flagged, seen)
        error, worth = realised_error(tallies, bands), realised(tallies, bands, "delivered")
        found.append(
            [
                [*error.interval, cases.wrong[~cases.rejected].mean()],
                [*worth.interval, cases.worth.deliveries.mean()],
            ]
        )
    return np.transpose(found, (1, 2, 0))


@pytest.mark.parametrize("name", HABITS)
def test_the_intervals_cover_whatever_else_people_label(name):
    for estimate, low, high, truth in simulate(*HABITS[name]):
        assert np.mean((low <= truth) & (truth <= high)) >= 0.92
        if not any(lack in name for lack in ("still out", "alone", "no chance")):
            assert abs(np.mean(estimate - truth)) < 0.02
            assert np.mean(high - low) < 0.25


def checked(choose):
    rng = np.random.default_rng(1)
    cases = CaseTable.drawn(rng, 20_000)
    flagged, bands = ~cases.rejected & (rng.random(20_000) < 0.02), cases.bands()
    tallies = spot_checked(cases, bands, 0.02, flagged, choose(cases, flagged, rng))
    return cases, flagged, tallies, realised_error(tallies, {1: bands}).interval


def test_returned_spot_checks_give_their_own_share_wrong():
    cases, flagged, _, error = checked(habit(complaints=0.3))
    assert error.value == pytest.approx(cases.wrong[flagged].mean())


def test_with_every_label_it_is_the_plain_count():
    cases, _, _, error = checked(habit(at_random=1))
    assert error.value == pytest.approx(cases.wrong[~cases.rejected].mean())
    assert error.high - error.low < 0.02


@pytest.mark.parametrize(
    ("choose", "basis"),
    [
        (habit(returned=0.3, at_random=0.1), Basis.SPOT_CHECKS),
        (habit(returned=0, at_random=0.3), Basis.OTHER_LABELS),
        (habit(returned=0, complaints=0.3), Basis.COMPLAINTS),
    ],
)
def test_spot_checks_count_once_they_are_labelled_for_being_flagged(choose, basis):
    assert checked(choose)[2]["basis"].max() == basis
