"""A graph's inputs: a table's columns, and a model's outputs in the shape that they were fitted."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from demur.method.exporting.graph import Graph, Value, joined, sigmoid
from demur.method.features import Features
from demur.outputs.scales import TOLERANCE
from demur.outputs.shape import Outputs
from demur.values import Spellings, spellings_of


class Said(NamedTuple):
    """The twin of `Scored`. A graph cannot refuse, so it marks the rows that Demur would."""

    probabilities: Value
    answers: Value | None = None
    faulty: Value | None = None


def encoded(graph: Graph, features: Features) -> Value:
    """An array of numbers is the one input `inputs`. Otherwise each column has its own."""
    if not features.named and not any(features.categorical):
        return graph.input("inputs", np.float64, len(features.names))

    def column(name: str, categories: tuple[str, ...] | None) -> Value:
        if categories is None:
            return graph.input(name, np.float64)
        found = positions(graph, name, {text: place for place, text in enumerate(categories)})
        return found.op("Less", 0).choose(np.nan, found.cast(np.float64))

    return joined(*map(column, features.names, features.categories))


def positions(graph: Graph, name: str, known: dict[str, int]) -> Value:
    """The place of each text of an input, in its usual spellings, and −1 for any other."""
    texts, spellings = graph.input(name, str), Spellings(known)
    if not known:
        return texts.filled(-1)
    places = {text: known[found] for text in _spellings(known) if (found := spellings.match(text))}
    return texts.op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(places | known),
        values_int64s=list((places | known).values()),
        default_int64=-1,
    )


def plain_probabilities(graph: Graph, classes: int) -> Said:
    return _normalised(graph.input("probabilities", np.float64, classes), 1.0, 1e-9)


def model_outputs(graph: Graph, outputs: Outputs, *, as_matrix: bool) -> Said:
    """Scores are on the scale of the fit. `as_matrix`, they are the one input `probabilities`."""
    places = {name: place for place, name in enumerate(outputs.classes)}
    places |= {own: places[name] for own, name in outputs.aliases.items()}
    named = {name: positions(graph, name, places) for name in outputs.class_columns}
    answers = named.get(outputs.predicted or "")
    if as_matrix:
        scores = graph.input("probabilities", np.float64, len(outputs.scores))
    elif outputs.scores:
        scores = joined(*(graph.input(name, np.float64) for name in outputs.scores))
    else:
        scores = named[outputs.named[0]].filled(np.ones(len(outputs.named)))
    if outputs.complete:
        return _complete(scores, outputs)._replace(answers=answers)

    given = abs(scores) < np.inf
    faulty = ~given.any() if outputs.partial else (~given).any()
    if outputs.scores:
        scores, outside = _each_alone(scores, outputs)
        faulty |= outside
    classes, known = np.arange(len(outputs.classes)), scores
    if outputs.form == "one score":
        known = graph.op("Where", classes == places[outputs.positive or ""], scores, np.nan)
    elif outputs.form == "best few":
        known = scores.filled(np.full(len(classes), np.nan))
        for rank, name in reversed(list(enumerate(outputs.named))):
            known = named[name].equals(classes).choose(scores.columns(rank), known)
        faulty |= named[outputs.named[0]] < 0
        answers = answers or joined(*map(named.__getitem__, outputs.named)).at(_best(scores))
    if outputs.partial:
        answers = answers or _best(known)
    rest = 1.0 - known.columns(1, 0) if len(classes) == 2 else 0.0
    return Said(known.is_missing().choose(rest, known), answers, faulty)


def _complete(scores: Value, outputs: Outputs) -> Said:
    if outputs.scale in ("logits", "log-probabilities"):
        odds = (scores - scores.largest()).exp()
        sums = odds.ascending(len(outputs.scores)).total()
        return Said(odds / sums, faulty=(~(abs(scores) < np.inf)).any())
    whole = 100.0 if outputs.scale == "percentages" else 1.0
    tolerance = np.finfo(np.float64).max if outputs.scale == "scores" else TOLERANCE
    return _normalised(scores, whole, 1e-12, tolerance, scores.ascending(len(outputs.scores)))


def _normalised(
    scores: Value,
    whole: float,
    rounding: float,
    tolerance: float = TOLERANCE,
    added: Value | None = None,
) -> Said:
    sums = (added or scores).total()
    error = abs(sums / whole - 1.0)
    faulty = (~(scores >= 0.0)).any() | ~((error <= tolerance + rounding) & (sums > 0.0))
    return Said((scores / (error > rounding).choose(sums, whole)).minimum(1.0), faulty=faulty)


def _each_alone(scores: Value, outputs: Outputs) -> tuple[Value, Value]:
    """The scores as probabilities, and the rows that have one out of range."""
    if outputs.calibration:
        scores = sigmoid(outputs.calibration[0] * scores + outputs.calibration[1])
    elif outputs.scale == "percentages":
        scores = scores / 100.0
    elif outputs.scale in ("logits", "log-probabilities"):
        scores = sigmoid(scores) if outputs.scale == "logits" and outputs.positive else scores.exp()
    return (scores > 1.0).choose(1.0, scores), ((scores < 0.0) | (scores > 1 + TOLERANCE)).any()


def _best(scores: Value) -> Value:
    return scores.is_missing().choose(-np.inf, scores).first_largest()


def _spellings(texts: Iterable[str]) -> list[str]:
    cases = (str, str.lower, str.upper, str.capitalize, str.title)
    return [case(other) for text in texts for other in spellings_of(text) for case in cases]
