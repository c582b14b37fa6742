import json

import numpy as np
import pandas as pd
import pytest

from demur.dataset import Dataset
from demur.experiment import performance
from demur.experiment.report import Report
from demur.experiment.run import run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.method.model_file import dump_model
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.method.valuation import Decisions, value
from tests.experiment.tables import changed, dataset_of, features, probabilities, run


def said(report, words):
    return any(words in sentence for sentence in report.warnings + report.notes)


def scored_rows(result, dataset):
    return result.scored.join(dataset.frame, on="row")


def test_the_figures_of_the_papers_yeast_matrix():
    counts = [135, 15, 7, 112]
    wrong, rejected = np.repeat([0, 0, 1, 1], counts), np.repeat([False, True] * 2, counts)
    cases = Decisions(["a", "b"], np.zeros_like(wrong), np.zeros_like(wrong), rejected, wrong)
    worth = value(cases, DEFAULT_UTILITIES)
    figures = performance.figures(worth)
    assert worth.net_gain.value == pytest.approx(0.317658, abs=5e-7)
    assert dict(figures.accuracies) == pytest.approx(
        {"object_level": 150 / 269, "metalevel": 247 / 269, "net": 135 / 142}
    )
    assert dict(figures.expected_utility) == pytest.approx(
        {"with_gate": (135 + 15 * 0.35 + 112 * 0.85) / 269, "without_gate": 150 / 269}
    )
    baselines = [
        value(cases.rejecting(some), DEFAULT_UTILITIES) for some in (True, False, cases.wrong)
    ]
    assert [each.net_gain.value for each in baselines] == pytest.approx(
        [(119 * 0.85 - 150 * 0.65) / 269, 0, 119 * 0.85 / 269]
    )
    assert figures.confusion.accepted == [[135, 0], [7, 0]]
    assert figures.confusion.rejected == [15, 112]


def test_every_kind_that_was_tried_is_compared_on_the_same_rows():
    report = run(probabilities(3000, classes="abcde"), gate="auto").report
    kinds = {candidate.kind: candidate for candidate in report.candidates}
    assert {"none", "threshold", "class-threshold", "bayes", "logistic", "boosted"} <= set(kinds)
    assert [kind for kind in kinds if kinds[kind].chosen] == [report.gate.kind]
    assert kinds["threshold"].held_out.value == report.baselines.threshold
    for candidate in report.candidates:
        gain = DEFAULT_UTILITIES.net_gain(**dict(candidate.counts))
        assert candidate.held_out.value == pytest.approx(gain)
        assert candidate.difference.value == pytest.approx(gain - report.net_gain.held_out)
        assert len(candidate.curve.gain) <= 200
    assert report.verdict == "helps"
    assert (report.curve.rejection_rate[0], report.curve.gain[0]) == (0, 0)
    assert report.curve.gain[-1] == pytest.approx(report.baselines.reject_all, abs=1e-6)
    assert Report.model_validate_json(report.model_dump_json()) == report


def test_profiles_share_a_classifier_and_get_their_own_gates():
    dataset, spec = features(), ExperimentSpec(gate="threshold")
    cautious = Utilities(tp=1, fn=0.9, fp=0, tn=0.9)
    result = run_experiment(dataset, make_split(dataset, spec), spec, [DEFAULT_UTILITIES, cautious])
    first, second = result.profiles
    assert first.model.classifier is second.model.classifier
    assert first.report.rejection_rate < second.report.rejection_rate
    assert tuple(search.bins for search in result.searches) == result.spec.bins


def test_refined_utilities_and_weights_value_each_row():
    dataset = features()
    utilities = Utilities(1, 0.35, 0, 0.85, {("reject", "b", "c"): 0.8, ("accept", "b", "z"): 1})
    result = run(dataset, utilities, weight_column="weight")
    rows = scored_rows(result, dataset)
    gains = np.where(rows.predicted == rows.label, -0.65, 0.85)
    special = (rows.predicted == "b") & (rows.label == "c")
    gains[special] = 0.8
    assert (special & rows.rejected).any()
    expected = np.average(gains * rows.rejected, weights=rows.weight)
    assert result.report.net_gain.held_out == pytest.approx(expected)
    assert said(result.report, "classes that this dataset lacks: 'z'")


def test_costs_and_a_given_prior_steer_the_classifier():
    rng = np.random.default_rng(0)
    labels = rng.choice(["a", "b:c"], 600, p=[0.9, 0.1])
    dataset = dataset_of(pd.DataFrame({"x": rng.normal(labels == "a"), "label": labels}))
    plain, steered = (run(dataset, **o).scored for o in ({}, {"class_priors": "a=1, b:c=9"}))
    assert (plain.predicted == "a").mean() > 0.8 > 0.4 > (steered.predicted == "a").mean()

    spec = ExperimentSpec(gate="none", costs="a:b:c=5")
    search = run_experiment(dataset, make_split(dataset, spec), spec, [DEFAULT_UTILITIES]).searches[
        0
    ]
    errors = search.result.evaluations.fp[0] / 480
    assert -5 * errors <= search.result.score < -2 * errors


