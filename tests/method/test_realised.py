"""The realised gain and its interval, against simulated deployments whose true gain is known."""

from datetime import UTC, datetime

import numpy as np
import pytest

from demur.method.intervals import gain_interval
from demur.method.realised import Stakes, Tally, gain_of_rejecting, realised_gain
from demur.method.utilities import DEFAULT_UTILITIES, Utilities

STAKES = Stakes.of(DEFAULT_UTILITIES)


def tally(cases, rejected, fn=0, tn=0, version=1, day=1):
    gain, squared = -0.65 * fn + 0.85 * tn, 0.65**2 * fn + 0.85**2 * tn
    period = datetime(2024, 1, day, tzinfo=UTC)
    return Tally(version, period, cases, rejected, 0, fn, 0, tn, gain, squared, STAKES)


# Each group: its version, cases, share rejected, share of those wrong, and share of those labelled.
SCENARIOS = {
    "all labelled": [(1, 300, 0.2, 0.6, 1.0)],
    "a handful of labels": [(1, 2000, 0.2, 0.7, 0.03)],
    "labels favour the good days": [(1, 1000, 0.3, 0.9, 0.9), (1, 3000, 0.2, 0.4, 0.05)],
    "labels favour the bad version": [(1, 2000, 0.1, 0.3, 0.8), (2, 2000, 0.3, 0.8, 0.04)],
    "many thin days": [(1, 40, 0.15, 0.75, 0.2)] * 28,
    "rejections are nearly always wrong": [(1, 500, 0.1, 0.97, 0.5), (1, 500, 0.1, 0.97, 0.2)],
}


@pytest.mark.parametrize("groups", SCENARIOS.values(), ids=SCENARIOS)
def test_the_estimate_is_unbiased_and_its_interval_covers(groups):
    rng = np.random.default_rng(0)
    truth = sum(n * share * (1.5 * wrong - 0.65) for _, n, share, wrong, _ in groups)
    truth /= sum(group[1] for group in groups)
    found = []
    for _ in range(300):
        tallies = []
        for day, (version, cases, share, wrong, covered) in enumerate(groups, 1):
            rejected = rng.binomial(cases, share)
            labelled = rng.binomial(rejected, covered)
            tn = rng.binomial(labelled, wrong)
            tallies.append(tally(cases, rejected, labelled - tn, tn, version, day))
        found.append(realised_gain(tallies))
    value, low, high = np.array(found).T
    assert abs(value.mean() - truth) < 3.5 * value.std() / np.sqrt(len(value))
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92
    assert np.mean(high - low) < 1.3 * 3.92 * value.std()


def test_with_every_label_it_is_a_runs_figure():
    earned = np.repeat([0, -0.65, 0.85], [150, 12, 38])
    expected = gain_interval(earned, DEFAULT_UTILITIES.gains("ab"))
    assert realised_gain([tally(200, 50, 12, 38)]) == pytest.approx(expected, abs=0.004)


def test_unknown_is_never_zero():
    assert realised_gain([]) is None
    assert realised_gain([tally(100, 10)]) is None
    assert realised_gain([tally(100, 0), tally(100, 10, day=2)]) is None
    assert realised_gain([tally(100, 0), tally(100, 10, version=2)]) is None
    assert realised_gain([tally(100, 0)]).value == 0


def test_a_day_with_no_labels_takes_the_mean_of_its_own_version_only():
    labelled = tally(100, 10, tn=4)
    assert realised_gain([labelled, tally(100, 30, day=2)]).value == pytest.approx(0.2 * 0.85)
    assert realised_gain([labelled, tally(100, 30, version=2)]) == realised_gain([labelled])


def test_refined_utilities_and_novel_classes():
    utilities = Utilities(1, 0.5, 0, 0.8, {("accept", "a", "b"): 0.9, ("reject", "b", "b"): 0})
    assert Stakes.of(utilities) == (-0.5, 0.8, -1, 0.8)
    gains = [gain_of_rejecting(utilities, *cell) for cell in ("aa", "ab", "bb", "az")]
    assert gains == [-0.5, -0.1, -1, 0.8]


def test_equal_utilities_gain_exactly_nothing():
    idle = tally(50, 10, 3, 2)._replace(gain=0, gain_squared=0, stakes=Stakes(0, 0, 0, 0))
    assert realised_gain([idle]) == (0, 0, 0)
