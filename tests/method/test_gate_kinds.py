"""What is particular to each kind of gate."""

import numpy as np
import pytest

from demur import Gate, Utilities, metafeatures
from demur.method.gates import learned
from tests.method.answers import answers, net_gain

UTILITIES = Utilities(tp=1, fn=0.35, fp=0, tn=0.85)


def binary(highest):
    return np.column_stack([highest, 1 - np.array(highest)])


def test_a_threshold_reports_its_tied_range_and_accepts_a_case_on_the_cut():
    gate = Gate(kind="threshold").fit(binary([0.55, 0.625, 0.875, 0.95]), [1, 1, 0, 0])
    assert gate.description_["cut"] == 0.75
    assert gate.description_["tied_range"] == [0.625, 0.875]
    assert gate.rejects(binary([np.nextafter(0.75, 0), 0.75])).tolist() == [True, False]


def test_float_noise_does_not_break_a_tie_of_thresholds():
    # 13 wrong answers gain what 17 right ones lose, so rejecting these 30 changes nothing.
    proba = binary([0.5625] + [0.6875] * 30 + [0.875])
    gate = Gate(kind="threshold").fit(proba, [1] + [1] * 13 + [0] * 17 + [0])
    assert gate.description_["cut"] == 0.625
    assert gate.description_["tied_range"] == [0.5625, 0.875]


@pytest.mark.parametrize("kind", ["threshold", "class-threshold"])
def test_no_cut_gains_more_on_the_training_rows(kind):
    proba, truth, _ = answers(150)
    weights = np.random.default_rng(0).random(150)
    rejected = Gate(kind=kind).fit(proba, truth, sample_weight=weights).rejects(proba)
    highest = proba.max(axis=1)
    groups = proba.argmax(axis=1) * (kind == "class-threshold")
    best = sum(
        max(
            net_gain(UTILITIES, proba, truth, (groups == group) & (highest < cut), weights)
            for cut in [*highest, 2]
        )
        for group in set(groups)
    )
    assert net_gain(UTILITIES, proba, truth, rejected, weights) == pytest.approx(best)


def test_the_bayes_gate_rejects_where_the_expected_gain_is_positive():
    # 45% wrong is past the break-even point of 43%, though RIGHT is the likelier.
    proba = binary(np.repeat([0.6, 0.7, 0.9], 1000))
    truth = (np.arange(3000) % 100 < np.repeat([45, 41, 5], 1000)).astype(int)
    gate = Gate(kind="bayes", bins=16).fit(proba, truth)
    assert gate.rejects(binary([0.6, 0.7, 0.9])).tolist() == [True, False, False]
    assert gate.description_["real_bins"] == {"highest": 3}
    backwards = Gate(Utilities(tp=0, fn=0.5, fp=1, tn=0), "bayes", bins=16).fit(proba, truth)
    assert backwards.rejects(binary([0.6, 0.7, 0.9])).tolist() == [False, False, True]


@pytest.mark.parametrize("search", ["exhaustive", "greedy-forward", "hybrid"])
def test_the_search_scores_the_verdicts_of_the_gate_that_it_chooses(search):
    proba, truth, _ = answers(300)
    gate = Gate(kind="bayes", search=search).fit(proba, truth)
    (chosen,) = (record for record in gate.searches_ if record.chosen)
    assert gate.selection_score_ == pytest.approx(max(r.result.score for r in gate.searches_))
    assert gate.description_["metafeatures"] == list(chosen.selected)
    assert chosen.skipped == {"total_to_quantile": "constant"}
    assert "total_to_quantile (constant)" in gate.notes_[-1]


def test_a_fold_is_scored_by_the_edges_and_counts_of_the_other_folds():
    proba, truth, _ = answers(300, classes=2)
    folds = np.arange(300) % 3
    gate = Gate(kind="bayes", bins=8).fit(proba, truth, cv=folds)
    for held in (folds == fold for fold in range(3)):
        others = Gate(kind="bayes", bins=8).fit(proba[~held], truth[~held])
        np.testing.assert_array_equal(gate.cv_scores_[held], others.scores(proba[held]))


