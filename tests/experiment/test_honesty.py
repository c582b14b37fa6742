"""No held-out row, withheld class or in-sample figure may pass for something else."""

import numpy as np
import pandas as pd
import pytest

from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.method.intervals import gain_interval
from demur.method.model_file import dump_model
from demur.method.splits import Role
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from tests.experiment.tables import changed, dataset_of, features, probabilities, run
from tests.support.data import count_outcomes


def scrambled(dataset, rows):
    """Other labels on these rows, among them a class that sorts first and was never there."""
    labels = dataset.labels.to_numpy(copy=True)
    labels[rows] = np.random.default_rng(1).choice(["0", "a", "b", "c"], len(rows))
    return changed(dataset, label=labels)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (features, {"gate": "auto", "second_level": "tp=1,fn=0.3,fp=0,tn=0.9"}),
        (features, {"classifier": "logistic", "weight_column": "weight", "group_column": "site"}),
        (features, {"protocol": "paper", "gate": "bayes"}),
        (probabilities, {"gate": "class-threshold"}),
    ],
)
def test_sealed_labels_leave_no_trace_in_the_model(make, options):
    dataset = make()
    split = make_split(dataset, ExperimentSpec(folds=3, **options))
    honest = run(dataset, split=split, **options)
    other = run(scrambled(dataset, split.rows(Role.HELD_OUT)), split=split, **options)
    assert dump_model(other.model) == dump_model(honest.model)
    assert other.report.counts != honest.report.counts


def test_sealed_features_leave_no_trace_in_the_model():
    dataset = features()
    split = make_split(dataset, ExperimentSpec(folds=3))
    held_out = split.roles == Role.HELD_OUT
    other = changed(
        dataset,
        x=dataset.frame.x.mask(held_out, 99),
        colour=dataset.frame.colour.mask(held_out, "new"),
    )
    models = [run(each, split=split, gate="logistic").model for each in (dataset, other)]
    assert dump_model(models[0]) == dump_model(models[1])


def test_the_folds_do_not_depend_on_given_sealed_labels():
    dataset, held_out = features(), np.arange(300) >= 240
    splits = [
        make_split(each, ExperimentSpec(), held_out=held_out)
        for each in (dataset, scrambled(dataset, np.flatnonzero(held_out)))
    ]
    assert splits[0].digest == splits[1].digest
    assert splits[0].rows(Role.HELD_OUT).tolist() == list(range(240, 300))


def test_an_outer_fold_is_scored_by_a_model_that_never_saw_it():
    dataset = features()
    split = make_split(dataset, ExperimentSpec(protocol="nested", folds=3))
    other = scrambled(dataset, np.flatnonzero(split.folds == 0))
    honest, other = (run(each, split=split, protocol="nested") for each in (dataset, other))
    assert dump_model(honest.model.fold_models[0]) == dump_model(other.model.fold_models[0])
    assert dump_model(honest.model.fold_models[1]) != dump_model(other.model.fold_models[1])
    assert honest.scored["row"].tolist() == list(range(300))
    assert "The model that is kept" in honest.report.notes[0]


@pytest.mark.parametrize("protocol", ["held-out", "nested", "paper"])
def test_a_withheld_class_reaches_no_fitting(protocol):
    dataset = features(classes="abcd")
    options = {"withhold": "d", "protocol": protocol}
    moved = changed(dataset, x=dataset.frame.x.mask(dataset.labels == "d", -50))
    result = run(dataset, **options)
    assert dump_model(result.model) == dump_model(run(moved, **options).model)
    assert result.model.classes == ("a", "b", "c")

    novel = result.scored[dataset.labels.iloc[result.scored["row"]].to_numpy() == "d"]
    novelty, last = result.report.novelty, result.report.by_class[-1]
    assert (novelty.classes, novelty.cases) == (["d"], len(novel))
    assert novelty.rejected_share == pytest.approx(novel["rejected"].mean())
    assert (last.name, last.novel, last.wrong) == ("d", True, len(novel))


def test_gain_averages_zero_where_errors_are_chance_and_rejecting_breaks_even():
    break_even = Utilities(tp=1, fn=0.7, fp=0, tn=0.7)
    reports = [
        run(
            probabilities(300, seed=seed, accuracy=0.7), break_even, gate="bayes", gate_bins=8
        ).report
        for seed in range(30)
    ]
    held_out = np.array([report.net_gain.held_out for report in reports])
    error = held_out.std(ddof=1) / np.sqrt(len(held_out))
    assert abs(held_out.mean()) < 2.5 * error
    assert sum(report.verdict == "helps" for report in reports) <= 2
    assert np.mean([report.rejection_rate for report in reports]) > 0.1


def test_the_papers_protocol_keeps_its_in_sample_figure_apart():
    dataset = probabilities(500, accuracy=0.6)
    result = run(dataset, protocol="paper", gate="auto")
    report = result.report
    assert report.gate.kind == "bayes"
    assert report.in_sample.net_gain == pytest.approx(report.net_gain.selection)
    assert report.in_sample.net_gain > report.net_gain.high
    held_out = make_split(dataset, ExperimentSpec(protocol="paper")).rows(Role.HELD_OUT)
    assert result.scored["row"].tolist() == held_out.tolist()
    counts = count_outcomes(result.scored, dataset)
    assert report.net_gain.held_out == pytest.approx(DEFAULT_UTILITIES.net_gain(**dict(counts)))
    assert run(dataset).report.in_sample is None


def test_the_notes_say_when_only_a_sample_was_used(monkeypatch):
    def samples():
        return [note for note in run(features(), gate="auto").report.notes if "sample" in note]

    assert not samples()
    monkeypatch.setattr("demur.method.classifiers.wrapper._LARGEST_TABLE", 0)
    monkeypatch.setattr("demur.method.classifiers.wrapper._FEWEST_SCORED_ROWS", 100)
    monkeypatch.setattr("demur.method.gates.learned.MOST_ROWS", 150)
    search, learned = samples()
    assert "feature search scored a random sample of 100 of the 240 rows" in search
    assert "learned gates were fitted to a weighted sample of 150 of the 240 rows" in learned


@pytest.mark.parametrize("make", [features, probabilities])
def test_the_notes_name_the_options_that_had_no_effect(make):
    notes = run(make(), search="greedy-forward", bins=8).report.notes
    told = "These options had no effect on this model: 'bins', 'search'."
    assert (told in notes) == (make is probabilities)


@pytest.mark.parametrize("protocol", ["held-out", "nested", "paper"])
def test_scored_copies_of_training_rows_are_warned_of(protocol):
    frame = features(150).frame[["x", "y", "site", "label"]]
    twice = dataset_of(pd.concat([frame, frame], ignore_index=True), ignored=["site"])

    def warned(**options):
        warnings = run(twice, protocol=protocol, **options).report.warnings
        return any("exact copies" in warning for warning in warnings)

    assert warned()
    assert not warned(group_column="site")


def test_the_nested_protocol_reports_the_wider_interval():
    report = run(features(), protocol="nested").report
    counts, gain = report.counts, report.net_gain
    earned = np.repeat([0, -0.65, 0.85], [counts.tp + counts.fp, counts.fn, counts.tn])
    plain = gain_interval(earned, DEFAULT_UTILITIES.gains("abc"))
    assert gain.high - gain.low == pytest.approx(1.25 * (plain.high - plain.low))
