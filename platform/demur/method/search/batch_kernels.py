"""Kernels that score a batch of arbitrary subsets, of any number of features.

The subsets of a batch are mostly alike. So the features in `common` are summed once, and subset s
then costs only its differences from them: `changes[edges[s]:edges[s + 1]]`, each a feature to take
out if it is common and to put in otherwise. Both kernels add rows `first` to `last` to the results.
"""

import numpy as np
from numpy.typing import NDArray

from demur.method.compiled import kernel

TILE = 1024
"""Rows whose sums stay in the first-level cache."""


@kernel
def batch_cuts(
    terms: NDArray[np.int16],
    cuts: NDArray[np.int32],
    units: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    common: NDArray[np.bool_],
    changes: NDArray[np.intp],
    edges: NDArray[np.intp],
    first: int,
    last: int,
    totals: NDArray[np.int64],
    counts: NDArray[np.int32],
) -> None:
    base, sums = np.empty(TILE, np.int32), np.empty(TILE, np.int32)
    for start in range(first, last, TILE):
        stop = min(start + TILE, last)
        tile_cuts, tile_units, tile_kinds = cuts[start:stop], units[start:stop], kinds[start:stop]
        for row in range(stop - start):
            base[row] = -tile_cuts[row]
        for feature in range(len(terms)):
            if common[feature]:
                _add(base, base, terms[feature, start:stop], 1)
        for subset in range(len(totals)):
            source = base
            for at in range(edges[subset], edges[subset + 1]):
                feature = changes[at]
                _add(sums, source, terms[feature, start:stop], -1 if common[feature] else 1)
                source = sums
            total, n_marked, n_second = np.int64(0), 0, 0
            for row in range(stop - start):
                marked = source[row] > 0
                total += np.int32(tile_units[row] * marked)
                n_marked += marked
                n_second += tile_kinds[row] & marked
            totals[subset] += total
            counts[0, subset] += n_marked - n_second
            counts[1, subset] += n_second


@kernel
def batch_classes(
    terms: NDArray[np.int16],
    priors: NDArray[np.int32],
    truth: NDArray[np.int32],
    groups: NDArray[np.intp],
    payoffs: NDArray[np.int32],
    common: NDArray[np.bool_],
    changes: NDArray[np.intp],
    edges: NDArray[np.intp],
    first: int,
    last: int,
    totals: NDArray[np.int64],
    counts: NDArray[np.int32],
) -> None:
    base, sums = np.empty((len(priors), TILE), np.int32), np.empty(TILE, np.int32)
    best, predicted = np.empty(TILE, np.int32), np.zeros(TILE, np.int32)
    for start in range(first, last, TILE):
        stop = min(start + TILE, last)
        tile_truth, tile_groups = truth[start:stop], groups[start:stop]
        for k in range(len(priors)):
            for row in range(stop - start):
                base[k, row] = priors[k, start + row]
            for feature in range(len(terms)):
                if common[feature]:
                    _add(base[k], base[k], terms[feature, k, start:stop], 1)
        for subset in range(len(totals)):
            best[:] = np.iinfo(np.int32).min
            for k in range(len(priors)):
                source = base[k]
                for at in range(edges[subset], edges[subset + 1]):
                    feature = changes[at]
                    _add(sums, source, terms[feature, k, start:stop], -1 if common[feature] else 1)
                    source = sums
                _take_lead(best, predicted, source[: stop - start], k)
            total = n_right = 0
            for row in range(stop - start):
                total += payoffs[np.uintp(tile_groups[row]), np.uintp(predicted[row])]
                n_right += predicted[row] == tile_truth[row]
            totals[subset] += total
            counts[0, subset] += n_right


@kernel
def _add(
    sums: NDArray[np.int32], source: NDArray[np.int32], terms: NDArray[np.int16], sign: int
) -> None:
    for row in range(len(terms)):
        sums[row] = source[row] + np.int16(sign * terms[row])


@kernel
def _take_lead(
    best: NDArray[np.int32], predicted: NDArray[np.int32], sums: NDArray[np.int32], k: int
) -> None:
    """Predict class k wherever it beats all the classes before it."""
    for row in range(len(sums)):
        predicted[row] = max(predicted[row] * (k > 0), k * (sums[row] > best[row]))
        best[row] = max(best[row], sums[row])
