import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.method.histograms import MISSING, Bins, fill_totals, numeric_edges

BINNINGS = ["equal-width", "quantile"]


def occupied(values, edges):
    return len(np.unique(Bins.of([edges]).cells(np.array(values, dtype=float)[:, None])))


@pytest.mark.parametrize("binning", BINNINGS)
@pytest.mark.parametrize(
    "values",
    [[0.0] * 999 + [3.15], [0.2] + [1.0] * 999, [0.3, 0.1 + 0.2], [1.0] * 50_001 + [2.0, 1.0]],
    ids=["ties at the bottom", "ties at the top", "neighbouring floats", "one among very many"],
)
def test_two_values_keep_two_bins(values, binning):
    assert occupied(values, numeric_edges(np.array(values), 16, binning)) == 2


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.just(1.0), min_size=1),
    st.sampled_from([2, 3, 16, 512]),
    st.sampled_from(BINNINGS),
)
def test_edges_rise_strictly_and_only_a_constant_is_one_bin(values, bins, binning):
    edges = numeric_edges(np.array(values), bins, binning)
    assert (edges[1:] > edges[:-1]).all()
    assert len(edges) < bins
    assert (occupied(values, edges) > 1) == (len(set(values)) > 1) == (len(edges) > 0)


def test_where_the_edges_fall():
    values = np.array([0, 1, 2, 3, 4, 5, 6, 100, np.nan, np.inf])
    assert numeric_edges(values, 4, "equal-width").tolist() == [25, 50, 75]
    assert numeric_edges(values, 4, "quantile").tolist() == [1.5, 3.5, 5.5]


@pytest.mark.parametrize("n_edges", [0, 1, 15, 500])
def test_both_kernels_agree_with_numpy(n_edges):
    random = np.random.default_rng(n_edges)
    edges = [np.sort(random.normal(size=size)) for size in (3, n_edges)]
    column = np.concatenate([random.normal(size=600), *edges, [np.nan, np.inf, -np.inf]])
    values = np.column_stack([column, column[::-1]])
    found = [np.searchsorted(e, v, side="right") for e, v in zip(edges, values.T, strict=True)]
    expected = np.where(np.isnan(values), MISSING, np.column_stack(found) + np.array([1, 5]))
    bins, table = Bins.of(edges), random.integers(99, size=(n_edges + 6, 3)).astype(float)
    np.testing.assert_array_equal(bins.cells(values), expected)
    totals = np.empty((len(values), 3))
    fill_totals(totals, values, bins.edges, bins.starts, table, np.ones(3))
    np.testing.assert_array_equal(totals, table[expected].sum(1) + 1)
