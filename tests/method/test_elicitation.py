"""The lottery questions, put to a respondent whose utilities are known."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.errors import InputError
from demur.method.elicitation import all_cells, interview, outcomes_to_ask, refined_warnings
from demur.method.utilities import Utilities

GENERIC = outcomes_to_ask([], [])
TUMOURS = dict(zip(all_cells("BM"), [0.8, 0, 0.6, 1, 0.7, 0.8, 0.5, 0.1], strict=True))
"""Equations (4) of the paper."""


def ask(truth):
    best, worst, choices = max(truth, key=truth.get), min(truth, key=truth.get), []
    while q := (state := interview(list(truth), best, worst, choices)).question:
        lottery = (q.percent * truth[q.prize] + (100 - q.percent) * truth[q.otherwise]) / 100
        lead = round(truth[q.sure] - lottery, 9)
        choices.append("sure" if lead > 0 else "lottery" if lead < 0 else "same")
    return state


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.floats(0, 1), st.floats(0, 1))
def test_a_consistent_respondent_is_measured_closely_and_never_doubted(fn, tn):
    state = ask({"tp": 1, "fp": 0, "fn": fn, "tn": tn})
    found = state.utilities
    assert (found.tp, found.fn, found.fp, found.tn) == pytest.approx((1, fn, 0, tn), abs=0.0251)
    assert len(state.answered) <= 2 * 5 + 1
    assert not any(question.doubt() for question in state.answered)


@pytest.mark.parametrize("values", [(1, 0.35, 0, 0.85), (0, 0.5, 1, 0.5), (1, 0, 0, 1)])
def test_round_utilities_and_ties_with_the_extremes_come_back_exactly(values):
    assert ask(dict(zip(GENERIC, values, strict=True))).utilities == Utilities(*values)


def test_the_papers_refined_utilities_come_back_with_their_means_for_other_classes():
    assert outcomes_to_ask("BM", list(TUMOURS)) == list(TUMOURS)
    found = ask(TUMOURS).utilities
    assert found == Utilities(tp=0.9, fn=0.4, fp=0.3, tn=0.65, refined=TUMOURS)
    assert refined_warnings(found) == [
        "Accepting the answer M when it was B is worth more than rejecting it."
    ]


def test_an_outcome_beyond_the_best_or_the_worst_is_doubted():
    state = interview(GENERIC, "tp", "fp", ["lottery"] * 4 + ["sure"] * 5 + ["lottery"])
    assert state.utilities == Utilities(tp=1, fn=0, fp=0, tn=1)
    first, second = filter(None, (question.doubt() for question in state.answered))
    assert first.startswith("The worst outcome")
    assert "was preferred to the best outcome" in second


def test_answers_after_the_last_question_are_refused():
    with pytest.raises(InputError, match="There are 4 answers, but the questions end after 3"):
        interview(GENERIC, "tp", "fp", ["same"] * 4)
