"""Keeping only the best subsets of each size, and a histogram of all the scores."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from demur.method.compiled import kernel
from demur.method.search.lanes import LANES
from demur.method.search.result import Distribution
from demur.method.search.shards import Shard, ShardResult
from demur.method.search.tables import Scale

MAX_TIES = 1000
"""Tied subsets kept for each size: the first ones. The rest are only counted."""

_HISTOGRAM_BITS = 12
_LANE_SIZES = np.bitwise_count(np.arange(LANES))


class Keeper:
    """Sifts consecutive subsets as they are scored."""

    def __init__(self, n_features: int, scale: Scale) -> None:
        self._scale = scale
        self._best = np.full(n_features + 1, scale.lowest, np.int64)
        self._ties = np.zeros(n_features + 1, np.int64)
        self._kept = np.empty((n_features + 1, MAX_TIES, 3), np.int64)
        self._histogram = np.zeros(1 << _HISTOGRAM_BITS, np.int64)

    def sift(self, numbers: range, totals: NDArray[np.int64], counts: NDArray[np.int32]) -> None:
        """Take in the subsets with these `numbers`, which start at a multiple of LANES."""
        start, stop = numbers.start, numbers.stop
        _sift(start, stop, totals, counts, self._best, self._ties, self._kept)
        first = 0 if start else 1  # The empty subset is no candidate.
        lowest, shift = self._scale.lowest, _shift(self._scale)
        _add_to_histogram(totals[first : stop - start], lowest, shift, self._histogram)

    def result(self, shard: Shard) -> ShardResult:
        sizes, places = np.nonzero(np.arange(MAX_TIES) < self._ties[:, None])
        kept = self._kept[sizes, places]
        counts = kept[:, 1:].T.astype(np.int32)
        return ShardResult(
            shard, self._best[sizes], counts, kept[:, 0], self._ties, self._histogram
        )


def merge(shard: Shard, parts: Sequence[ShardResult]) -> ShardResult:
    """What `shard` keeps, given what its parts kept, in any order."""
    sizes = [np.bitwise_count(part.numbers) for part in parts]
    bests = np.full((len(parts), len(parts[0].ties)), np.iinfo(np.int64).min)
    for best, size, part in zip(bests, sizes, parts, strict=True):
        best[size] = part.totals
    best = bests.max(axis=0)
    ties = np.where(bests == best, [part.ties for part in parts], 0).sum(axis=0)

    numbers = np.concatenate([part.numbers for part in parts])
    totals = np.concatenate([part.totals for part in parts])
    counts = np.concatenate([part.counts for part in parts], axis=1)
    size = np.concatenate(sizes)
    tied = np.flatnonzero(totals == best[size])
    tied = tied[np.lexsort((numbers[tied], size[tied]))]
    place = np.arange(len(tied)) - np.searchsorted(size[tied], size[tied])
    kept = tied[place < MAX_TIES]
    kept = kept[np.argsort(numbers[kept])]
    histogram = np.sum([part.histogram for part in parts], axis=0)
    return ShardResult(shard, totals[kept], counts[:, kept], numbers[kept], ties, histogram)


def distribution(histogram: NDArray[np.int64], scale: Scale) -> Distribution:
    occupied, shift = np.flatnonzero(histogram), _shift(scale)
    low = scale.lowest + (occupied << shift)
    high = np.minimum(low + (1 << shift) - 1, scale.highest)
    return Distribution(scale.scores(low), scale.scores(high), histogram[occupied])


def _shift(scale: Scale) -> int:
    """A bin spans 2^shift totals: as few as let the histogram cover all that are possible."""
    return max(0, (scale.highest - scale.lowest).bit_length() - _HISTOGRAM_BITS)


@kernel
def _sift(
    start: int,
    stop: int,
    totals: NDArray[np.int64],
    counts: NDArray[np.int32],
    best: NDArray[np.int64],
    ties: NDArray[np.int64],
    kept: NDArray[np.int64],
) -> None:
    for first in range(start, stop, LANES):
        line_size, bits = 0, first
        while bits:
            line_size, bits = line_size + 1, bits & (bits - 1)
        for lane in range(0 if first else 1, min(LANES, stop - first)):
            at, size = (
                np.uintp(first - start + lane),
                np.uintp(line_size + _LANE_SIZES[np.uintp(lane)]),
            )
            if totals[at] < best[size]:
                continue
            if totals[at] > best[size]:
                best[size], ties[size] = totals[at], 0
            if ties[size] < MAX_TIES:
                kept[size, ties[size], 0] = first + lane
                kept[size, ties[size], 1] = counts[0, at]
                kept[size, ties[size], 2] = counts[1, at]
            ties[size] += 1


@kernel
def _add_to_histogram(
    totals: NDArray[np.int64], lowest: int, shift: int, histogram: NDArray[np.int64]
) -> None:
    for at in range(len(totals)):
        histogram[np.uintp((totals[at] - lowest) >> shift)] += 1
