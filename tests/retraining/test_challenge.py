"""The comparison and the snapshot, without a database."""

import numpy as np
import pandas as pd
import pytest

from demur.dataset import Column, Dataset
from demur.errors import InputError
from demur.experiment.challenge import Profile, compare, judge
from demur.experiment.label_weights import label_weights
from demur.experiment.snapshot import repeats
from demur.files.logged import offered_columns, read_inputs
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.retraining.requests import PolicySpec
from demur.settings import Settings

PROFILES = [Profile(1, "Cautious", DEFAULT_UTILITIES)]


def decisions(outcomes, labels):
    """Decisions that have these outcomes, on cases of the classes "a" and "b"."""
    wrong, rejected = np.isin(outcomes, ["fp", "tn"]), np.isin(outcomes, ["fn", "tn"])
    predicted = pd.Series(np.where(wrong == (labels == "a"), "b", "a"))
    return pd.DataFrame({"predicted": predicted, "answer": predicted.mask(rejected)})


def compared(old, new, weights=None, profiles=PROFILES, classes="a", **more):
    weights = np.ones(len(old)) if weights is None else np.array(weights, dtype=float)
    labels = pd.Series(np.resize(list(classes), len(old)))
    return compare(
        decisions(old, labels), decisions(new, labels), labels, weights, profiles, **more
    )


def test_being_wrong_where_the_gate_can_tell_earns_nothing():
    result = compared(["tp", "fn", "fn"] * 100, ["tn"] * 300)

    own = result.profiles[0]
    assert own.after.utility > own.before.utility
    assert own.difference.value == pytest.approx((0.85 / 1.5 - 1) / 3)
    assert judge(result, "estimate", stale=True)[0] is False


def test_a_challenger_that_has_learned_nothing_does_not_win_by_chance_or_by_default():
    result = compared(["tp", "fp"] * 20, ["tn", "fn"] * 20, classes="ab")

    assert (result.profiles[0].verdict, result.challenger_has_learned) == ("unclear", False)
    assert result.profiles[0].difference.value > 0
    assert judge(result, "estimate", stale=True)[0] is False


def test_a_worse_classifier_with_a_larger_net_gain_is_not_promoted():
    result = compared(["tp"] * 400, ["tp", "tn"] * 200)

    own = result.profiles[0]
    assert (own.before.net_gain.value, own.after.net_gain.value) == pytest.approx((0, 0.425))
    assert own.difference.value == pytest.approx((0.85 / 1.5 - 1) / 2)
    assert judge(result, "estimate", stale=True) == (False, "The challenger is clearly worse.")


def test_figures_are_weighted_and_follow_each_profile():
    refined = Utilities(tp=1, fn=0.5, fp=0, tn=0.5, refined={("accept", "b", "a"): 0.2})
    profiles = [*PROFILES, Profile(2, "Refined", refined)]

    first, second = compared(["fp", "tn"] * 9, ["tp", "fp"] * 9, [9, 1] * 9, profiles).profiles

    assert (first.before.utility, first.after.utility) == pytest.approx((0.085, 0.9))
    assert first.before.net_gain.value == pytest.approx(0.085)
    assert (second.before.utility, second.after.utility) == pytest.approx((0.23, 0.92))
    assert second.before.net_gain.value == pytest.approx(0.03)


def test_the_interval_is_paired_and_covers_the_true_lead_under_skewed_labelling():
    covered = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        old = rng.choice(["tp", "fp", "tn", "fn"], 1500, p=[0.6, 0.1, 0.2, 0.1])
        new = np.where((old == "tn") & (rng.random(1500) < 0.5), "tp", old)
        new = np.where((old == "tp") & (rng.random(1500) < 0.05), "fp", new)
        rejected = np.isin(old, ["fn", "tn"])
        seen = rejected | (rng.random(1500) < 0.2)
        cases = pd.DataFrame({"version": 1, "rejected": rejected, "score": rng.random(1500)})
        cases = cases.assign(spot_chance=0.0, spot_check=False, wrong=np.isin(old, ["fp", "tn"]))
        weights = label_weights(cases[seen], cases.assign(cases=1))
        lead = compared(old[seen], new[seen], weights).profiles[0].difference
        covered += lead.low < 0.1 * 0.65 / 1.5 - 0.03 < lead.high
        assert lead.high - lead.low < 0.08
    assert covered >= 35


