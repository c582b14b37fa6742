"""A rule that could not be loaded again as itself is refused."""

from dataclasses import dataclass

import pytest

from demur import Gate, GatedClassifier, HistogramNB
from demur.errors import ConflictError, InputError
from demur.kinds import Rule
from demur.method.gates.threshold import Threshold
from demur.method.state import to_state
from tests.support.data import blobs


def test_a_tag_that_is_taken_is_refused():
    with pytest.raises(ConflictError, match="'threshold' is Threshold's"):

        class Copy(Rule):
            tag = "threshold"


def test_a_rule_with_its_parents_tag_or_with_a_dict_is_not_saved():
    class Inverted(Threshold): ...

    @dataclass(frozen=True, eq=False)
    class ByName(Rule):
        tag = "by name"
        cuts: dict

    for rule in (Inverted(0.5, 0.5, 0.5), ByName({"ash": 0.5})):
        with pytest.raises(InputError, match=f"{type(rule).__name__} needs its own tag"):
            to_state(rule)


def test_a_rule_gets_no_inputs_that_it_was_not_fitted_with():
    class Witness(Rule):
        def scores(self, evidence):
            return evidence.confidence * (evidence.inputs is not None)

    X = blobs(60)
    y = X.pop("label")
    model = GatedClassifier(HistogramNB(), Gate(kind="none"), use_inputs=False).fit(X, y)
    model.gate_.rule_ = Witness()

    assert not model.decide(X)["rejected"].any()
