"""How a sweep's options are read, and its runs counted."""

import shlex

import pytest

from demur.errors import InputError, LimitError
from demur.experiment.sweep.plan import plan_sweep
from demur.experiment.sweep.spec import SweepSpec, option_fields
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.utilities import DEFAULT_UTILITIES
from demur.settings import Settings
from tests.support.data import blobs

DATASET = read_dataset(blobs().to_parquet(), ReadingSpec(), Settings()).dataset


def planned(seeds=1, **spec):
    sweep = SweepSpec.parse({"spec": spec, "seeds": seeds})
    return plan_sweep(DATASET, sweep, [DEFAULT_UTILITIES], Settings())


def test_every_combination_is_run_on_every_split_and_gates_share_their_classifier():
    found = planned(5, classifier=["blend", "logistic", "boosted"], gate=["none", "bayes"], seed=7)
    runs = list(found.runs())

    assert (
        found.plan.summary == "30 runs: 6 settings on 5 splits. They share 15 fitted classifiers."
    )
    assert len({(spec.classifier, spec.gate, spec.seed) for _, spec, _, _ in runs}) == 30
    assert found.plan.seeds == [7, 8, 9, 10, 11]
    assert [spec.gate for _, spec, _, _ in runs[:6]] == ["none"] * 3 + ["bayes"] * 3
    assert len({split for _, _, split, _ in runs}) == 5
    assert len({fit for *_, fit in runs}) == 15


@pytest.mark.parametrize(
    ("option", "values", "fits"),
    [
        ("max_rejected", [None, 0.1], 1),
        ("max_error", [0.2, 0.3], 1),
        ("max_error", [None, 0.3], 2),
        ("folds", [3, 5], 2),
        ("smoothing", [0.5, 1], 2),
        ("by", [[], ["x0"]], 2),
        ("withhold", [[], ["ash"]], 2),
    ],
)
def test_a_fit_is_shared_only_if_the_option_cannot_touch_it(option, values, fits):
    table = blobs().assign(x0=lambda frame: frame["x0"] > 0)
    dataset = read_dataset(table.to_parquet(), ReadingSpec(), Settings()).dataset
    sweep = SweepSpec(spec={option: values})
    plan = plan_sweep(dataset, sweep, [DEFAULT_UTILITIES], Settings()).plan
    assert (plan.runs, plan.fits) == (2, fits)


def test_an_option_without_effect_makes_no_further_runs():
    plan = planned(classifier=["naive-bayes", "logistic"], bins=[[8], [16, 32], [32, 16]]).plan
    assert [setting.name for setting in plan.settings] == [
        "classifier naive-bayes, bins 8",
        "classifier naive-bayes, bins 16,32",
        "classifier logistic",
    ]
    assert plan.repeats == 3


def test_a_classifier_that_an_option_selects_is_named():
    names = [setting.name for setting in planned(smoothing=[None, 1]).plan.settings]
    assert names == ["classifier blend, smoothing none", "classifier naive-bayes, smoothing 1.0"]


def test_an_impossible_combination_is_left_out_with_its_reason():
    plan = planned(gate=["none", "threshold"], max_error=[None, "30%"]).plan
    assert plan.runs == 3
    assert [each.name for each in plan.left_out] == ["max error 30%, gate none"]
    assert "rejects nothing" in plan.left_out[0].reason


def test_rows_in_time_order_are_split_once():
    plan = planned(5, split="time", gate=["none", "bayes"]).plan
    assert (plan.runs, "in one way only" in plan.summary) == (2, True)


def test_a_fixed_option_may_need_a_varied_one():
    assert planned(stream_column="x0", vote_window=[2, 3]).plan.runs == 2


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"gate": ["threshold", "treshold"]}, "there is no 'treshold'"),
        ({"max_rejected": [0.1, 8]}, "For 8 percent, write 0.08"),
        ({"gates": ["none"]}, "no option 'gates'"),
        ({"gate": []}, "at least one value"),
        ({"gate": {"a": 1}}, "gate"),
        ({"gate": "none", "max_error": [0.1, 0.2]}, "rejects nothing"),
        ({"seed": [1, 2], "seeds": 3}, "not both"),
        ({"seed": 2**31 - 1, "seeds": 2}, "seed"),
        ({"seeds": 0}, "seeds"),
    ],
)
def test_a_slip_refuses_the_whole_sweep(spec, message):
    with pytest.raises(InputError, match=message):
        planned(**spec)


def test_an_absurd_number_is_refused_before_any_combination_is_made():
    many = list(range(2, 1002))
    with pytest.raises(LimitError, match=r"5,000,000,000 runs \(1,000 of folds × .* at most 1,000"):
        planned(5, folds=many, gate_bins=many, vote_top=many)


def test_typed_values_part_at_commas_only_where_no_value_holds_one():
    typed = {
        "gate": ["None, threshold", "bayes"],
        "max_rejected": ["None;5 %, 0.1"],
        "bins": ["8,16\r\n32", "none"],
        "second_level": ["tp=1,fn=0.5,fp=0,tn=1"],
        "use_inputs": [True, False],
        "folds": [" "],
    }
    assert SweepSpec.typed_spec(typed) == {
        "gate": ["none", "threshold", "bayes"],
        "max_rejected": [None, "5 %", "0.1"],
        "bins": [["8,16"], ["32"], []],
        "second_level": ["tp=1,fn=0.5,fp=0,tn=1"],
        "use_inputs": ["true", "false"],
    }


def test_every_option_takes_several_values_and_its_texts_read_back():
    spec = {name: [field.default] * 2 for name, field in option_fields().items()}
    spec = {name: [list(v) if v == () else v for v in values] for name, values in spec.items()}
    for name, values in spec.items():
        texts = SweepSpec(spec={name: values}).texts()
        assert planned(**SweepSpec.typed_spec(texts)).plan.repeats == (name != "seed"), name
    flags = SweepSpec(spec={"use_inputs": [True, False], "bins": [8, 16]}, seeds=2).flags()
    assert shlex.join(flags) == "--use-inputs --no-use-inputs --bins 8,16 --seeds 2"


def test_a_sweep_keeps_copied_rows_together():
    rows = blobs(150).sample(450, replace=True, random_state=0).to_parquet(index=False)
    dataset = read_dataset(rows, ReadingSpec(), Settings()).dataset
    found = plan_sweep(dataset, SweepSpec.parse({"seeds": 2}), [DEFAULT_UTILITIES], Settings())
    assert [spec.split for _, spec, _, _ in found.runs()] == ["copies"] * 2