@pytest.mark.parametrize(
    ("better", "evidence", "stale", "promoted"),
    [
        (40, "interval", False, True),
        (1, "interval", False, False),
        (1, "estimate", False, True),
        (0, "estimate", False, False),
        (0, "interval", True, True),
    ],
)
def test_the_evidence_that_promotion_needs(better, evidence, stale, promoted):
    old = np.resize(["tp"] * 4 + ["fp"], 400)
    new = old.copy()
    new[np.random.default_rng(0).permutation(np.flatnonzero(old == "fp"))[:better]] = "tp"

    assert judge(compared(old, new, classes="ab"), evidence, stale=stale)[0] is promoted


def test_a_verdict_without_labels_leaves_the_figures_undefined():
    result = compared(["fn"] * 50, ["tp"] * 50, unlabelled="accepted")

    own = result.profiles[0]
    assert (own.before.net_gain, own.after.utility, own.difference) == (None, None, None)
    assert own.labelled_difference.value == pytest.approx(0.65 / 1.5)
    assert judge(result, "estimate", stale=True)[0] is None


def test_a_window_of_right_answers_alone_has_figures():
    own = compared(["tp"] * 30, ["tp"] * 30).profiles[0]

    assert (own.before.utility, own.difference.value, own.verdict) == (1, 0, "unclear")


def test_equal_rows_are_repeats_only_where_rows_are_mostly_distinct():
    def found(original):
        columns = Column("x", "numeric"), Column("label", "label")
        origin = Dataset(pd.DataFrame({"x": original, "label": "ash"}), columns)
        return repeats(origin, pd.DataFrame({"x": [1.0, 50.0, 50.0]}), ["x"]).tolist()

    assert found(np.arange(20.0)) == [True, False, True]
    assert found(np.arange(20.0) % 3) == [False, False, False]


def test_only_columns_that_look_like_features_and_nearly_always_come_are_offered():
    known = [Column("x", "numeric"), Column("unsent", "numeric")]
    latest = [
        {"X": row / 3, "new": str(row % 7 / 2), "soil": "ab"[row % 2], "ticket": f"t{row}"}
        | {"Species": "ash", "label": "ash", "day": "2026-01-02", "": row % 2, " new": 1}
        | ({"sometimes": 1.5} if row % 4 else {})
        for row in range(60)
    ]

    offered = offered_columns(latest, known, ["species"], Settings())

    assert offered == [known[0], Column("new", "numeric"), Column("soil", "categorical")]
    frame = read_inputs([{"x": 0.1 + 0.2}, {"X": "oops", "new": "2"}], offered, Settings()).frame
    assert frame.fillna({"x": -1, "new": -1, "soil": "-"}).to_dict("list") == {
        "x": [0.1 + 0.2, -1],
        "new": [-1, 2],
        "soil": ["-", "-"],
    }


def test_a_case_with_no_values_keeps_its_row():
    logged = [{"x": None}, {"x": 1.5}, {}]

    frame = read_inputs(
        logged, [Column("x", "numeric"), Column("y", "categorical")], Settings()
    ).frame

    assert frame.isna().to_dict("list") == {"x": [True, False, True], "y": [True] * 3}


def test_a_policy_that_contradicts_itself_is_refused():
    with pytest.raises(InputError, match="no approver"):
        PolicySpec.parse({"promotion": "automatic", "second_person": True})
    with pytest.raises(InputError, match="at least as many rows"):
        PolicySpec.parse({"max_rows": 100})
