import json

import numpy as np
import pandas as pd
import pytest

from demur.dataset import Column, Dataset, plain_outputs
from demur.errors import InputError
from demur.estimation import estimate_error, estimate_gain
from demur.estimation.plausibility import surprises
from demur.estimation.populations import DiscreteModel, GaussianModel
from demur.estimation.presets import PRESETS
from demur.experiment.study.cases import prepare
from demur.experiment.study.report import StudyReport
from demur.experiment.study.run import run_study
from demur.experiment.study.spec import StudySpec
from demur.method.utilities import DEFAULT_UTILITIES


class Shelf(dict):
    def find(self, setting, trials):
        return self.get((setting.digest, trials))

    def keep(self, table):
        self[table.setting.digest, table.trials] = table


@pytest.fixture(scope="module")
def shelf():
    return Shelf()


def dataset(**columns):
    frame = pd.DataFrame(columns)

    def column(name):
        if name.startswith("p_"):
            return Column(name, "probability", class_name=name[2:])
        numeric = "numeric" if frame[name].dtype == float else "categorical"
        return Column(name, "label" if name == "label" else numeric)

    columns = tuple(map(column, frame))
    return Dataset(frame, columns, plain_outputs(columns))


Y = np.arange(24) % 2
LABEL = np.array(["ill", "well"])[Y]
A, B = np.random.default_rng(4).normal(size=(2, 24)) + Y
PLAIN = dataset(a=A, b=B, label=LABEL)


def study(data, shelf, **choices):
    return run_study(data, StudySpec(trials=1000, **choices), shelf)


def figures(report):
    return [report.bayesian.estimate, *(row.calibrated.estimate for row in report.estimators)]


def test_a_study_states_its_prior_and_every_estimate(shelf):
    report = study(PLAIN, shelf)
    assert (report.spec.rule, report.spec.features) == ("lda", ("a", "b"))
    assert report.classes == {"ill": 12, "well": 12}
    assert "open-minded prior" in report.summary
    assert f"{report.bayesian.estimate:.1%}" in report.summary
    assert 'Always answering "ill" is wrong on about 50.0%' in report.summary
    assert not any("do not show" in warning for warning in report.warnings)
    assert "read the raw figures too" in report.notes[-1]
    assert len(report.estimators) == 7
    for row in report.estimators[:-1]:
        assert row.raw.estimate == estimate_error(np.c_[A, B], Y, "lda", row.estimator).estimate
        assert 0 < row.calibrated.rms <= row.raw.rms
        assert abs(row.calibrated.estimate - report.bayesian.estimate) < 2 * row.calibrated.rms
    sceptical, chosen, confident = report.sensitivity
    assert chosen == report.prior
    assert sceptical.bayesian.estimate > chosen.bayesian.estimate > confident.bayesian.estimate
    assert not chosen.surprises
    text = json.dumps(report.model_dump(mode="json"), allow_nan=False)
    assert StudyReport.model_validate_json(text) == report
    assert figures(run_study(PLAIN, report.spec, Shelf())) == figures(report)


def test_units_change_nothing_and_the_tables_are_reused(shelf):
    first = study(PLAIN, shelf)
    kept = len(shelf)
    second = study(dataset(a=A * 1e4 + 7e6, b=A - B / 1e3, label=LABEL), shelf)
    assert figures(second) == pytest.approx(figures(first))
    assert all(row.reused for row in second.estimators)
    assert len(shelf) == kept


def test_a_stored_table_for_another_setting_is_refused(shelf):
    study(PLAIN, shelf)

    class Careless(Shelf):
        def find(self, setting, trials):
            return next(iter(shelf.values()))

    with pytest.raises(InputError, match="does not match"):
        study(PLAIN, Careless(), prior="confident")


@pytest.mark.parametrize("rule", ["lda", "3nn", "histogram"])
def test_scaling_and_binning_do_not_look_at_the_labels(rule):
    shuffled = dataset(a=A, b=B, label=np.sort(LABEL))
    first, second = (prepare(d, StudySpec(rule=rule)).sample.X for d in (PLAIN, shuffled))
    assert (first == second).all()


def test_implausible_rows_are_warned_of(shelf):
    report = study(dataset(a=A + 12 * Y, b=B, label=LABEL), shelf, prior="sceptical")
    assert (
        "implausible under the sceptical prior: the classes are further apart" in report.warnings[0]
    )
    assert "the table's nearest end" in report.warnings[0]
    assert not any("nearest end" in doubt for doubt in report.sensitivity[2].surprises)
    assert "The choice of prior matters" in report.warnings[1]
    outlier = study(dataset(a=np.r_[90, A[1:]], b=B, label=LABEL), shelf)
    assert any("outliers" in trait for trait in outlier.prior.surprises)
    raw = outlier.estimators[2].raw.estimate
    assert f"report raw cross-validation, which needs none: {raw:.3f}" in outlier.warnings[0]


@pytest.mark.parametrize(
    "model",
    [DiscreteModel(np.ones((2, 4))), GaussianModel(PRESETS["open"].gaussian(1), "whitened")],
)
def test_a_priors_own_samples_seldom_surprise_it(model):
    rng, labels = np.random.default_rng(0), Y.astype(np.int16)[None]
    alarms = [bool(surprises(model.draw(labels, rng).samples, model, rng)) for _ in range(15)]
    assert sum(alarms) <= 2


def test_a_rule_that_is_not_linear(shelf):
    report = study(dataset(a=A[:10] + Y[:10], label=LABEL[:10]), shelf, rule="naive-bayes", bins=2)
    calibrated = report.prior.calibrated
    assert abs(calibrated.estimate - report.bayesian.estimate) < calibrated.rms


