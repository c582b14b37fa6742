"""What every kind of gate promises."""

import json

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from demur import Gate, Utilities
from demur.method.decision import Rule
from demur.method.gates.base import GATES
from demur.method.monitor import Monitor, monitored
from tests.method.answers import answers, net_gain
from tests.method.stored import through_storage

UTILITIES = Utilities(tp=1, fn=0.35, fp=0, tn=0.85)
KINDS = ["auto", *GATES.all()]
REJECTING = [kind for kind in KINDS if kind != "none"]
BY_CLASS = [kind for kind in REJECTING if kind == "auto" or GATES[kind].by_class]
TRAINING = answers(400)
PROBA, TRUTH, INPUTS = answers(2000, seed=1)


def fit(kind, *data, utilities=UTILITIES, **options):
    return Gate(utilities, kind, bins=8).fit(*data, cv=2, **options)


@pytest.fixture(scope="module", params=KINDS)
def gate(request):
    return fit(request.param, *TRAINING)


def test_it_gains_on_unseen_rows(gate):
    gain = net_gain(UTILITIES, PROBA, TRUTH, gate.rejects(PROBA, INPUTS))
    if gate.kind == "none":
        assert gain == 0
    else:
        assert gain > (0.12 if gate.input_names_ else 0.04)


def test_the_selection_score_is_the_gain_of_the_out_of_fold_verdicts(gate):
    expected = net_gain(UTILITIES, *TRAINING[:2], gate.cv_scores_ > 0)
    assert gate.selection_score_ == pytest.approx(expected)


def test_every_way_of_asking_gives_the_same_bits(gate):
    expected = gate.scores(PROBA, INPUTS)[:30]
    proba, X = PROBA[:30], INPUTS[:30]
    reloaded = Gate.from_state(through_storage(gate.to_state()))
    for scores in (
        reloaded.scores(np.asfortranarray(proba), X.iloc[:, ::-1]),
        [gate.scores(proba[row : row + 1], X[row : row + 1])[0] for row in range(30)],
    ):
        np.testing.assert_array_equal(scores, expected)
    assert reloaded.description_ == json.loads(json.dumps(gate.description_, allow_nan=False))
    assert reloaded.get_params() == gate.get_params()
    assert gate.rejects(proba[:0], X[:0]).shape == (0,)


def test_drivers_differ_from_the_score_by_an_offset_of_the_class(gate):
    rows = PROBA.argmax(axis=1) == 0
    drivers = gate.drivers(PROBA[rows], INPUTS[rows])
    has_terms = type(gate.rule_).drivers is not Rule.drivers
    assert drivers.empty != has_terms
    if not drivers.empty:
        assert np.ptp(gate.scores(PROBA[rows], INPUTS[rows]) - drivers.sum(axis=1)) < 1e-9


def test_every_rejection_has_a_reason_in_the_inputs_own_words(gate):
    reasons = gate.reasons(PROBA, INPUTS)
    assert (reasons.notna() == gate.rejects(PROBA, INPUTS)).all()
    assert reasons.dropna().str.fullmatch(r"[A-Z][^_{}]*\d.*\.").all()
    if gate.input_names_:
        at_night = reasons[INPUTS["shift"] == "night"].dropna()
        assert at_night.str.contains("shift is 'night'").mean() > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_a_capacity_holds_on_unseen_rows_and_is_used(kind):
    gate = Gate(UTILITIES, kind, bins=8, max_rejected=0.1).fit(*answers(2000, seed=2), cv=2)
    reloaded = Gate.from_state(through_storage(gate.to_state()))
    proba, truth, X = answers(10_000, seed=3)
    rejected = reloaded.rejects(proba, X)
    assert rejected.mean() == pytest.approx(0 if kind == "none" else 0.1, abs=0.022)
    assert (rejected == gate.rejects(proba, X)).all()
    assert (reloaded.reasons(proba[:200], X[:200]).notna() == rejected[:200]).all()
    assert kind == "none" or (proba.argmax(axis=1) != truth)[rejected].mean() > 0.55
    assert reloaded.limits_.summary == "At most 10% of cases go to review."


