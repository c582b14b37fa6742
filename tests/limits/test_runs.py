import numpy as np
import pytest

from demur import Money, evaluate
from demur.dataset import frame_as_file
from demur.errors import InputError
from demur.experiment.run import run_experiment
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.experiment.trade_off import points
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.model_file import dump_model, load_model
from demur.settings import Settings
from tests.support.data import blobs
from tests.support.loans import MONEY, cost_of, loans

TABLE = loans(6000)
WITH_ANSWERS = TABLE.assign(prediction=np.where(TABLE["p_yes"] > 0.5, "yes", "no"))


def ran(table, money=MONEY, reading=None, **options):
    dataset = read_dataset(frame_as_file(table), ReadingSpec(**reading or {}), Settings()).dataset
    spec = ExperimentSpec(**{"gate": "class-threshold"} | options)
    return run_experiment(dataset, make_split(dataset, spec), spec, [money]).profiles[0]


def test_every_cost_is_that_of_the_held_out_cases():
    money = Money.parse(f"{MONEY},volume=500,per=week")
    options = {"gate": "class-threshold", "max_rejected": "8%"}
    scored, report = ran(TABLE, **options).scored, evaluate(TABLE, money, **options)
    labels, costs = TABLE["label"].to_numpy()[scored["row"]], report["money"]["per_case"]
    alone = cost_of(scored.assign(rejected=False), labels)

    assert costs["model"]["held_out"] == pytest.approx(cost_of(scored, labels))
    assert costs["model"]["low"] < costs["model"]["held_out"] < costs["model"]["high"]
    assert (costs["no_review"], costs["review_all"]) == pytest.approx((alone, 25))
    assert costs["constant"] == pytest.approx(60 * np.mean(labels == "yes"))
    assert costs["saved_by_review"]["value"] == pytest.approx(alone - cost_of(scored, labels))
    assert report["money"]["at_volume"]["review_all"] == 12_500
    assert "EUR a week, at 500 cases" in report["money"]["summary"]
    assert report["trade_off"][0]["delivered"] == pytest.approx(1 - alone / 400, abs=1e-6)


def test_reviews_get_no_credit_for_what_better_answers_would_give():
    own, by_cost = (
        evaluate(WITH_ANSWERS, MONEY, gate="class-threshold", own_answers=kept)
        for kept in (True, False)
    )
    best = by_cost["money"]["per_case"]["no_review"]
    costs, dearer = own["money"]["per_case"], 400 * (1 - own["alternatives"]["accept_all"]) - best
    assert costs["no_review"] == pytest.approx(best)
    assert costs["saved_by_review"]["value"] == pytest.approx(best - costs["model"]["held_out"])
    assert f"own answers cost {dearer:.2f} EUR more" in own["warnings"][0]
    assert not any("own answers" in warning for warning in by_cost["warnings"])
    assert "prediction" not in [c.name for c in ran(WITH_ANSWERS, own_answers=False).model.inputs]


def test_each_group_has_the_figures_of_its_own_rows_and_none_is_hidden():
    table = TABLE.assign(
        region=TABLE["region"].mask(TABLE.index < 40).mask(TABLE.index == 50, "isle")
    )
    result = ran(table, by="REGION")
    rows = table.iloc[result.scored["row"]].reset_index(drop=True)
    groups = {group.value: group for group in result.report.groups}

    assert [(value, g.small) for value, g in groups.items()] == [
        ("isle", True),
        ("north", False),
        ("south", False),
        (None, True),
    ]
    for value in ("north", "south"):
        scored, labels = (each[rows["region"] == value] for each in (result.scored, rows["label"]))
        wrong = (scored["predicted"] != labels)[~scored["rejected"]]
        assert groups[value].rejection_rate.held_out == pytest.approx(scored["rejected"].mean())
        assert groups[value].accepted_error.held_out == pytest.approx(wrong.mean())
        assert groups[value].delivered.held_out == pytest.approx(1 - cost_of(scored, labels) / 400)
    assert sum(group.cases for group in groups.values()) == len(rows)
    assert result.report.group_gaps[0].startswith("The share rejected is")


