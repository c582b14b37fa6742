"""What is saved of a fitted gate. Saved models hold these names, so they never change."""

from sklearn.base import BaseEstimator

from demur.method.gates.base import GATES
from demur.method.limits.terms import LimitsKept
from demur.method.money import utilities_from
from demur.method.state import State, from_state, to_state
from demur.outputs.shape import Outputs

_STORED = ("kind_", "classes_", "columns_", "features_", "rule_", "selection_score_", "notes_")
_STORED_IF_SET = {
    "own_answers_": False,
    "answering_": None,
    "groups_": None,
    "limits_": LimitsKept(),
}
"""What model file 1 lacks, with the values that stand for that."""


def gate_state(gate: BaseEstimator) -> State:
    parameters = {name: to_state(value) for name, value in gate.get_params().items()}
    parameters["candidates"] = list(gate.candidates)
    names = (*_STORED, *_STORED_IF_SET, "labels_")
    fitted = {name: to_state(getattr(gate, name)) for name in names}
    fitted["outputs_"] = gate.outputs_ and gate.outputs_.model_dump(mode="json")
    return {"parameters": parameters | {"utilities": gate.utilities.to_dict()}} | fitted


def stored_parameters(state: State) -> State:
    given: State = state["parameters"]
    candidates = tuple(given.get("candidates", ()))
    return given | {"utilities": utilities_from(given["utilities"]), "candidates": candidates}


def stored_fit(state: State) -> State:
    """The fitted gate's attributes, by name."""
    kind = GATES[state["kind_"]]
    given = _STORED_IF_SET | {"labels_": state["classes_"]} | state
    fitted = {name: from_state(given[name]) for name in (*_STORED, *_STORED_IF_SET, "labels_")}
    fitted["outputs_"] = Outputs(**shape) if (shape := state.get("outputs_")) else None
    return fitted if kind.reads_inputs else fitted | {"features_": None}
