import numpy as np
import pytest
from scipy.stats import beta

from demur.method.gaps import Group, gaps
from demur.method.intervals import Interval
from demur.method.limits.promises import Promised, check_limits, check_worth


def share(hits, cases):
    low, high = beta.ppf([0.025, 0.975], hits + 0.5, cases - hits + 0.5)
    return Interval(hits / cases, min(low, hits / cases), high)


def groups(rates, sizes, random):
    return [
        Group("ward", str(n), size, *(share(random.binomial(size, rate), size) for _ in range(3)))
        for n, (rate, size) in enumerate(zip(rates, sizes, strict=True))
    ]


@pytest.mark.parametrize("sizes", [[500, 500], [5000, 400, 200, 60, 35, 8]])
def test_groups_that_are_alike_seldom_show_a_gap(sizes):
    random = np.random.default_rng(0)
    said = [gaps(groups([0.1] * len(sizes), sizes, random))[0] for _ in range(300)]
    assert np.mean([not each.startswith("No gap") for each in said]) <= 0.06


def test_a_real_gap_is_stated_with_both_figures():
    rates = [share(288, 1000), share(97, 1000)]
    found = [
        Group("sex", name, 1000, rate, None, None) for name, rate in zip("FM", rates, strict=True)
    ]
    assert gaps(found) == [
        "The share rejected is 28.8% where sex is F, and 9.7% where sex is M. "
        "That is more than chance."
    ]


@pytest.mark.parametrize(
    ("rejected", "wrong", "statuses"),
    [
        ((8200, 100_000), (40, 1000), ["kept", "kept"]),
        ((12, 100), (55, 1000), ["unclear", "unclear"]),
        ((9500, 100_000), (70, 1000), ["broken", "broken"]),
    ],
)
def test_a_limit_is_broken_only_beyond_chance(rejected, wrong, statuses):
    found = Group("", "", rejected[1], share(*rejected), share(*wrong), None)
    checks = check_limits(Promised(0.08, 0.05, by_group=False, rows=6000), found)
    assert [check.status for check in checks] == statuses


def test_worth_is_broken_only_when_the_intervals_part():
    found = [Interval(0.79, 0.7, 0.9), Interval(0.7, 0.6, 0.8), Interval(0.7, 0.69, 0.71), None]
    statuses = [check_worth(Interval(0.8, 0.78, 0.82), each, None).status for each in found]
    assert statuses == ["kept", "unclear", "broken", "unknown"]
