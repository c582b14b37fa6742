"""Kernels that score consecutive subsets, within one block of 2^16.

A subset's number has three parts. The low 8 bits pick a *lane*, the next 8 a *line*, and the rest
the block. A row's sum is then (its block's sum) + (its line's sum) + (its lane's sum), and the last
two are looked up in tables of 256. So a whole line of subsets costs a few vector instructions, and
none at all when the least and the greatest lane give the same answer.

The kernels fill `totals[line, lane]`, or arrays of counts of that shape, from subset `start` on.
"""

import numpy as np
from numpy.typing import NDArray

from demur.method.compiled import kernel
from demur.method.search.lanes import LANES, count_below, highest_sum, sum_masked, take_one_if_above

BLOCK = LANES * LANES

_BITS = np.arange(8)
_MASKS16 = -(np.arange(LANES) >> _BITS[:, None] & 1).astype(np.int16)
_MASKS32 = _MASKS16.astype(np.int32)

_TILE = 48  # Rows whose lane tables fit the first-level cache together.
_MAX_PENDING = 2**15 - 1 - _TILE  # Rows that int16 counters can take before the next tile.
_CLASS_BITS = 15
_CLASS_MASK = 2**_CLASS_BITS - 1

MAX_CLASSES = 2**_CLASS_BITS
"""The most classes whose numbers fit the low bits of `block_classes`' keys."""


@kernel
def block_cuts(
    terms: NDArray[np.int16],
    cuts: NDArray[np.int32],
    units: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    order: NDArray[np.intp],
    start: int,
    totals: NDArray[np.int64],
    counts: tuple[NDArray[np.int32], NDArray[np.int32]],
) -> None:
    """Score a `CutTable`. Like rows are counted in int16, a tile at a time, and weighed once."""
    n_features, first_line = len(terms), start // LANES % LANES
    against = np.zeros(16, np.int16)  # Minus the row's terms: it is marked if they sum below -cut.
    lane_terms, line_terms = against[:8], against[8:]
    lane_sums, line_sums = np.empty((_TILE, LANES), np.int16), np.empty((_TILE, LANES), np.int16)
    bounds = np.empty((3, _TILE), np.int32)
    pending, pending_lines = np.zeros(totals.shape, np.int16), np.zeros(len(totals), np.int32)
    n_tiled = n_pending = n_sure = 0

    for position, row in enumerate(order):
        limit = -cuts[row]
        for feature in range(16, n_features):
            limit += terms[feature, row] * (start >> feature & 1)
        for feature in range(min(16, n_features)):
            against[feature] = -terms[feature, row]
        lane_least, lane_most = _extremes(lane_terms)
        line_least, line_most = _extremes(line_terms)
        if lane_most + line_most < limit:
            n_sure += 1
        elif lane_least + line_least < limit:
            sum_masked(lane_sums, n_tiled, _MASKS16, _BITS, lane_terms, 8)
            sum_masked(line_sums, n_tiled, _MASKS16, _BITS, line_terms, 8)
            bounds[0, n_tiled], bounds[1, n_tiled], bounds[2, n_tiled] = (
                limit,
                lane_least,
                lane_most,
            )
            n_tiled += 1

        after = order[min(position + 1, len(order) - 1)]
        last = after == row or units[after] != units[row] or kinds[after] != kinds[row]
        if n_tiled == _TILE or (last and n_tiled):
            _count_tile(lane_sums, line_sums, bounds, n_tiled, first_line, pending, pending_lines)
            n_pending, n_tiled = n_pending + n_tiled, 0
        if n_pending > _MAX_PENDING or (last and n_pending + n_sure):
            _weigh(pending, pending_lines, n_sure, units[row], totals, counts[kinds[row]])
            n_pending = n_sure = 0


@kernel
def _extremes(terms: NDArray[np.integer]) -> tuple[int, int]:
    """The least and the greatest sum of any subset of eight terms."""
    least = most = 0
    for feature in range(8):
        least += min(terms[feature], 0)
        most += max(terms[feature], 0)
    return least, most


