import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from demur import Gate, GatedClassifier, HistogramNB, Money, Utilities
from demur.errors import InputError
from demur.method.answering import BestWorth
from tests.method.answers import answers
from tests.method.stored import through_storage
from tests.support.loans import MONEY, expected_cost, least_cost, loans, scores

TRAINING, UNSEEN = loans(6000), loans(30_000, seed=1)


@pytest.mark.parametrize("capacity", [0, 0.08, 1])
def test_the_cost_is_near_the_least_possible(capacity):
    gate = Gate(MONEY, candidates=["class-threshold"], max_rejected=capacity)
    decided = gate.fit(scores(TRAINING), TRAINING["label"]).decide(scores(UNSEEN))
    assert expected_cost(decided, UNSEEN) < 1.025 * least_cost(UNSEEN, capacity)
    assert decided["rejected"].mean() <= capacity * 1.1


def test_the_cut_is_tuned_where_the_probabilities_are_far_too_sure():
    def sharpened(table):
        return scores(table).pow(6).pipe(lambda p: p.div(p.sum(axis=1), axis=0))

    gate = Gate(MONEY, "none").fit(sharpened(TRAINING), TRAINING["label"])
    assert expected_cost(gate.decide(sharpened(UNSEEN)), UNSEEN) < 1.02 * least_cost(UNSEEN, 0)


def test_more_classes_are_calibrated_first():
    random, money = np.random.default_rng(0), Money(wrong={0: 50}, mistake=10, review=99)
    true = random.dirichlet(np.ones(3), 24_000)
    truth = (true.cumsum(axis=1) < random.random((len(true), 1))).sum(axis=1)
    given = true**3 * [4, 1, 1]
    given /= given.sum(axis=1, keepdims=True)
    gate = Gate(money, "none").fit(given[:4000], truth[:4000])
    gate = Gate.from_state(through_storage(gate.to_state()))

    risks = true[4000:] @ money.costs(range(3))[0].T
    chosen = gate.decide(given[4000:])["predicted"]
    assert risks[np.arange(len(risks)), chosen].mean() < 1.01 * risks.min(axis=1).mean()


def test_the_expected_gain_is_that_of_plain_sums():
    money = Money(wrong={0: 50, 1: {2: 30}}, mistake=10, review=4)
    proba, truth, _ = answers(300, classes=3)
    gate = Gate(money, "threshold").fit(proba, truth)
    saved = money.costs(range(3))[0][gate.decide(proba)["predicted"]] - 4
    expected = (proba * saved).sum(axis=1) / 50
    assert gate.scores(proba) + gate.rule_.cut == pytest.approx(expected)
    gains = saved[np.arange(300), truth]
    assert gains[gate.rejects(proba)].sum() == max(gains[expected > cut].sum() for cut in expected)


def test_the_best_answers_are_those_of_plain_sums():
    random = np.random.default_rng(0)
    proba, worth = random.dirichlet(np.ones(5), 200), random.random((5, 5))
    plain = [max(range(5), key=lambda k: sum(row**0.7 * worth[k])) for row in proba]
    assert BestWorth(0.7, worth).answers(proba).tolist() == plain


@pytest.mark.parametrize(
    "gate",
    [
        Gate(
            Utilities(tp=1, fn=0.35, fp=0, tn=0.85, refined={("reject", "no", "yes"): 0.1}), "none"
        ),
        Gate(Money(wrong={"yes": 9, "no": 9}, review=1), "none"),
        Gate(MONEY, paper=True),
    ],
)
def test_the_answer_is_the_likeliest_where_mistakes_are_alike_and_in_the_paper(gate):
    decided = gate.fit(scores(TRAINING), TRAINING["label"]).decide(scores(UNSEEN))
    assert (decided["predicted"].eq("yes") == (UNSEEN["p_yes"] > 0.5)).all()


def test_own_answers_are_kept_and_cannot_be_slipped_in_later():
    own = np.where(TRAINING["p_yes"] > 0.3, "yes", "no")
    kept = Gate(MONEY, "threshold").fit(scores(TRAINING), TRAINING["label"], predicted=own)
    assert (kept.decide(scores(TRAINING), predicted=own)["predicted"] == own).all()
    by_cost = Gate(MONEY, "threshold").fit(scores(TRAINING), TRAINING["label"])
    with pytest.raises(InputError, match="chooses each answer by cost"):
        by_cost.decide(scores(TRAINING), predicted=own)


@pytest.mark.parametrize(
    ("estimator", "cut"),
    [
        (LogisticRegression(), 400 / 460),
        (HistogramNB(64, "quantile"), 400 / 460),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.3), 0.3),
    ],
)
def test_a_classifier_answers_by_cost_unless_it_has_a_rule_of_its_own(estimator, cut):
    X, new = (pd.DataFrame({"odds": np.log(t["p_yes"] / t["p_no"])}) for t in (TRAINING, UNSEEN))
    model = GatedClassifier(estimator, Gate(MONEY, "class-threshold")).fit(X, TRAINING["label"])
    decided = model.decide(new)
    assert (decided["predicted"] == model.predict(new)).all()
    assert (decided["predicted"].eq("yes") == (UNSEEN["p_yes"] > cut)).mean() > 0.96
    assert (model.reasons(new[:99]).notna() == decided["rejected"][:99]).all()
