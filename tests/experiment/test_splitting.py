import numpy as np
import pandas as pd
import pytest

from demur.errors import InputError, LimitError
from demur.experiment.resolve import check, resolve
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.method.splits import Role
from demur.method.utilities import DEFAULT_UTILITIES
from tests.experiment.tables import changed, dataset_of, features, probabilities


def split_of(dataset, **options):
    return make_split(dataset, ExperimentSpec(**options))


def submit(dataset, **options):
    spec = ExperimentSpec.parse(options)
    check(dataset, spec, [DEFAULT_UTILITIES], 2**32)
    make_split(dataset, spec)


def wide(count):
    frame = pd.DataFrame(np.random.default_rng(0).random((20, count))).add_prefix("f")
    return dataset_of(frame.assign(label=["a", "b"] * 10))


def test_the_seed_decides_the_split():
    first, again, other = (split_of(features(), seed=seed) for seed in (0, 0, 1))
    assert first.digest == again.digest != other.digest
    assert len(first.rows(Role.HELD_OUT)) == 60


@pytest.mark.parametrize("protocol", ["held-out", "nested", "paper"])
def test_a_group_is_never_divided(protocol):
    dataset = features()
    split = split_of(dataset, group_column="SITE", protocol=protocol)
    places = pd.DataFrame({"role": split.roles, "fold": split.folds})
    assert (places.groupby(dataset.frame.site).nunique() == 1).all(axis=None)


@pytest.mark.parametrize(
    "written",
    [
        lambda when: when,
        lambda when: when.astype(str),
        lambda when: pd.to_datetime(when, unit="D", utc=True),
        lambda when: pd.to_datetime(when, unit="D").dt.strftime("%Y-%m-%d"),
    ],
)
def test_folds_and_then_sealed_rows_follow_one_another_in_time(written):
    when = features().frame.when
    split = split_of(changed(features(), when=written(when)), time_column="when")
    spans = when.groupby(np.where(split.roles == Role.HELD_OUT, 5, split.folds)).agg(["min", "max"])
    assert (spans["max"].to_numpy()[:-1] < spans["min"].to_numpy()[1:]).all()


def test_without_a_column_time_is_the_files_order():
    assert split_of(features(), split="time").rows(Role.HELD_OUT).tolist() == list(range(240, 300))


@pytest.mark.parametrize(
    "options",
    [
        {"search": "genetic"},
        {"keep_best": True},
        {"bins": 8},
        {"binning": "quantile"},
        {"smoothing": 1},
        {"prior": "uniform"},
        {"protocol": "paper"},
    ],
    ids=str,
)
def test_an_option_of_naive_bayes_selects_it_unless_the_blend_is_named(options):
    assert resolve(features(), ExperimentSpec(**options)).classifier == "naive-bayes"
    assert resolve(features(), ExperimentSpec(**options, classifier="blend")).classifier == "blend"


def test_defaults_are_decided_once():
    spec = resolve(features(), ExperimentSpec(weight_column="6"))
    assert (spec.classifier, spec.search, spec.split) == ("blend", "exhaustive", "stratified")
    assert (spec.weight_column, spec.binning, spec.prior) == ("weight", "quantile", "empirical")
    assert resolve(features(), ExperimentSpec.parse(spec.model_dump(mode="json"))) == spec
    assert [resolve(wide(n), ExperimentSpec()).search for n in (16, 17)] == ["exhaustive", "hybrid"]
    assert resolve(probabilities(), ExperimentSpec()).classifier == "probabilities"
    paper = resolve(features(), ExperimentSpec(protocol="paper"))
    assert (paper.gate, paper.binning, paper.prior) == ("bayes", "equal-width", "uniform")


@pytest.mark.parametrize("typed", ["16,8", " 8 16 ", ["8", "16,8"], [16, 8]])
def test_bin_counts_read_however_they_are_typed(typed):
    assert ExperimentSpec.parse({"bins": typed}).bins == (8, 16)


@pytest.mark.parametrize("count", [57, 70])
def test_a_hopeless_search_is_counted_and_refused_with_another_offered(count):
    with pytest.raises(LimitError, match=rf"{count} features would score 2\^{count}.*hybrid"):
        submit(wide(count), search="exhaustive")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "group"}, "needs a group column"),
        ({"group_column": "nowhere"}, "no column 'nowhere'. The columns are 'x'"),
        ({"group_column": "label"}, "holds labels"),
        ({"group_column": "colour"}, "Too few groups"),
        ({"group_column": "y"}, r"Row \d+ has no value in the column 'y'"),
        ({"time_column": "site"}, "Row 1 of the column 'site' holds .*a number or a date"),
        ({"weight_column": "x"}, "a weight is a number, 0 or more"),
        ({"withhold": "z"}, "no class 'z'"),
        ({"withhold": "a, b"}, "two classes must be left"),
        ({"costs": "a:z=2"}, "must name the predicted class"),
        ({"costs": "a:b=-2"}, "Cannot read 'a:b=-2'"),
        ({"costs": "a:b=2", "classifier": "logistic"}, "naive-bayes classifier only"),
        ({"class_priors": "a=0.5,b=0.5"}, "share above 0 for 'c'"),
        ({"classifier": "probabilities"}, "no class probabilities"),
        ({"second_level": "tp=2,fn=0,fp=0,tn=0"}, "second_level: .*from 0 to 1"),
        ({"vote_window": 3, "split": "stratified"}, "rows in sequence"),
        ({"protocol": "nested", "split": "time"}, "train on the future"),
        ({"bins": "1"}, "bins.0: .*greater than or equal to 2"),
    ],
)
def test_a_refusal_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        submit(features(), **options)


def test_data_that_cannot_be_divided_is_refused():
    with pytest.raises(InputError, match="Too few rows"):
        submit(features(4))
    with pytest.raises(InputError, match="All the training rows are of the class 'a'"):
        submit(changed(features(), label=["a"] * 280 + ["b"] * 20), split="time")


def test_constant_features_are_refused_before_the_run():
    with pytest.raises(InputError, match="Every feature is constant"):
        submit(changed(features(), x=1.0, y=np.nan, colour="red"))