def test_categories_several_classes_and_a_known_share(shelf):
    colour = np.array(["red", "blue", None], dtype=object)[np.arange(24) % 3]
    data = dataset(colour=colour, label=np.array(list("xyz"))[np.arange(24) % 3])
    report = study(data, shelf, positive="x", prevalence=0.1)
    assert (report.spec.rule, report.classes) == ("histogram", {"not x": 16, "x": 8})
    assert report.bayesian.estimate == pytest.approx(0.9 * 1 / 19 + 0.1 * 2 / 11)
    calibrated = report.prior.calibrated
    assert abs(calibrated.estimate - report.bayesian.estimate) < calibrated.rms
    assert "10% of real use" in report.assumptions[-2]
    assert 'Always answering "not x" is wrong on about 10.0%' in report.summary
    assert "do not show that the histogram classifier beats always" in report.warnings[-1]


def test_probabilities_get_a_study_of_the_gate(shelf):
    top = np.linspace(0.51, 0.99, 40)
    wrong = (np.arange(40) < 8) | (np.arange(40) == 25)
    data = dataset(p_yes=top, p_no=1 - top, label=np.where(wrong, "no", "yes"))
    report, gain = study(data, shelf), estimate_gain(top, wrong, DEFAULT_UTILITIES, trials=1000)
    assert (report.quantity, report.classes) == ("net gain", {"right": 31, "wrong": 9})
    assert report.notes[:-1] == [
        f"The fitted gate rejects an answer when highest is below {gain.edges[0]:.6g}."
    ]
    in_sample = report.estimators[0]
    assert (in_sample.title, in_sample.raw.estimate) == (
        "In-sample gain",
        pytest.approx(gain.in_sample),
    )
    assert in_sample.calibrated.estimate == gain.calibrated.estimate
    assert report.bayesian.estimate == pytest.approx(gain.bayesian.estimate)
    perfect = study(dataset(p_yes=top, p_no=1 - top, label=["yes"] * 40), shelf)
    assert "net gain is exactly 0" in perfect.summary
    assert not any("do not show" in warning for warning in perfect.warnings)


@pytest.mark.parametrize("typed", [["b", "a"], "b, a", ["2", "1"], "B,A,", ["b", "a", "2"]])
def test_features_are_named_as_people_type_them(typed):
    assert prepare(PLAIN, StudySpec(features=typed)).spec.features == ("b", "a")


def test_unusable_features_and_rows_are_left_out_with_a_note():
    data = dataset(a=A, twice=2 * A, flat=np.ones(24), gap=np.r_[np.nan, B[1:]], label=LABEL)
    cases = prepare(data, StudySpec(features=("a", "twice", "flat", "gap")))
    assert (cases.spec.features, cases.sample.n) == (("a", "gap"), 23)
    assert [note.split()[0] for note in cases.notes] == ["twice", "flat", "Rows"]
    assert "first 2 of 4" in prepare(data, StudySpec()).notes[0]


def test_a_feature_that_nobody_asked_for_does_not_cost_many_rows():
    data = dataset(sparse=np.r_[np.full(12, np.nan), B[12:]], a=A, label=LABEL)
    assert prepare(data, StudySpec()).sample.X.shape == (1, 24, 1)
    assert prepare(data, StudySpec(features="a,sparse")).sample.X.shape == (1, 12, 2)


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_extreme_units_give_the_same_sample(unit):
    extreme = prepare(dataset(a=A * unit, b=B, label=LABEL), StudySpec())
    assert np.allclose(extreme.sample.X, prepare(PLAIN, StudySpec()).sample.X)


def test_copied_rows_are_warned_of_and_coincidences_are_not(shelf):
    twice = dataset(a=np.tile(A[:12], 2), b=np.tile(B[:12], 2), label=LABEL)
    assert "earlier row in every feature: 12." in study(twice, shelf).warnings[-1]
    assert prepare(dataset(a=A.round(), b=B.round(), label=LABEL), StudySpec()).copies == 0


@pytest.mark.parametrize(
    ("data", "choices", "message"),
    [
        (PLAIN, {"features": ["c"]}, "'c' is not a feature"),
        (PLAIN, {"features": list("abcdef")}, "at most 5"),
        (PLAIN, {"positive": "dead"}, "Found: 'ill', 'well'"),
        (PLAIN, {"prevalence": 0.2}, "Name the class"),
        (PLAIN, {"rule": "gate"}, "needs a model's class probabilities"),
        (PLAIN, {"bins": 3}, "lda takes no bins"),
        (PLAIN, {"utilities": "tp=2"}, "Write all four"),
        (PLAIN, {"rule": "histogram", "estimator": "bolstered"}, "continuous features"),
        (dataset(a=A[:5], label=LABEL[:5]), {}, "at least 8"),
        (dataset(a=np.arange(1001.0), label="x"), {}, "start a run instead"),
        (dataset(a=A, label="x"), {}, "needs two classes"),
        (dataset(a=A, label=["x"] + ["y"] * 23), {}, "'x' has only one"),
        (dataset(a=A, b=B, label=["x"] * 2 + ["y"] * 22), {"rule": "qda"}, "smaller class has 2"),
        (dataset(a=A * 0, label=LABEL), {}, "no feature that varies"),
        (dataset(a=LABEL, label=LABEL), {"rule": "lda"}, "Try the rule histogram"),
        (dataset(a=LABEL, label=LABEL), {"rule": "lda", "features": "a"}, "holds categories"),
        (
            dataset(p_ill=Y * 1.0, p_well=1.0 - Y, label=LABEL),
            {"metafeature": "K"},
            "with 2 classes",
        ),
    ],
)
def test_refusals(data, choices, message):
    with pytest.raises(InputError, match=message):
        prepare(data, StudySpec.parse(choices))