def test_the_papers_gate_is_the_likelier_of_right_and_wrong_in_sample():
    proba, truth, _ = answers(200)
    gate = Gate(bins=16, paper=True).fit(proba, truth)
    wrong, log_ratio = proba.argmax(axis=1) != truth, np.zeros(200)
    for _, values in metafeatures(proba)[gate.description_["metafeatures"]].items():
        bins = np.digitize(values, np.linspace(values.min(), values.max(), 17)[1:-1])
        counts = [np.bincount(bins[rows], minlength=16) + 0.01 for rows in (wrong, ~wrong)]
        log_ratio += np.log(counts[0] / counts[0].sum() / counts[1] * counts[1].sum())[bins]
    np.testing.assert_allclose(gate.scores(proba), log_ratio, atol=16 / 512)
    in_sample = net_gain(UTILITIES, proba, truth, gate.rejects(proba))
    assert gate.searches_[0].result.score == pytest.approx(in_sample)


def test_auto_is_not_fooled_by_the_best_of_many_subsets():
    # Errors are pure chance, and rejecting breaks even, so every gate is worth 0.
    even, searched, judged = Utilities(tp=1, fn=0.5, fp=0, tn=0.5), [], []
    for seed in range(5):
        proba = answers(400, seed=seed)[0]
        truth = (proba.argmax(axis=1) + np.arange(400) % 2) % 4
        gate = Gate(even, bins=8).fit(proba, truth, cv=3)
        searched.append(gate.searches_[0].result.score)
        judged.append([candidate.score for candidate in gate.candidates_.values()])
    assert np.mean(searched) > 0.03
    assert np.abs(np.mean(judged, axis=0)).max() < 0.025


@pytest.mark.parametrize("kind", ["threshold", "class-threshold", "bayes", "boosted"])
def test_under_auto_a_folds_labels_do_not_reach_its_own_scores(kind, scrambled):
    before, after = (gate.candidates_[kind].cv_scores for gate in scrambled)
    np.testing.assert_array_equal(before[::3], after[::3])
    assert (before != after).any()


@pytest.fixture(scope="module")
def scrambled():
    proba, truth, X = answers(300)
    folds = np.arange(300) % 3
    other = np.where(folds == 0, truth[::-1], truth)
    return [Gate(bins=8).fit(proba, labels, X, cv=folds) for labels in (truth, other)]


def test_auto_keeps_the_threshold_when_nothing_is_better():
    random = np.random.default_rng(0)
    highest = random.choice([0.52, 0.97], 600)
    gate = Gate().fit(binary(highest), (random.random(600) > highest**2).astype(int), cv=3)
    assert gate.kind_ == "threshold"


def test_auto_finds_errors_that_only_the_inputs_show():
    gate = Gate(bins=8).fit(*answers(600), cv=3)
    proba, _, X = answers(500, seed=1)
    assert gate.input_names_ == ("shift", "noise")
    assert gate.rejects(proba, X)[X["shift"] == "night"].mean() > 0.9
    assert gate.candidate("threshold").input_names_ == ()
    at_night = (X["shift"] == "night") & (proba.max(axis=1) > 0.9)
    drivers = gate.candidate("logistic").drivers(proba, X)[at_night]
    assert drivers.mean().idxmax() in ("input shift", "similar_cases")


def test_a_sample_of_the_rows_keeps_the_share_of_errors(monkeypatch):
    monkeypatch.setattr(learned, "MOST_ROWS", 400)
    # 30% are wrong, so rejecting loses; an unweighted sample would be half wrong.
    gate = Gate(kind="logistic").fit(binary([0.7] * 3000), (np.arange(3000) % 10 < 3).astype(int))
    assert gate.scores(binary([0.7]))[0] == pytest.approx(np.log(0.3 * 0.85 / 0.7 / 0.65), abs=0.1)
    assert len(gate.cv_scores_) == 3000


def test_many_classes_and_many_inputs():
    random = np.random.default_rng(0)
    proba, X = random.dirichlet(np.full(100, 0.02), 400), random.normal(size=(400, 800))
    truth = np.where(proba.max(axis=1) > 0.45, proba.argmax(axis=1), 99)
    gate = Gate(kind="logistic").fit(proba[:300], truth[:300], X[:300], cv=2)
    rejected = gate.rejects(proba[300:], X[300:])
    assert (rejected == (proba.argmax(axis=1) != truth)[300:]).mean() > 0.85
