"""Whole ONNX files: of a classifier, a gate, the two together, and a run's model."""

import json
from collections.abc import Sequence

import numpy as np

from demur.errors import InputError
from demur.method.classifiers.base import Classifier
from demur.method.exporting import predictors, rules  # noqa: F401  Each adds its twins.
from demur.method.exporting.evidence import Cases
from demur.method.exporting.graph import Graph, Value, joined, sigmoid
from demur.method.exporting.reading import (
    Said,
    encoded,
    model_outputs,
    plain_probabilities,
    positions,
)
from demur.method.exporting.twins import applied
from demur.method.gate import Gate
from demur.method.model import Model
from demur.values import as_text

_DECISIONS = ("predicted", "rejected", "score")
_KINDS: dict[str, type] = {"i": np.int64, "u": np.int64, "b": np.bool_, "f": np.float64}


def of_classifier(classifier: Classifier) -> bytes:
    graph, classes = Graph(("predicted", "probabilities")), classifier.classes_.tolist()
    proba = _classified(graph, classifier).probabilities
    results = [_labels(proba.first_largest(), classes), (proba, np.float64, len(classes))]
    return graph.to_bytes(results, _notes(classes))


def of_gate(gate: Gate, classifier: Classifier | None = None) -> bytes:
    graph = Graph(_DECISIONS)
    if classifier:
        said = _classified(graph, classifier)
    elif outputs := gate.outputs_:
        said = model_outputs(graph, outputs, as_matrix=outputs.complete)
    else:
        said = plain_probabilities(graph, len(gate.classes_))
    if gate.own_answers_ and not (said.answers or classifier):
        places = {name: place for place, name in enumerate(gate.classes_)}
        said = said._replace(answers=positions(graph, "predicted", places))
    return _deciding(graph, said, gate, gate.labels_)


def of_model(model: Model) -> bytes:
    if model.voting:
        raise InputError(
            "A model that uses voting cannot be exported to ONNX, since each answer depends on the "
            "stream's earlier cases. Deploy it, or run the experiment without voting."
        )
    graph = Graph(_DECISIONS)
    if model.classifier:
        said = _classified(graph, model.classifier)
    else:
        assert model.outputs
        said = model_outputs(graph, model.outputs, as_matrix=False)
    return _deciding(graph, said, model.gate, model.classes, model.second_level)


def _classified(graph: Graph, classifier: Classifier) -> Said:
    return Said(applied(classifier.predictor_, encoded(graph, classifier.features_)))


def _deciding(
    graph: Graph, said: Said, gate: Gate, labels: Sequence[object], second: Gate | None = None
) -> bytes:
    proba, answers, faulty = said
    if answers:
        faulty, answers = (faulty | (answers < 0) if faulty else answers < 0), answers.maximum(0)
    if faulty:  # Any row of probabilities will do, provided that it leads to valid positions.
        proba = faulty.choose(1 / len(labels), proba)
    answers = applied(gate.answering_, proba) if gate.answering_ else answers
    answers = answers or proba.first_largest()
    inputs, groups = (encoded(graph, r) if r else None for r in (gate.features_, gate.groups_))
    scores = applied(gate.rule_, Cases(proba, len(labels), answers, inputs, groups))
    rejected = scores > 0.0
    if second:
        chances = joined(sigmoid(-scores), sigmoid(scores))
        rejected &= ~(applied(second.rule_, Cases(chances, 2, chances.first_largest())) > 0.0)
    if faulty:
        scores, rejected = faulty.choose(np.inf, scores), rejected | faulty
    results = [_labels(answers, labels), (rejected, np.bool_, None), (scores, np.float64, None)]
    return graph.to_bytes(results, _notes(labels))


def _labels(answers: Value, labels: Sequence[object]) -> tuple[Value, type, None]:
    kind = _KINDS.get(np.array(labels).dtype.kind, str)
    names: np.ndarray = np.array(list(map(as_text, labels)) if kind is str else labels, kind)
    return answers.look_up(names), kind, None


def _notes(labels: Sequence[object]) -> dict[str, str]:
    return {"classes": json.dumps(list(map(as_text, labels)))}