@kernel
def _count_tile(
    lane_sums: NDArray[np.int16],
    line_sums: NDArray[np.int16],
    bounds: NDArray[np.int32],
    n_rows: int,
    first_line: int,
    pending: NDArray[np.int16],
    pending_lines: NDArray[np.int32],
) -> None:
    """Count a tile's marked rows: in `pending_lines` if a whole line marks one, else by lane."""
    rows, limits = np.empty(_TILE + 1, np.intp), np.empty(_TILE + 1, np.int16)
    for line in range(len(pending)):
        n_open = n_sure = 0
        for row in range(n_rows):
            limit = bounds[0, row] - line_sums[row, np.uintp(first_line + line)]
            rows[np.uintp(n_open)], limits[np.uintp(n_open)] = row, limit
            n_sure += limit > bounds[2, row]
            n_open += limit > bounds[1, row]
            n_open -= limit > bounds[2, row]
        pending_lines[line] += n_sure
        count_below(pending, line, lane_sums, rows, limits, n_open)


@kernel
def _weigh(
    pending: NDArray[np.int16],
    pending_lines: NDArray[np.int32],
    n_sure: int,
    units: int,
    totals: NDArray[np.int64],
    counts: NDArray[np.int32],
) -> None:
    """Move the counts of like rows into the results."""
    for line in range(len(pending)):
        whole_line = pending_lines[line] + n_sure
        pending_lines[line] = 0
        for lane in range(LANES):
            marked = np.int32(pending[line, lane] + whole_line)
            totals[line, lane] += marked * units
            counts[line, lane] += marked
            pending[line, lane] = 0


@kernel
def block_accuracy(
    terms: NDArray[np.int16],
    priors: NDArray[np.int32],
    truth: NDArray[np.int32],
    start: int,
    right: NDArray[np.int32],
) -> None:
    """Count the right rows of a `ClassTable`, which needs no winner: only whether a rival leads.

    A rival's lead over the actual class, on eight features, fits an int16.
    """
    n_classes, first_line = len(priors), start // LANES % LANES
    lane_sums, limits = (
        np.empty((n_classes, LANES), np.int16),
        np.empty((n_classes, LANES), np.int16),
    )
    is_open, lost = np.empty((n_classes, LANES), np.uint8), np.empty(LANES, np.uint8)
    rivals, bars = np.empty(n_classes + 1, np.intp), np.empty(n_classes + 1, np.int16)
    scored, beaten = np.zeros(len(right), np.int32), np.zeros(right.shape, np.int16)

    for first in range(0, len(truth), _MAX_PENDING):
        for place in np.flatnonzero(truth[first : first + _MAX_PENDING] >= 0):
            row = first + int(place)
            tables = lane_sums, limits, is_open, lost
            n_rivals = _tabulate_rivals(terms, priors, row, truth[row], start, *tables)
            for line in range(len(right)):
                at, n_open = np.uintp(first_line + line), 0
                if lost[at]:
                    continue
                for k in range(n_rivals):
                    rivals[np.uintp(n_open)], bars[np.uintp(n_open)] = k, limits[k, at]
                    n_open += is_open[k, at]
                scored[line] += 1
                take_one_if_above(beaten, line, lane_sums, rivals, bars, n_open)
        for line in range(len(right)):
            for lane in range(LANES):
                right[line, lane] += scored[line] + beaten[line, lane]
                beaten[line, lane] = 0
            scored[line] = 0


@kernel
def _tabulate_rivals(
    terms: NDArray[np.int16],
    priors: NDArray[np.int32],
    row: int,
    actual: int,
    start: int,
    lane_sums: NDArray[np.int16],
    limits: NDArray[np.int16],
    is_open: NDArray[np.uint8],
    lost: NDArray[np.uint8],
) -> int:
    """One row's tables for the classes that can beat its actual one, and how many those are.

    A rival wins in a lane whose sum is above its limit for the line. The line `is_open` if it does
    in some lane, and `lost` if any rival does in all.
    """
    n_features, n_rivals = len(terms), 0
    leads, line_sums = np.zeros(16, np.int16), np.empty((1, LANES), np.int16)
    lane_leads, line_leads = leads[:8], leads[8:]
    lost[:] = 0
    for k in range(len(priors)):
        limit = (
            np.int64(priors[actual, row]) - priors[k, row] - (k < actual)
        )  # Ties go to the first.
        for feature in range(16, n_features):
            limit += (terms[feature, actual, row] - terms[feature, k, row]) * (start >> feature & 1)
        for feature in range(min(16, n_features)):
            leads[feature] = terms[feature, k, row] - terms[feature, actual, row]
        least, most = _extremes(lane_leads)
        if most + _extremes(line_leads)[1] <= limit:
            continue
        sum_masked(lane_sums, n_rivals, _MASKS16, _BITS, lane_leads, 8)
        sum_masked(line_sums, 0, _MASKS16, _BITS, line_leads, 8)
        bar, low, high = np.int32(limit), np.int32(least), np.int32(most)
        for line in range(LANES):
            left = np.int32(bar - line_sums[0, line])
            limits[n_rivals, line], is_open[n_rivals, line] = left, left < high
            lost[line] |= left < low
        n_rivals += 1
    return n_rivals


