import numpy as np
import pytest
from scipy.stats import beta

from demur.method.decision import Evidence
from demur.method.gates.base import TrainingRows
from demur.method.gates.threshold import ThresholdGate
from demur.method.intervals import NESTED_WIDENING, gain_interval, paired_interval, time_blocks
from demur.method.utilities import DEFAULT_UTILITIES, Utilities

GENERIC = DEFAULT_UTILITIES.gains(range(2))


def coverage(intervals, truth):
    return np.mean([interval.low <= truth <= interval.high for interval in intervals])


def refined_gains(rng):
    cells = {
        (verdict, p, a): round(centre + rng.uniform(-0.15, 0.15), 1)
        for p in range(10)
        for a in range(10)
        for verdict, centre in zip(
            ("accept", "reject"), (0.85, 0.35) if p == a else (0.15, 0.8), strict=True
        )
    }
    return Utilities(1, 0.35, 0, 0.85, cells).gains(range(10))


@pytest.mark.parametrize(("rows", "least", "most"), [(300, 0.92, 0.98), (40, 0.90, 1)])
@pytest.mark.parametrize(
    ("refined", "fn", "tn"), [(False, 0.1, 0.25), (False, 0.02, 0.04), (True, 0.1, 0.25)]
)
def test_covers_a_known_gain(rows, least, most, refined, fn, tn):
    rng = np.random.default_rng(0)
    gains = refined_gains(rng) if refined else GENERIC
    right = np.eye(len(gains), dtype=bool)
    chances = np.where(right, fn / right.sum(), tn / (~right).sum())
    values, chances = np.append(gains, 0), np.append(chances, 1 - fn - tn)
    intervals = [gain_interval(rng.choice(values, rows, p=chances), gains) for _ in range(400)]
    assert least <= coverage(intervals, values @ chances) <= most


def test_is_the_dirichlet_posterior_with_half_a_case_for_each_outcome():
    # Where only rejecting a wrong answer matters, the posterior is a beta distribution.
    gains = Utilities(tp=1, fn=1, fp=0, tn=1).gains(range(2))
    interval = gain_interval(np.repeat([1.0, 0.0], [12, 28]), gains)
    assert interval == pytest.approx((0.3, *beta(12.5, 29.5).ppf([0.025, 0.975])), abs=0.005)


@pytest.mark.parametrize(
    ("fn", "tn", "verdict"),
    [(2, 30, "helps"), (30, 2, "hurts"), (6, 6, "unclear"), (0, 0, "unclear")],
)
def test_verdict_follows_the_interval(fn, tn, verdict):
    earned = np.repeat([-0.65, 0.85, 0], [fn, tn, 100])
    assert gain_interval(earned, GENERIC).verdict == verdict


def test_resampling_groups_covers_where_independent_rows_would_not():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(15), 40)
    samples = [np.where(rng.random(600) < rng.beta(2, 4, 15)[groups], 0.85, 0) for _ in range(200)]
    assert coverage([gain_interval(s, GENERIC, clusters=groups) for s in samples], 0.85 / 3) >= 0.91
    assert coverage([gain_interval(s, GENERIC) for s in samples], 0.85 / 3) < 0.7


def test_resampling_blocks_covers_a_series_that_comes_in_spells():
    rng = np.random.default_rng(0)
    blocks = time_blocks(np.arange(2000))
    spells = [
        np.repeat(rng.choice([0.85, 0], 70), 30)[rng.integers(30) :][:2000] for _ in range(200)
    ]
    assert coverage([gain_interval(s, GENERIC, clusters=blocks) for s in spells], 0.425) >= 0.91


def test_one_group_gives_no_interval_and_no_verdict():
    interval = gain_interval(np.full(50, 0.85), GENERIC, clusters=np.zeros(50, dtype=int))
    assert (interval.low, interval.high, interval.verdict) == (None, None, "unclear")


def test_pairing_sees_a_small_steady_difference():
    second = np.random.default_rng(0).choice([0, 0.9], 400)
    assert paired_interval(second + 0.02, second).verdict == "helps"
    assert paired_interval(second, second).verdict == "unclear"
    assert paired_interval(np.ones(2), np.zeros(2)).verdict == "unclear"


def test_weighted_pairs_cover_when_one_verdict_is_rarely_labelled():
    rng = np.random.default_rng(0)
    weights = np.repeat([1.0, 15.0], [200, 60])
    chances = np.repeat([0.1, 0.4], [200, 60])
    truth = np.average(chances, weights=weights) - 0.2
    intervals = [
        paired_interval(
            1.0 * (rng.random(260) < chances), 1.0 * (rng.random(260) < 0.2), weights=weights
        )
        for _ in range(400)
    ]
    assert 0.92 <= coverage(intervals, truth) <= 0.98


def test_the_unit_of_the_weights_does_not_matter():
    earned = np.repeat([-0.65, 0.85, 0], [5, 20, 50])
    weighted = gain_interval(earned, GENERIC, weights=np.full(75, 1000.0))
    assert weighted == pytest.approx(gain_interval(earned, GENERIC))


def test_rows_that_train_each_others_gates_need_the_wider_interval():
    """Errors are pure chance and rejecting breaks even, so every gate's true gain is 0."""
    rng, rows = np.random.default_rng(0), 200
    utilities, classes, intervals = Utilities(tp=1, fn=0.7, fp=0, tn=0.7), ["a", "b"], []
    table = utilities.gains(classes)
    for _ in range(500):
        second, wrong = rng.random(rows) / 2, rng.random(rows) < 0.3
        proba, folds = np.column_stack([1 - second, second]), np.arange(rows) % 5
        cases = TrainingRows(
            Evidence.of(proba), wrong.astype(int), classes, utilities, np.ones(rows), folds
        )
        rejected = ThresholdGate().out_of_fold_scores(cases) > 0
        intervals.append(gain_interval(cases.gains * rejected, table))
    assert coverage(intervals, 0) < 0.92
    assert 0.93 <= coverage([each.widened(NESTED_WIDENING) for each in intervals], 0) <= 0.98
