from itertools import permutations

import numpy as np
import pytest

from demur.method.curves import risk_coverage


def curve_of(confidence, wrong, weights=None):
    wrong = np.array(wrong, dtype=bool)
    return risk_coverage(np.array(confidence), wrong, np.where(wrong, 0.85, -0.65), weights)


def test_areas_with_ties_in_any_row_order():
    for rows in permutations(zip([0.9, 0.9, 0.8, 0.6, 0.6], [0, 1, 0, 0, 1], strict=True)):
        curve = curve_of(*zip(*rows, strict=True))
        assert (curve.aurc, curve.augrc) == pytest.approx((0.43, 0.20))


def test_gain_runs_from_rejecting_everything_to_rejecting_nothing():
    curve = curve_of([0.9, 0.8, 0.6], [0, 0, 1])
    assert curve.gain * 3 == pytest.approx([-0.45, 0.2, 0.85, 0])


def test_a_weight_is_a_repeated_row():
    weighted = curve_of([0.99, 0.9, 0.8, 0.6], [1, 0, 1, 0], np.array([0, 2.0, 3, 1]))
    repeated = curve_of([0.9, 0.9, 0.8, 0.8, 0.8, 0.6], [0, 0, 1, 1, 1, 0])
    assert (weighted.aurc, *weighted.gain) == pytest.approx((repeated.aurc, *repeated.gain))


def test_thinning_keeps_both_ends_and_the_best_gain():
    rng = np.random.default_rng(0)
    confidence = rng.random(5000)
    curve = curve_of(confidence, rng.random(5000) > confidence)
    points = curve.thinned(50)
    assert len(points) <= 50
    assert {0, 5000, curve.gain.argmax()} <= set(points)
