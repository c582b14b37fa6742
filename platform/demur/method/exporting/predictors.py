"""Demur's classifiers: from encoded features to probabilities."""

import numpy as np

from demur.method.arrays import Integers
from demur.method.blending.discriminant import DEGREES_OF_FREEDOM, Discriminant
from demur.method.blending.extra_trees import ExtraTrees
from demur.method.blending.fourier import FourierRidge
from demur.method.blending.pooling import Blend
from demur.method.classifiers.histogram_nb import Histograms
from demur.method.classifiers.margins import MarginPredictor
from demur.method.exporting.graph import Value, joined, softmax
from demur.method.exporting.parts import leaves
from demur.method.exporting.twins import applied, exports
from demur.method.fixed_point import SCALE


@exports(Histograms)
def _histograms(model: Histograms, values: Value) -> Value:
    terms = applied(model.bins, values).look_up(model.terms / SCALE)
    return softmax(terms.op("ReduceSum", [1], keepdims=0) + model.priors / SCALE)


@exports(MarginPredictor)
def _margins(model: MarginPredictor, values: Value) -> Value:
    margins = values.filled(0.0)
    if model.model is not None:
        columns = applied(model.standardiser, values) if model.standardiser else values
        given = applied(model.model, columns)
        margins = joined(margins, given) if len(model.model.intercepts) == 1 else given
    return _among_all(softmax(margins), model.present, model.n_classes)


@exports(Blend)
def _blend(blend: Blend, values: Value) -> Value:
    columns = applied(blend.standardiser, values)
    pooled = values.filled(np.zeros(len(blend.present)))
    for member in blend.members:
        read = columns if member.features is None else values.columns(*member.features)
        pooled += float(member.weight) * (applied(member.predictor, read) + member.floor).log()
    return _among_all(softmax(pooled), blend.present, blend.n_classes)


@exports(Discriminant)
def _discriminant(model: Discriminant, values: Value) -> Value:
    deviations, width = (
        applied(model.deviations, applied(model.axes, values)),
        len(model.axes.intercepts),
    )
    by_class = (deviations * deviations).op("Reshape", [0, len(model.log_heights), width])
    squares = by_class.op("ReduceSum", [2], keepdims=0)
    falloff = (DEGREES_OF_FREEDOM + width) / 2 * (squares / DEGREES_OF_FREEDOM).log1p()
    return softmax(model.log_heights - falloff)


@exports(FourierRidge)
def _fourier(model: FourierRidge, values: Value) -> Value:
    """A cosine is a sine a quarter turn on, and runtimes have only the sine for doubles."""
    count = len(model.phases.intercepts)
    phases = applied(model.phases, values).columns(*np.repeat(np.arange(count), 2))
    return softmax(applied(model.margins, (phases + np.tile([np.pi / 2, 0], count)).op("Sin")))


@exports(ExtraTrees)
def _extra_trees(trees: ExtraTrees, values: Value) -> Value:
    places, tested = np.arange(len(trees.columns)), trees.columns.astype(np.int64)
    children = np.column_stack([places + 1, places + trees.jumps, places + 1])
    cuts = trees.numbers.astype(np.float64)
    nodes = leaves(values, trees.roots.astype(np.int64), tested, cuts, children)
    # A leaf of several classes is a run of nodes. Each run ends in one more, which adds nothing.
    goes_on = (tested < 0) & (trees.jumps > 0)
    tables = (
        np.append((-1 - tested).clip(0), 0).astype(np.int32),
        np.append(trees.numbers, np.float32(0)),
        np.append(np.where(goes_on, places + 1, len(places)), len(places)).astype(np.int32),
    )
    class_of, share_of, next_of = map(values.graph.constant, tables)
    votes = values.filled(np.zeros(trees.n_classes))
    for _ in range(np.diff(np.flatnonzero(~goes_on), prepend=-1).max()):
        shares = nodes.look_up(share_of).cast(np.float64) / float(len(trees.roots))
        votes = votes.op(
            "ScatterElements", nodes.look_up(class_of), shares, axis=1, reduction="add"
        )
        nodes = nodes.look_up(next_of)
    return votes


def _among_all(proba: Value, present: Integers, n_classes: int) -> Value:
    """The classes that had no rows get 0."""
    places = np.full(n_classes, len(present))
    places[present] = np.arange(len(present))
    return joined(proba, proba.filled(0.0)).columns(*places)