@pytest.mark.parametrize("kind", REJECTING)
def test_a_limit_on_errors_holds_where_the_utilities_would_reject_nothing(kind):
    never = Utilities(tp=1, fn=0, fp=0, tn=0)
    gate = Gate(never, kind, bins=8, max_error=0.38).fit(*answers(3000, seed=2), cv=2)
    proba, truth, X = answers(10_000, seed=3)
    accepted = ~gate.rejects(proba, X)
    assert gate.limits_.met
    assert accepted.mean() > 0.15
    assert 0.25 < (proba.argmax(axis=1) != truth)[accepted].mean() < 0.39


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_change_nothing(gate, threads):
    with threadpool_limits(threads), monitored(Monitor(threads)):
        again = fit(gate.kind, *TRAINING)
    np.testing.assert_array_equal(again.scores(PROBA, INPUTS), gate.scores(PROBA, INPUTS))


@pytest.mark.parametrize("kind", REJECTING)
def test_weights_count(kind):
    proba, truth, _ = TRAINING
    wrong = proba.argmax(axis=1) != truth
    assert (
        fit(kind, proba, truth, sample_weight=np.where(wrong, 200, 1)).rejects(PROBA).mean() > 0.9
    )
    assert not fit(kind, proba, truth, sample_weight=~wrong).rejects(PROBA).any()


@pytest.mark.parametrize("kind", BY_CLASS)
def test_refined_utilities_count(kind):
    refined = {("reject", 0, actual): 0 for actual in range(4)}
    refined |= {("accept", 1, actual): 0 for actual in range(4)}
    utilities = Utilities(tp=1, fn=0.35, fp=0.3, tn=0.85, refined=refined)
    proba, truth, _ = answers(1000)
    gate = fit(kind, proba, truth, utilities=utilities, predicted=proba.argmax(axis=1))
    rejected = gate.rejects(PROBA)
    assert rejected[PROBA.argmax(axis=1) == 0].mean() < 0.05
    assert rejected[PROBA.argmax(axis=1) == 1].mean() > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_to_learn_is_said_plainly(kind):
    proba, truth, _ = answers(60)
    likeliest = proba.argmax(axis=1)
    for labels, utilities, note, rejects in (
        (truth, Utilities(0.5, 0.5, 0.5, 0.5), "All four utilities are equal", False),
        (likeliest, UTILITIES, "no wrong answers", False),
        ((likeliest + 1) % 4, UTILITIES, "no right answers", kind != "none"),
    ):
        gate = fit(kind, proba, labels, utilities=utilities)
        assert any(note in sentence for sentence in gate.notes_)
        assert (gate.rejects(PROBA) == rejects).all()
        assert gate.kind_ == (kind if kind != "auto" else "threshold" if rejects else "none")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "proba",
    [np.full((9, 3), 1 / 3), np.eye(3)[[0, 1, 2] * 3], np.array([[0.6, 0.4], [0.9, 0.1]])],
    ids=["uniform", "certain", "two rows"],
)
def test_degenerate_probabilities_give_finite_scores(kind, proba):
    gate = fit(kind, proba, np.arange(len(proba)) % 2)
    assert np.isfinite(gate.scores(proba)).all()
    assert np.isfinite(gate.cv_scores_).all()


@pytest.mark.parametrize("kind", ["bayes", "logistic", "boosted", "average", "auto"])
def test_a_long_fit_can_be_cancelled(kind):
    class Cancelling(Monitor):
        def progress(self, stage, done, total):
            if done:
                raise InterruptedError(stage)

    with monitored(Cancelling()), pytest.raises(InterruptedError):
        fit(kind, *TRAINING)
