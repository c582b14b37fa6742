import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from demur import Gate, GatedClassifier, Money, Utilities
from demur.errors import InputError, LimitsWarning
from demur.method.limits.guarantee import ErrorTest
from tests.method.stored import through_storage
from tests.support.loans import MONEY, loans, scores, true_error

NEVER = Utilities(tp=1, fn=0, fp=0, tn=0)
UNSEEN = loans(20_000, seed=10_000)
pytestmark = pytest.mark.filterwarnings("ignore::demur.errors.LimitsWarning")


def fitted(table, utilities=NEVER, kind="threshold", fit=None, **limits):
    return Gate(utilities, kind, **limits).fit(scores(table), table["label"], **(fit or {}))


def errors_over_draws(fit, draws=100):
    return np.array([true_error(fit(seed).decide(scores(UNSEEN)), UNSEEN) for seed in range(draws)])


@pytest.mark.parametrize(("utilities", "kind"), [(NEVER, "threshold"), (MONEY, "class-threshold")])
def test_the_limit_on_errors_is_seldom_broken_and_nearly_used(utilities, kind):
    errors = errors_over_draws(
        lambda s: fitted(loans(3000, s), utilities, kind, max_error=0.05), 200
    )
    assert (errors > 0.05).mean() <= 0.05
    assert np.median(errors) > 0.033


def test_the_cut_is_that_of_plain_binomial_sums():
    random = np.random.default_rng(0)
    ranks = np.arange(90.0)
    for _ in range(30):
        wrong, last = random.random(90) < ranks / 130, None
        for accepted in range(34, 91):
            tail = sum(
                math.comb(accepted, k) * 0.3**k * 0.7 ** (accepted - k)
                for k in range(wrong[:accepted].sum() + 1)
            )
            if tail > 0.05:
                break
            last = accepted - 0.5
        assert ErrorTest(ranks, wrong, 0.3, 0.05).most_lenient_cut(89.5) == last


def test_weights_make_the_promise_one_about_the_cases_that_the_rows_stand_for():
    def fit(seed):
        table = loans(8000, seed)
        right = (table["p_yes"] > 0.5) == (table["label"] == "yes")
        table = table[right | (table.index % 4 == 0)]
        return fitted(
            table, max_error=0.05, fit={"sample_weight": np.where(right, 1, 4)[table.index]}
        )

    errors = errors_over_draws(fit)
    assert (errors > 0.05).mean() <= 0.05
    assert np.median(errors) > 0.03


@pytest.mark.slow
def test_copies_of_a_row_count_once_when_they_are_a_group():
    def fit(seed, **how):
        table = loans(600, seed).iloc[np.repeat(range(600), 10)]
        return fitted(table, max_error=0.08, fit=dict.fromkeys(how, table.index))

    assert (errors_over_draws(fit) > 0.08).mean() > 0.15
    assert (errors_over_draws(lambda seed: fit(seed, groups=True)) > 0.08).mean() <= 0.05


def test_reserved_rows_have_no_part_in_the_answers_or_the_score():
    table, reserved = loans(3000), np.arange(3000) % 3 > 0
    other = table.assign(label=table["label"].mask(reserved, "no"))
    one, two = (
        fitted(
            each,
            MONEY,
            "auto",
            {"reserved": reserved, "cv": table.index % 5, "groups": table.index},
            max_error=0.1,
        )
        for each in (table, other)
    )
    assert (one.kind_, one.answering_.cut) == (two.kind_, two.answering_.cut)
    np.testing.assert_array_equal(one.cv_scores_, two.cv_scores_)
    assert one.rejects(scores(UNSEEN)).mean() < two.rejects(scores(UNSEEN)).mean()


def test_a_classifier_that_memorises_is_not_fitted_to_the_rows_that_test_it():
    table = loans(3000)
    gate = Gate(NEVER, "threshold", max_error=0.08)
    model = GatedClassifier(KNeighborsClassifier(25, weights="distance"), gate)
    model.fit(scores(table), table["label"])
    assert model.estimator_.n_samples_fit_ == 2000
    assert 0.03 < true_error(model.decide(scores(UNSEEN)), UNSEEN) < 0.08


@pytest.mark.parametrize("limits", [{"max_error": 0.3}, {"max_rejected": 0.9}])
def test_a_slack_limit_changes_nothing(limits):
    table, cheap = loans(2000), Utilities(tp=1, fn=0.8, fp=0, tn=0.8)
    free, limited = fitted(table, cheap), fitted(table, cheap, **limits)
    np.testing.assert_array_equal(limited.scores(scores(UNSEEN)), free.scores(scores(UNSEEN)))
    assert limited.limits_.met


