"""Checking that a loaded model's arrays fit together, since the kernels trust every index in them.

Each function takes a part and the width of the rows that it will be given, and returns the width of
what it gives. A misfit is a ValueError. Parts of other packages answer for themselves.
"""

from functools import singledispatch

import numpy as np

from demur.method.answering import AnswerCut, BestWorth
from demur.method.blending.discriminant import Discriminant
from demur.method.blending.extra_trees import ExtraTrees
from demur.method.blending.fourier import FourierRidge
from demur.method.blending.pooling import Blend
from demur.method.classifiers.base import Classifier, Predictor
from demur.method.classifiers.forest import Forest
from demur.method.classifiers.histogram_nb import Histograms
from demur.method.classifiers.linear import Linear, Standardiser
from demur.method.classifiers.margins import MarginPredictor
from demur.method.decision import AnswerRule, Rule, Shifted
from demur.method.gate import Gate
from demur.method.gates.bayes import BayesRule
from demur.method.gates.expected_gain import GainThreshold
from demur.method.gates.learned import LearnedRule
from demur.method.gates.threshold import ClassThresholds, RelativeDoubt
from demur.method.groups import Combinations, CutByGroup
from demur.method.histograms import Bins
from demur.method.model import Model


def check_model(model: Model) -> Model:
    check_gate(model.gate)
    _require(len(model.classes) == len(model.gate.classes_))
    if model.classifier:
        check_classifier(model.classifier, model.gate)
    else:
        _require(model.outputs is not None and len(model.outputs.classes) == len(model.classes))
    if model.second_level:
        _check_rule(model.second_level.rule_, 2, 0)
    return model


def check_classifier(classifier: Classifier, gate: Gate | None = None) -> Classifier:
    classes, predictor = len(classifier.classes_), classifier.predictor_
    _require(isinstance(predictor, Predictor) and (not gate or len(gate.classes_) == classes))
    _require(_width(predictor, len(classifier.features_.names)) in (classes, None))
    return classifier


def check_gate(gate: Gate) -> Gate:
    classes, answering = len(gate.classes_), gate.answering_
    _require(classes == len(gate.labels_) >= 2 and isinstance(answering, AnswerRule | None))
    _require(not isinstance(answering, AnswerCut) or classes == 2)
    _require(not isinstance(answering, BestWorth) or answering.worth.shape == (classes, classes))
    _check_rule(gate.rule_, classes, len(gate.input_names_))
    return gate


def _check_rule(rule: object, classes: int, inputs: int) -> None:
    _require(isinstance(rule, Rule))
    if isinstance(rule, Shifted | RelativeDoubt | CutByGroup):
        _check_rule(rule.rule, classes, inputs)
    if isinstance(rule, CutByGroup):
        _shaped((Combinations(rule.columns).count,), rule.cuts)
    elif isinstance(rule, ClassThresholds):
        _shaped((classes,), rule.cuts)
    elif isinstance(rule, GainThreshold):
        _shaped((classes, classes), rule.gains)
        _shaped((classes,), rule.otherwise)
    elif isinstance(rule, BayesRule):
        _shaped((_cells(rule.bins, len(rule.metafeatures)),), rule.terms)
        _shaped((classes,), rule.signs, rule.cuts)
    elif isinstance(rule, LearnedRule):
        _check_learned(rule, classes, inputs)


def _check_learned(rule: LearnedRule, classes: int, inputs: int) -> None:
    layout, ridge, slots = rule.evidence, rule.evidence.opinion, len(rule.evidence.gains)
    _shaped((classes,), _within(layout.slots, slots))
    _shaped((slots, slots), layout.gains)
    _shaped((len(layout.input_names),), _within(layout.sources, inputs))
    if ridge is None:
        raise ValueError("its gate lacks a part")
    axes = _width(ridge.standardiser, width := layout.blocks.end)
    _shaped((axes,), ridge.stretch)
    _require(ridge.landmarks.ndim == 2 and len(ridge.landmarks) == axes)
    _require(_width(ridge.regression, ridge.landmarks.shape[1]) == slots)
    scaled = _width(rule.standardiser, width)
    margins = [
        _width(*each) for each in ((rule.logistic, scaled), (rule.boosted, width)) if each[0]
    ]
    _require(set(margins) == {1})


