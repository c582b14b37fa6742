import numpy as np
import pytest

from demur import Gate, Money, Utilities
from demur.errors import InputError
from demur.method.money import utilities_from
from tests.support.loans import MONEY, loans, scores


def test_a_reviewers_mistake_costs_the_mean_of_those_that_they_could_make():
    money = Money(wrong={"a": 90, "b": {"a": 10}}, mistake=40, review=5, reviewer_accuracy=0.9)
    accepted, rejected = money.costs("abc")
    assert accepted.tolist() == [[0, 90, 90], [10, 0, 40], [40, 40, 0]]
    assert rejected == pytest.approx(np.tile([5 + 2.5, 5 + 6.5, 5 + 6.5], (3, 1)))
    assert np.vectorize(money.scale.cost)(money.deliveries("abc")) == pytest.approx(
        money.costs("abc")
    )


def test_one_cost_for_every_mistake_is_four_utilities():
    money = Money(mistake=100, review=20)
    assert money.values_like(Utilities(tp=1, fn=0.8, fp=0, tn=0.8))
    assert money.delivered(tp=60, fn=20, fp=5, tn=15) == pytest.approx(0.88)
    assert not MONEY.values_like(Money(wrong={"yes": 400, "no": 61}, review=25))
    assert MONEY.values_like(Money(wrong={"no": 6, "yes": 40}, review=2.5, volume=9))


def test_a_review_dearer_than_any_mistake_stays_on_the_scale():
    money = Money(mistake=10, review=50)
    assert (money.fn, money.fp, money.scale.cost(money.fp)) == (0, 0.8, 10)
    assert "never pays" in money.warnings()[0]


@pytest.mark.parametrize(
    "text",
    [
        "wrong:yes=400,wrong:no=60,review=25,currency=EUR",
        " Review = 25 ; wrong: no = 60.0; WRONG:yes=4e2, reviewer-accuracy=100%, currency=EUR,",
    ],
)
def test_costs_read_as_people_type_them(text):
    assert Money.parse(text) == MONEY


def test_costs_survive_text_and_json():
    money = Money(wrong={1: {0: 0.1}}, mistake=3, review=1, volume=500, per="day", currency="$")
    assert Money.parse(str(money)) == utilities_from(money.to_dict()) == money


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mistake=-4,review=1", "a mistake is -4, but a cost cannot be negative"),
        ("wrong:a=4,wrong:b=-1,review=1", "a wrong 'b' is -1"),
        ("mistake=4,review=nan", "not a number"),
        ("mistake=4,review=inf", "at most"),
        ("mistake=4,review=1,5", "Cannot read '5'"),
        ("mistake=4", "what a review costs"),
        ("wrong:a=4,review=1", "what each mistake costs"),
        ("wrong:a=4,wrong:a:b=2,review=1", "given twice"),
        ("wrong:1=4,wrong:1.0=2,review=1", "each class one cost"),
        ("wrong:a:a=4,mistake=1,review=1", "no mistake"),
        ("mistake=0,review=1", "nothing to decide"),
        ("mistake=4,review=1,reviewer_accuracy=98", "accuracy is 98"),
        ("mistake=4,review=1,volume=0.5", "whole number"),
        ("mistake=4,review=1,per=hour", "day, week"),
    ],
)
def test_impossible_costs_name_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Money.parse(text)


def test_costs_of_classes_that_are_not_there_are_refused():
    table = loans(50)
    with pytest.raises(InputError, match="name 'no', 'yes', but the classes are '0', '1'"):
        Gate(MONEY).fit(scores(table).to_numpy(), table["label"].eq("yes").astype(int))


def test_a_mistake_with_no_cost_counts_as_the_dearest_and_says_so():
    assert MONEY.costs(["no", "yes", "maybe"])[0, 2].tolist() == [400, 400, 0]
    assert "wrong 'maybe'" in MONEY.class_warnings(["no", "yes", "maybe"])[0]
    assert MONEY.class_warnings(["No", "YES"]) == []
