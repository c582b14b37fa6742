"""The parts that classifiers and gates share: linear models, scaling, trees and histograms."""

import numpy as np

from demur.method.arrays import Floats, Integers
from demur.method.blending import columns
from demur.method.blending.columns import SoftStandardiser
from demur.method.classifiers.forest import Forest
from demur.method.classifiers.linear import MOST_DEVIATIONS, Linear, Standardiser
from demur.method.exporting.graph import Value
from demur.method.exporting.twins import exports
from demur.method.histograms import MISSING, Bins


@exports(Linear)
def _linear(model: Linear, values: Value) -> Value:
    return values.op("MatMul", model.weights).op("Add", model.intercepts)


@exports(Standardiser, SoftStandardiser)
def _standardised(scaling: Standardiser, values: Value) -> Value:
    read = values.columns(*scaling.sources)
    z = (read - scaling.centres) / scaling.scales
    z, matches = z.is_missing().choose(0.0, z), read.equals(scaling.categories)
    if isinstance(scaling, SoftStandardiser):
        linear = columns.LINEAR_DEVIATIONS
        squashed = linear + (abs(z).minimum(columns.LARGEST).maximum(linear) - linear).log1p()
        z = (abs(z) > linear).choose(z.op("Sign") * squashed, z)
        matches |= read.is_missing() & (scaling.categories == columns.MISSING)
    else:
        z = z.maximum(-MOST_DEVIATIONS).minimum(MOST_DEVIATIONS)
    return values.graph.op("Where", np.isnan(scaling.categories), z, matches.cast(np.float64))


@exports(Forest)
def _forest(forest: Forest, values: Value) -> Value:
    margins, width = values.filled(forest.intercepts), len(forest.intercepts)
    if not len(forest.roots):
        return margins
    reached = leaves(values, forest.roots, forest.columns, forest.numbers, forest.arrays[2][:, 1:])
    by_round = reached.look_up(forest.numbers).op("Reshape", [0, len(forest.roots) // width, width])
    return margins.op("Add", by_round.op("ReduceSum", [1], keepdims=0))


def leaves(
    values: Value, roots: Integers, tested: Integers, cuts: Floats, children: np.ndarray
) -> Value:
    """The leaf that each row reaches in each tree, one level at a time.

    A leaf tests a column below 0. `children` are a node's for a low, a high and a missing value.
    """
    ends = tested < 0
    children = np.where(ends[:, None], np.arange(len(ends))[:, None], children).astype(np.int32)
    tables = tested.clip(0).astype(np.int32), cuts.astype(np.float64), children.ravel()
    column_of, cut_of, child_of = map(values.graph.constant, tables)
    nodes, level = values.filled(roots.astype(np.int32)), roots
    while len(level := level[~ends[level]]):
        value = values.at(nodes.look_up(column_of))
        way = (value > nodes.look_up(cut_of)).cast(np.int32)
        way = value.is_missing().choose(np.int32(2), way)
        nodes, level = (nodes * np.int32(3) + way).look_up(child_of), children[level, :2].ravel()
    return nodes


@exports(Bins)
def _cells(bins: Bins, values: Value) -> Value:
    """A binary search in all the columns at once."""
    edges = values.graph.constant(np.append(bins.edges, np.inf))
    low, ends = values.filled(bins.starts[:-1]), bins.starts[1:]
    for power in reversed(range(int(bins.sizes.max() - 1).bit_length())):
        further = (low + 2**power).minimum(ends)
        low = ((further - 1).look_up(edges) <= values).choose(further, low)
    return values.is_missing().choose(MISSING, low + 1 + np.arange(len(ends)))