@kernel
def block_classes(
    terms: NDArray[np.int16],
    priors: NDArray[np.int32],
    truth: NDArray[np.int32],
    groups: NDArray[np.intp],
    payoffs: NDArray[np.int32],
    start: int,
    totals: NDArray[np.int64],
    right: NDArray[np.int32],
) -> None:
    """Score a `ClassTable` that has costs or weights.

    A class's sum is shifted left and its number put, reversed, in the low bits. The greatest such
    key then names the first of the best classes.
    """
    n_classes, first_line = len(priors), start // LANES % LANES
    lane_keys, line_sums = (
        np.empty((n_classes, LANES), np.int32),
        np.empty((n_classes, LANES), np.int32),
    )
    bounds = np.empty((3, n_classes), np.int32)
    floors, best = np.empty(LANES, np.int32), np.empty((1, LANES), np.int32)
    classes, offsets = np.empty(n_classes + 1, np.intp), np.empty(n_classes + 1, np.int32)

    for row, actual in enumerate(truth):
        _tabulate_classes(
            terms, priors, row, max(actual, 0), start, lane_keys, line_sums, bounds, floors
        )
        for line in range(len(totals)):
            at = np.uintp(first_line + line)
            n_open = 0
            for k in range(n_classes):
                lead = bounds[0, k] + line_sums[k, at] - floors[at]
                classes[np.uintp(n_open)] = k
                offsets[np.uintp(n_open)] = (lead << _CLASS_BITS) + _CLASS_MASK - k
                n_open += lead + bounds[2, k] >= 0
            highest_sum(best, 0, lane_keys, classes, offsets, n_open)
            for lane in range(LANES):
                right[line, lane] += np.int32(~best[0, lane] & _CLASS_MASK) == actual
            group = np.uintp(groups[row])
            for lane in range(LANES):
                totals[line, lane] += payoffs[group, np.uintp(~best[0, lane] & _CLASS_MASK)]


@kernel
def _tabulate_classes(
    terms: NDArray[np.int16],
    priors: NDArray[np.int32],
    row: int,
    reference: int,
    start: int,
    lane_keys: NDArray[np.int32],
    line_sums: NDArray[np.int32],
    bounds: NDArray[np.int32],
    floors: NDArray[np.int32],
) -> None:
    """One row's tables, measured from the `reference` class, which tightens the bounds.

    `bounds[:, k]` gets the block's sum and the least and greatest lane's. `floors[line]` gets a sum
    that some class reaches in every lane: a class that cannot reach it never wins on that line.
    """
    n_features = len(terms)
    own = np.zeros(16, np.int32)
    lane_terms, line_terms = own[:8], own[8:]
    floors[:] = np.iinfo(np.int32).min
    for k in range(len(priors)):
        block_sum = priors[k, row]
        for feature in range(16, n_features):
            block_sum += terms[feature, k, row] * (start >> feature & 1)
        for feature in range(min(16, n_features)):
            own[feature] = terms[feature, k, row] - terms[feature, reference, row]
        least, most = _extremes(lane_terms)
        bounds[0, k], bounds[1, k], bounds[2, k] = block_sum, least, most
        for feature in range(8):
            lane_terms[feature] <<= _CLASS_BITS
        sum_masked(lane_keys, k, _MASKS32, _BITS, lane_terms, 8)
        sum_masked(line_sums, k, _MASKS32, _BITS, line_terms, 8)
        for line in range(LANES):
            floors[line] = max(floors[line], np.int32(block_sum + least + line_sums[k, line]))