def test_a_conflict_keeps_the_capacity_and_says_what_is_attainable():
    table = loans(8000)
    with pytest.warns(LimitsWarning, match="The limits conflict"):
        gate = fitted(table, max_rejected=0.08, max_error=0.03)
    decided, (part,) = gate.decide(scores(UNSEEN)), gate.limits_.parts
    assert not gate.limits_.met
    assert decided["rejected"].mean() == pytest.approx(0.08, abs=0.01)
    assert part.error_bound - 0.02 < true_error(decided, UNSEEN) < part.error_bound
    assert fitted(table, max_rejected=part.rejected_for_error + 0.001, max_error=0.03).limits_.met


def test_too_few_rows_say_how_many_are_needed():
    with pytest.raises(InputError, match=r"at least 299 rows are needed.*there are 298"):
        fitted(loans(298), max_error=0.01)
    gate = next(g for s in range(9) if not (g := fitted(loans(400, s), max_error=0.01)).limits_.met)
    assert gate.reasons(scores(UNSEEN[:50])).str.contains("could not be promised").all()
    needed = int(re.search(r"about ([\d,]+)", gate.limits_.summary)[1].replace(",", ""))
    assert 400 < needed < 20_000


def test_more_rows_are_not_asked_for_where_the_capacity_is_what_stands_in_the_way():
    gates = [fitted(loans(400, seed), max_error=0.01, max_rejected=0.05) for seed in range(9)]
    assert {gate.limits_.parts[0].fault for gate in gates} == {"conflict"}


def test_a_hopeless_limit_is_not_blamed_on_the_rows():
    table = loans(3000).assign(label=loans(3000, 1)["label"])
    assert "too often wrong" in fitted(table, max_error=0.05).limits_.summary


def test_with_few_rows_auto_spares_none_for_choosing():
    gate = fitted(loans(250), kind="auto", max_error=0.05)
    assert (list(gate.candidates_), gate.limits_.parts[0].rows) == (["threshold"], 250)


def test_limits_hold_within_each_group_when_asked():
    table = loans(20_000)
    for limits in ({"max_rejected": 0.1}, {"max_error": 0.05}):
        overall = fitted(table, MONEY, **limits).decide(scores(UNSEEN))
        gate = fitted(table, MONEY, fit={"by": table["region"]}, **limits)
        gate = Gate.from_state(through_storage(gate.to_state()))
        within = gate.decide(scores(UNSEEN), by=UNSEEN["region"].str.upper())

        def worst(decided, limits=limits):
            groups = (UNSEEN["region"] == name for name in ("north", "south"))
            if "max_error" in limits:
                return max(true_error(decided[own], UNSEEN[own]) for own in groups) / 0.05
            return max(decided["rejected"][own].mean() for own in groups) / 0.1

        assert worst(within) < 1.08 < 1.25 < worst(overall)
    with pytest.raises(InputError, match="pass by="):
        gate.decide(scores(UNSEEN))


def test_a_group_too_small_for_a_promise_is_named_and_reviewed():
    table = loans(8000)
    by = pd.DataFrame({"region": table["region"].mask(table.index < 20, "isle")})
    gate = fitted(table, max_error=0.1, fit={"by": by})
    assert not gate.limits_.met
    assert (
        "too few rows to promise at most 10% errors where region is 'isle'" in gate.limits_.summary
    )
    sure = pd.DataFrame({"p_no": [0.001] * 3, "p_yes": 0.999})
    reasons = gate.reasons(sure, by=["south", "isle", "moon"])
    assert reasons.notna().tolist() == [False, True, True]
    assert reasons[1] == "No answer is safe to accept where region is 'isle'."
    assert reasons[2].endswith("where region is missing or new.")
    with pytest.raises(InputError, match="by lacks the columns 'region'"):
        gate.decide(scores(table), by=table["label"])