@singledispatch
def _width(part: object, given: int | None) -> int | None:
    _require(isinstance(part, Predictor))
    return None


@_width.register
def _(part: Linear, given: int) -> int:
    _shaped((given, *part.intercepts.shape), part.weights)
    _require(part.weights.ndim == 2)
    return len(part.intercepts)


@_width.register
def _(part: Standardiser, given: int) -> int:
    _shaped(_within(part.sources, given).shape, part.categories, part.centres, part.scales)
    return len(part.sources)


@_width.register
def _(part: Forest, given: int) -> int:
    nodes = len(_within(part.columns + 1, given + 1))
    _shaped((nodes,), part.numbers, part.missing_right)
    _shaped((nodes, 2), part.children)
    _within(part.roots, nodes)
    _within(part.children.ravel(), nodes)
    # Each step leads further on, so that every path ends.
    _require((part.children > np.arange(nodes)[:, None])[part.columns >= 0].all())
    _require(part.intercepts.ndim == 1 and len(part.intercepts) > 0)
    return len(part.intercepts)


@_width.register
def _(part: ExtraTrees, given: int) -> int:
    nodes = len(_within(part.columns + part.n_classes, given + part.n_classes))
    _shaped((nodes,), part.numbers, _within(part.jumps, nodes))
    _within(part.roots, nodes)
    splits, goes_on = part.columns >= 0, np.flatnonzero((part.columns < 0) & (part.jumps > 0))
    _within((np.arange(nodes) + part.jumps)[splits], nodes)
    _require((part.jumps[splits] > 0).all() and not splits[_within(goes_on + 1, nodes)].any())
    return part.n_classes


@_width.register
def _(part: Histograms, given: int) -> int:
    _shaped((_cells(part.bins, given), *part.priors.shape), part.terms)
    return len(part.priors)


@_width.register
def _(part: MarginPredictor, given: int) -> int:
    present = len(_within(part.present, part.n_classes))
    if part.model is not None:
        read = _width(part.standardiser, given) if part.standardiser else given
        _require(_width(part.model, read) == (1 if present == 2 else present))
    return part.n_classes


@_width.register
def _(part: Discriminant, given: int) -> int:
    _width(part.deviations, _width(part.axes, given))
    _require(part.log_heights.ndim == 1 and len(part.log_heights) > 0)
    return len(part.log_heights)


@_width.register
def _(part: FourierRidge, given: int) -> int | None:
    return _width(part.margins, 2 * (_width(part.phases, given) or 0))


@_width.register
def _(part: Blend, given: int) -> int:
    scaled = _width(part.standardiser, given)
    for member in part.members:
        read = scaled if member.features is None else len(_within(member.features, given))
        _require(_width(member.predictor, read) == len(_within(part.present, part.n_classes)))
    return part.n_classes


def _cells(bins: Bins, features: int) -> int:
    _shaped((features + 1,), _within(bins.starts, len(bins.edges) + 1))
    _require(bins.edges.ndim == 1 and bins.starts[0] == 0 and (bins.sizes > 0).all())
    return 1 + int(bins.sizes.sum())


def _within(positions: np.ndarray, past: int) -> np.ndarray:
    _require(positions.ndim == 1 and positions.dtype.kind == "i")
    _require(((positions >= 0) & (positions < past)).all())
    return positions


def _shaped(shape: tuple[int | None, ...], *arrays: np.ndarray) -> None:
    _require(all(array.shape == shape and array.dtype.kind in "fib" for array in arrays))


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("its parts do not fit together")
