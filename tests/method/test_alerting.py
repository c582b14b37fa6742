"""The tests behind the alerts, on simulated streams. `benchmarks/alerts.py` runs many more."""

import math

import numpy as np
import pandas as pd
import pytest

from benchmarks import alerts
from demur.method.drift import Histogram
from demur.method.error_watch import Answers, Checks, rise_in_checks, rise_in_others
from demur.method.sequential import standing_rise


def slow_rise(flags, rate, threshold):
    """One observation at a time, with a sum for each size of rise."""
    risen = [odds * rate / (1 - rate + odds * rate) for odds in (1.6, 3.5, 10)]
    sums, starts, rise = [0, 0, 0], [0, 0, 0], None
    for at, flag in enumerate(flags):
        if rise:
            span = max(rise[1] - rise[0] + 1, 100)
            if at - rise[1] >= span and sum(flags[at - span + 1 : at + 1]) <= rate * span + 1e-9:
                sums, starts, rise = [0, 0, 0], [at + 1] * 3, None
            continue
        for size, high in enumerate(risen):
            sums[size] += math.log(high / rate if flag else (1 - high) / (1 - rate))
            if sums[size] < 0:
                sums[size], starts[size] = 0, at + 1
        if max(sums) >= threshold:
            rise = starts[sums.index(max(sums))], at
    return rise


def test_the_sums_agree_with_their_slow_twin():
    rng, standing = np.random.default_rng(0), 0
    for _ in range(150):
        rate = rng.choice([0.02, 0.1, 0.4])
        flags = rng.random(900) < np.repeat(rate * rng.choice([0.5, 1, 2.4], 6), 150)
        found = standing_rise(flags, rate, 5)
        assert found == slow_rise(flags.tolist(), rate, 5)
        standing += found is not None
    assert 30 < standing < 120


@pytest.mark.parametrize("habit", alerts.HABITS)
def test_an_unchanged_error_seldom_raises_an_alert(habit):
    rng = np.random.default_rng(0)
    limits = [alerts.promised(rng, 1000) for _ in range(40)]
    raised = [alerts.raises_error(rng, limit, alerts.HABITS[habit]) for limit in limits]
    assert np.mean(raised) <= 0.05


@pytest.mark.parametrize("calm", [0, 2000])
def test_a_tripled_error_is_caught_within_100_spot_checks(calm):
    rng = np.random.default_rng(0)
    taken = [alerts.checks_to_catch(rng, alerts.promised(rng, 1000), calm) for _ in range(60)]
    assert np.median(taken) <= 100


def test_complaints_do_not_hide_a_tripled_error_while_spot_checks_are_out():
    rng, habit = np.random.default_rng(0), alerts.Habit(returned=0.5, complaints=0.3)
    assert np.mean([alerts.raises_error(rng, 0.1, habit, 0.3, 20_000) for _ in range(20)]) >= 0.9


def test_unchanged_rejections_and_inputs_seldom_raise_an_alert():
    rng = np.random.default_rng(0)
    assert sum(alerts.raises_capacity(rng, 1200) for _ in range(100)) <= 2
    assert not any(alerts.raises_drift(rng, 300, 2000) for _ in range(10))


def answers(labelled, wrong, likely_wrong=None):
    likely_wrong = np.ones(len(wrong)) if likely_wrong is None else likely_wrong
    return Answers(labelled, labelled & wrong, likely_wrong)


def test_complaints_raise_nothing_until_they_alone_pass_the_limit():
    rng = np.random.default_rng(0)
    for error, raised in ((0.09, False), (0.2, True)):
        wrong = rng.random(5000) < error
        complaints, flagged = answers(wrong, wrong), wrong[:300]
        others = np.full(300, 49), np.zeros(300), rng.binomial(49, error, 300)
        assert raised or not rise_in_checks(Checks(flagged, flagged, *others), 0.1, 0.02)
        for at_random in (False, None):
            found = rise_in_others(complaints, 0.1, at_random=at_random)
            assert (found and found.source) == ("known errors" if raised else None)


def test_labels_of_the_most_doubtful_answers_raise_nothing():
    rng = np.random.default_rng(0)
    likely = np.where(rng.random(5000) < 0.2, 0.3, 0.04)
    doubtful = answers(likely > 0.1, rng.random(5000) < likely, likely)
    assert rise_in_others(doubtful, 0.1, at_random=True) is None
    unweighted = doubtful._replace(likely_wrong=np.ones(5000))
    assert rise_in_others(unweighted, 0.1, at_random=True).source == "other labels"


def histogram(values):
    return Histogram.of(pd.Series(values), np.ones(len(values)), len(values))


@pytest.mark.parametrize(
    ("before", "now", "distance", "summary"),
    [
        (
            [0.0] * 95 + [7.0] * 5,
            [0.0] * 55 + [9.0] * 45,
            0.4,
            "Values above 0 went from 5% to 45%",
        ),
        ([1.0] * 95 + [0.0] * 5, [1.0] * 55 + [0.0] * 45, 0.4, "of 1 or more went from 95% to 55%"),
        ([1.0, 2.0] * 50, [1.0, 2.0, None, None] * 25, 0.5, "Missing values went from 0% to 50%"),
        (["a", "b"] * 50, ["a", "b", "c", "d"] * 25, 0.5, "Rare or new values went from 0% to 50%"),
        (["6", "7"] * 50, ["6.0"] * 80 + ["7"] * 20, 0.3, "Cases with '6' went from 50% to 80%"),
        ([np.nan] * 100, [1.0, None] * 50, 0.5, "Missing values went from 100% to 50%"),
    ],
)
def test_a_shift_is_measured_and_put_in_words(before, now, distance, summary):
    shift = histogram(before * 10).shift(pd.Series(now * 10))
    assert (shift.distance, shift.is_clear(10)) == (pytest.approx(distance), True)
    assert summary in shift.summary


def test_a_shift_is_dated_and_a_small_one_is_not_clear_however_certain():
    rng = np.random.default_rng(0)
    run = histogram(rng.normal(size=50_000))
    late = run.shift(pd.Series(rng.normal(size=1000) + 2 * (np.arange(1000) >= 700)))
    slight = run.shift(pd.Series(rng.normal(0.1, size=50_000)))
    assert late.is_clear(1)
    assert abs(late.start - 700) < 25
    assert slight.chance < 1e-20
    assert not slight.is_clear(1)


def test_no_bin_names_a_rare_category():
    assert histogram(["a"] * 20 + ["a rare name"] * 4).categories == ["a"]