@pytest.mark.parametrize(
    ("limits", "fit", "cause"),
    [
        ({"max_rejected": 8}, {}, "max_rejected: 8 is not a share from 0 to 1.*write 0.08"),
        ({"max_rejected": -0.1}, {}, "not a share"),
        ({"max_rejected": float("nan")}, {}, "max_rejected"),
        ({"max_error": 0}, {}, "no sample can promise 0"),
        ({"max_error": 0.1, "confidence": 1}, {}, "confidence: it must be"),
        ({"max_error": 0.1, "kind": "none"}, {}, "rejects nothing"),
        ({"max_rejected": 0.1, "paper": True}, {}, "takes no limits"),
        ({"max_error": 0.1}, {"cv": TimeSeriesSplit()}, "time order"),
        ({"max_error": 0.1}, {"cv": GroupKFold()}, "pass groups="),
        ({"max_error": 0.1}, {"groups": [1, 2]}, "one value for each"),
        ({"max_rejected": 0.1}, {"by": np.arange(300)}, "300 different values in 300 rows"),
        ({"max_rejected": 0.1}, {"by": "region"}, "each row's group"),
        ({"max_rejected": 0.1}, {"by": ["region", "income"]}, "each of the 300 rows"),
        ({"max_error": 0.1}, {"reserved": [1, 2]}, "reserved must be True for some"),
        ({"max_error": 0.1}, {"reserved": [False] * 300}, "reserved must be True for some"),
        ({}, {"by": np.arange(300) % 2}, "Set max_rejected or max_error"),
    ],
)
def test_impossible_limits_name_their_cause(limits, fit, cause):
    with pytest.raises(InputError, match=cause):
        fitted(loans(300), fit=fit, **limits)


def test_two_limits_are_both_met_where_only_a_dearer_choice_of_reviews_allows_it():
    table, money = loans(30_000), Money(wrong={"yes": 400, "no": 30}, review=10)
    cheapest = fitted(table, money, max_error=0.05).rejects(scores(UNSEEN)).mean()
    gate = fitted(table, money, max_error=0.05, max_rejected=cheapest - 0.05)
    assert gate.limits_.met
    assert true_error(gate.decide(scores(UNSEEN)), UNSEEN) < 0.05


def test_more_capacity_never_turns_met_limits_into_a_conflict():
    table = loans(6000)
    met = [fitted(table, MONEY, max_error=0.04, max_rejected=c / 20).limits_.met for c in range(20)]
    assert met == sorted(met)
    assert 0 < sum(met) < 20


def test_the_answers_move_only_if_that_lets_both_limits_hold():
    table = loans(12_000)
    hopeless, moved, slack = (
        fitted(table, MONEY, max_rejected=0.08, max_error=limit) for limit in (0.03, 0.15, 0.3)
    )
    assert hopeless.answering_.cut == slack.answering_.cut > moved.answering_.cut + 0.05
    assert (moved.limits_.met, slack.limits_.met) == (True, True)
    assert true_error(moved.decide(scores(UNSEEN)), UNSEEN) < 0.15
    assert 0.1 < hopeless.limits_.parts[0].least_error_bound < 0.16


def test_a_cut_that_the_labels_tuned_is_never_the_only_one_tested():
    def promised(seed):
        random = np.random.default_rng(seed)
        sure, truth = random.uniform(0.5, 1, 500), random.random(500) < 0.101
        proba = np.column_stack([sure, 1 - sure])
        gate = Gate(Money(mistake=100, review=6), "threshold", max_error=0.1).fit(proba, truth * 1)
        return not gate.rejects(proba).all()

    assert np.mean([promised(seed) for seed in range(500)]) <= 0.05


@pytest.mark.parametrize("kind", ["threshold", "class-threshold", "bayes", "logistic"])
@pytest.mark.parametrize("utilities", [MONEY, Utilities(tp=1, fn=0.9, fp=0, tn=0.9)])
def test_tied_scores_never_overrun_the_capacity(kind, utilities):
    def coarse(table):
        yes = (table["p_yes"] * 5).round() / 5
        return table.assign(p_yes=yes, p_no=1 - yes)

    for seed in range(4):
        gate = fitted(coarse(loans(3000, seed)), utilities, kind, max_rejected=0.04)
        assert not gate.rejects(scores(coarse(UNSEEN))).any()
        assert "same score that none does" in gate.limits_.summary


def test_a_refitted_classifier_whose_scores_tie_elsewhere_keeps_to_the_capacity():
    for seed in range(12):
        table, gate = (
            loans(2000, seed),
            Gate(Utilities(1, 0.9, 0, 0.9), "threshold", max_rejected=0.1),
        )
        model = GatedClassifier(DecisionTreeClassifier(max_depth=3, random_state=0), gate)
        rejected = model.fit(scores(table), table["label"]).decide(scores(UNSEEN))["rejected"]
        assert rejected.mean() < 0.12


def test_the_figures_that_a_conflict_suggests_can_mostly_be_had():
    met = []
    for table in (loans(6000, seed) for seed in range(10)):
        (part,) = fitted(table, MONEY, max_rejected=0.08, max_error=0.04).limits_.parts
        for capacity, error in [
            (part.rejected_for_error, 0.04),
            (0.08, part.error_bound),
            (0.08, part.least_error_bound or part.error_bound),
        ]:
            met.append(fitted(table, MONEY, max_rejected=capacity, max_error=error).limits_.met)
    assert np.mean(met) >= 0.85