@pytest.mark.parametrize("protocol", ["held-out", "nested"])
def test_classes_of_one_or_two_rows_are_named_and_keep_their_place(protocol):
    dataset = features()
    dataset = changed(dataset, label=["0-single", "1-pair", "1-pair", *dataset.labels[3:]])
    result = run(dataset, protocol=protocol)
    assert all(any(name in w for w in result.report.warnings) for name in ("0-single", "1-pair"))
    assert result.report.accuracies.object_level > 0.5


@pytest.mark.parametrize(
    ("accuracy", "utilities", "words", "rate"),
    [
        (0.7, Utilities(0.5, 0.5, 0.5, 0.5), "All four utilities are equal", 0),
        (1, DEFAULT_UTILITIES, "no wrong answer", 0),
        (0, DEFAULT_UTILITIES, "no right answer", 1),
    ],
)
def test_degenerate_cases_are_stated_and_decided_alike_each_time(accuracy, utilities, words, rate):
    dataset = probabilities(150, accuracy=accuracy)
    first, again = (run(dataset, utilities, gate="auto") for _ in range(2))
    assert said(first.report, words)
    assert first.report.rejection_rate == rate
    assert first.report == again.report
    assert dump_model(first.model) == dump_model(again.model)


def test_rejecting_everything_leaves_net_accuracy_undefined():
    report = run(probabilities(accuracy=0)).report
    assert json.loads(report.model_dump_json())["accuracies"]["net"] is None
    assert said(report, "Rejecting everything does as well")


def test_a_gate_that_rejected_nothing_never_helps():
    always_worth_it = Utilities(tp=0, fn=1, fp=0, tn=1)
    report = run(probabilities(), always_worth_it, gate="none").report
    assert (report.net_gain.held_out, report.verdict) == (0, "unclear")


def test_the_order_of_probability_columns_changes_nothing():
    dataset = probabilities()
    reverse = Dataset(dataset.frame.iloc[:, ::-1], dataset.columns[::-1], dataset.outputs)
    assert run(dataset, gate="bayes").report == run(reverse, gate="bayes").report


def test_a_class_without_rows_works_and_a_label_without_a_column_is_novel():
    dataset = probabilities()
    report = run(changed(dataset, label=dataset.labels.replace("c", "z"))).report
    classes = {entry.name: entry for entry in report.by_class}
    assert (classes["c"].cases, classes["c"].rejection_rate) == (0, None)
    assert classes["z"].wrong == classes["z"].cases == report.novelty.cases > 0
    assert any("probability column" in w and "'z'" in w for w in report.warnings)


@pytest.mark.parametrize("classes", [["UNKNOWN", "a", "b"], ["1", "2", "10"]])
def test_a_rejection_is_never_confused_with_a_class(classes):
    dataset = features(classes=classes)
    result = run(dataset)
    confusion, counts = result.report.confusion, result.report.counts
    assert confusion.classes == sorted(classes)
    assert sum(confusion.rejected) == counts.fn + counts.tn > 0
    assert np.trace(confusion.accepted) == counts.tp
    decided = result.model.decide(dataset.frame)
    assert decided["answer"].isna().equals(decided["rejected"])
    assert set(decided["answer"].dropna()) == set(classes)


def test_voting_helps_where_samples_come_in_spells_and_keeps_streams_apart():
    one, two = (features(600, spell=30, seed=seed).frame for seed in (0, 1))
    frame = pd.concat([one.assign(site="one"), two.assign(site="two")]).sort_index(kind="stable")
    dataset = Dataset(frame.reset_index(drop=True), features().columns)
    report = run(dataset, vote_window=7, stream_column="site", gate="none").report
    assert (report.interval_method, report.voting.streams) == ("blocks", 2)
    assert report.voting.utility_with == report.expected_utility.with_gate
    assert report.voting.difference.value > 0.05
    mixed = run(dataset, vote_window=7, gate="none").report.voting
    assert mixed.utility_with < report.voting.utility_with
    assert run(dataset, vote_window=1).report.voting.changed == 0


def test_an_overruled_rejection_leaves_the_original_answer():
    dataset, cautious = probabilities(1500), Utilities(tp=1, fn=0.9, fp=0, tn=0.9)
    alone = run(dataset, cautious)
    result = run(dataset, cautious, second_level="tp=1,fn=0,fp=0,tn=1")
    effect, overruled = result.report.second_level, alone.scored.rejected & ~result.scored.rejected
    assert overruled.sum() == effect.overruled_right + effect.overruled_wrong > 0
    assert not (result.scored.rejected & ~alone.scored.rejected).any()
    assert result.scored.predicted.equals(alone.scored.predicted)
    assert effect.net_gain_without == alone.report.net_gain.held_out
    assert effect.own_net_gain == pytest.approx((effect.counts.tn - effect.counts.fn) / 300)
    assert effect.own_net_gain > 0


def test_a_second_level_needs_rejections_to_learn_from():
    report = run(probabilities(accuracy=1), second_level="tp=1,fn=0,fp=0,tn=1").report
    assert said(report, "No second level was fitted")


def test_a_gate_that_the_threshold_clearly_beats_is_warned_of():
    dataset, warning = probabilities(3000, accuracy=0.55), "threshold does clearly better"
    assert said(run(dataset, Utilities(tp=1, fn=0.8, fp=0, tn=0.8), gate="none").report, warning)
    assert not said(run(dataset, gate="threshold").report, warning)
