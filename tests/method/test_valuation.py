"""The one valuing function, against known figures and against a sum made one case at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from demur import Utilities
from demur.errors import InputError
from demur.method.utilities import DEFAULT_UTILITIES
from demur.method.valuation import AgainstBaselines, Decisions, best_constant, value

CHEAP_REVIEW = Utilities(tp=1, fn=0.8, fp=0, tn=0.8)


def counted(tp, fn, fp, tn):
    outcomes = np.repeat(np.arange(4), [tp, fn, fp, tn])
    answers = np.zeros_like(outcomes)
    return Decisions(["a", "b"], answers, answers, outcomes % 2 == 1, outcomes // 2)


@pytest.mark.parametrize(
    ("utilities", "break_even", "counts", "delivered"),
    [
        (DEFAULT_UTILITIES, 0.566667, (24, 2, 0, 13), 0.833333),
        (DEFAULT_UTILITIES, 0.566667, (0, 31, 0, 4), 0.566667),
        (DEFAULT_UTILITIES, 0.566667, (0, 0, 0, 9), 0.566667),
        (CHEAP_REVIEW, 0.8, (60, 20, 5, 15), 0.88),
        (Utilities(0.5, 0.5, 0.2, 0.2), 0.5, (0, 1, 0, 0), 0.35),
        (Utilities(0.6, 0.7, 0, 0.9), 1, (0, 0, 0, 1), 0.7),
        (Utilities(1, 0.2, 0.4, 0.3), 0, (0, 1, 0, 0), 0.3),
    ],
)
def test_known_figures(utilities, break_even, counts, delivered):
    named = dict(zip(("tp", "fn", "fp", "tn"), counts, strict=True))
    found = value(counted(*counts), utilities)
    assert utilities.break_even == pytest.approx(break_even, abs=5e-7)
    assert utilities.delivered(**named) == pytest.approx(delivered, abs=5e-7)
    assert (found.delivered.value, found.counts) == (pytest.approx(delivered, abs=5e-7), named)


def test_four_counts_need_four_utilities_and_a_case():
    with pytest.raises(InputError, match="refined"):
        Utilities(1, 0, 0, 1, {("accept", "a", "b"): 0.5}).delivered(tp=1, fn=1, fp=1, tn=1)
    with pytest.raises(InputError, match="at least one case"):
        DEFAULT_UTILITIES.delivered(tp=0, fn=0, fp=0, tn=0)


def slowly(u, classes, predicted, answer, actual):
    """One case's gain and delivered utility."""

    def worth(verdict, said):
        generic = {"accept": (u.fp, u.tp), "reject": (u.tn, u.fn)}[verdict][said == actual]
        return u.refined.get((verdict, said, actual), generic)

    if answer is not None:
        return worth("accept", answer) - worth("accept", predicted), worth("accept", answer)
    t = (u.tn - u.fp) / (u.tn - u.fp + u.tp - u.fn)
    if_wrong = np.mean([worth("reject", other) for other in classes if other != actual])
    gain = worth("reject", predicted) - worth("accept", predicted)
    return gain, t * worth("reject", actual) + (1 - t) * if_wrong


@pytest.mark.parametrize("seed", range(5))
def test_refined_weighted_and_voted_decisions_agree_with_a_plain_sum(seed):
    rng, classes = np.random.default_rng(seed), ["a", "b", "c", "novel"]
    cells = [(v, p, a) for v in ("accept", "reject") for p in classes[:3] for a in classes]
    utilities = Utilities(1, 0.4, 0.1, 0.7, {c: rng.random() for c in cells if rng.random() < 0.4})
    predicted, answers = rng.choice(classes[:3], 80), rng.choice([*classes[:3], None], 80)
    labels, weights = rng.choice(classes, 80), rng.random(80)
    cases = pd.DataFrame({"predicted": predicted, "answer": answers})

    found = value(replace(Decisions.of(cases, labels, classes[:3]), weights=weights), utilities)

    each = [
        slowly(utilities, classes, *case) for case in zip(predicted, answers, labels, strict=True)
    ]
    expected = np.average(each, axis=0, weights=weights)
    assert (found.net_gain.value, found.delivered.value) == pytest.approx(expected)
    given = cases["answer"].notna()
    error = np.average((answers != labels)[given], weights=weights[given])
    assert found.accepted_error.value == pytest.approx(error)


def test_on_one_classifier_it_rises_in_step_with_net_gain():
    gates = [counted(70 - fn, fn, 30 - tn, tn) for fn, tn in ((0, 0), (5, 20), (40, 25), (70, 30))]
    valued = [value(gate, DEFAULT_UTILITIES) for gate in gates]
    slopes = [(each.delivered.value - 0.7) / each.net_gain.value for each in valued[1:]]
    assert slopes == pytest.approx([1 / 1.5] * 3)


@pytest.mark.parametrize(("rows", "least"), [(40, 0.9), (300, 0.92)])
def test_the_intervals_cover(rows, least):
    rng, shares = np.random.default_rng(0), np.array([0.6, 0.1, 0.08, 0.22])
    truths = {"delivered": 0.6 + 0.32 * 0.85 / 1.5, "accepted_error": 0.08 / 0.68}
    found = [value(counted(*rng.multinomial(rows, shares)), DEFAULT_UTILITIES) for _ in range(300)]
    for name, truth in truths.items():
        _, low, high = np.transpose([getattr(each, name) for each in found])
        assert least <= np.mean((low <= truth) & (truth <= high)) <= 0.985


def test_with_nothing_accepted_there_is_no_accepted_error():
    assert value(counted(0, 3, 0, 4), DEFAULT_UTILITIES).accepted_error is None


def test_the_best_constant_follows_weights_and_utilities():
    labels = ["no"] * 7 + ["yes"] * 3
    assert best_constant(labels, None, DEFAULT_UTILITIES) == "no"
    assert best_constant(labels, np.repeat([1.0, 5.0], [7, 3]), DEFAULT_UTILITIES) == "yes"
    lenient = Utilities(1, 0.5, 0, 0.5, {("accept", "yes", "no"): 0.9})
    assert best_constant(labels, None, lenient) == "yes"


def test_a_gate_can_show_skill_that_its_classifier_does_not():
    """The classifier always says "a", and the gate catches most cases of the rare class."""
    skilled, idle = (
        AgainstBaselines.of(value(counted(*counts), DEFAULT_UTILITIES), "a")
        for counts in ((890, 10, 10, 90), (900, 0, 100, 0))
    )
    assert (skilled.beats_constant, skilled.has_learned) == (False, True)
    assert (idle.beats_constant, idle.has_learned) == (False, False)