@pytest.mark.parametrize(
    ("options", "read"),
    [
        ({}, False),
        ({"by_in_model": True}, True),
        ({"limits_by_group": True, "max_rejected": 0.1}, True),
    ],
)
def test_a_group_column_reaches_the_model_only_when_asked(options, read):
    table = blobs(600).assign(sex=lambda frame: frame["x0"].gt(0) + 1)
    money = Money(mistake=5, review=1)
    model = ran(table, money, by="sex", gate="logistic", classifier="logistic", **options).model
    model = load_model(dump_model(model))
    same = model.decide(table).equals(model.decide(table.assign(sex=3 - table["sex"])))
    assert (not same, "sex" in [column.name for column in model.inputs]) == (read, read)


@pytest.mark.parametrize(
    "options",
    [
        {"classifier": "logistic"},
        {"protocol": "nested", "folds": 3},
        {"group_column": "family"},
        {"weight_column": "family"},
        {"reading": {"score": ["points"], "scale": "scores", "positive": "yes"}},
    ],
    ids=str,
)
def test_a_promise_holds_under_each_way_of_running(options):
    table = TABLE.assign(
        family=1000 + TABLE.index // 3, points=np.log(TABLE["p_yes"] / TABLE["p_no"])
    )
    table = table.drop(
        columns=["p_no", "p_yes"] if options.keys() & {"reading", "classifier"} else "points"
    )
    report = ran(table, max_error=0.08, **options).report
    assert report.limits.met
    assert report.accepted_error.low < 0.08
    assert report.rejection_rate < 0.8
    assert any("were reserved" in note for note in report.notes)


def test_later_rows_that_break_a_limit_unmeet_it():
    report = ran(
        TABLE.sort_values("region", ascending=False), split="time", max_rejected=0.1
    ).report
    assert not report.limits.met
    assert "clearly above the limit of 10%" in report.limits.summary


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_error": 0.05, "split": "time"}, "rows in time order"),
        ({"max_rejected": 0.1, "vote_window": 3}, "A vote changes"),
        ({"max_error": 0.05, "second_level": "tp=1,fn=0,fp=0,tn=1"}, "second level accepts"),
        ({"max_rejected": 0.1, "protocol": "paper"}, "takes no limits"),
        ({"limits_by_group": True, "by": "region"}, "give a limit"),
        ({"by": "income"}, "'income' has 5,7\\d\\d different values in 6,000 rows"),
        ({"by": "label"}, "holds labels"),
        ({"by": "county"}, "no column 'county'"),
        ({"max_error": 0.0001}, "at least 37,445 rows are needed"),
        ({"max_rejected": "lots"}, "Write one as 0.08 or 8%"),
    ],
)
def test_what_cannot_be_promised_or_grouped_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(TABLE, MONEY, **options)


def test_each_promise_on_the_chart_is_stricter_than_the_last_and_a_run_can_keep_it():
    report, spec = ran(TABLE).report, ExperimentSpec(classifier="probabilities")
    offered = [point for point in points(report, spec) if point.max_error]
    limits = [point.max_error for point in offered]
    assert limits == sorted(set(limits), reverse=True)
    for point in offered[:12:4]:
        again = ran(TABLE, max_error=point.max_error).report
        assert again.limits.met
        assert again.rejection_rate < point.rejected + 0.1


def test_the_saving_has_the_net_gains_interval_where_the_answers_are_the_best():
    report = ran(TABLE[:1000]).report
    assert tuple(dict(report.no_review.saved).values()) == pytest.approx(
        tuple(dict(report.net_gain.estimate).values()), abs=1e-9
    )


def test_the_lesser_promise_is_held_against_the_held_out_rows_too():
    limits = {"max_rejected": 0.05, "max_error": 0.03, "classifier": "logistic", "withhold": "ash"}
    report = ran(blobs(3000), Money(mistake=9, review=1), **limits).report
    assert "clearly above its best promise" in report.limits.summary
