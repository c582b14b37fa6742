"""The subsets that a heuristic search has scored. None is scored or counted twice."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from demur.method.search.batch_kernels import TILE, batch_classes, batch_cuts
from demur.method.search.problems import Problem
from demur.method.search.result import Evaluations, evaluations_of
from demur.method.search.tables import CutTable
from demur.method.search.threads import in_threads, share

Subsets = NDArray[np.bool_]
"""One subset, as a flag for each feature, or one in each row."""

_Totals = tuple[NDArray[np.int64], NDArray[np.int32]]


class Archive:
    """Scores subsets for a strategy, and calls `report` with the number scored so far."""

    def __init__(self, problem: Problem, threads: int, report: Callable[[int], None]) -> None:
        self.n_features = problem.n_features
        self._problem, self._threads, self._report = problem, threads, report
        self._totals: dict[bytes, int] = {}
        self._counts: list[NDArray[np.int32]] = []

    def __len__(self) -> int:
        return len(self._totals)

    def score(self, subsets: Subsets) -> NDArray[np.int64]:
        """A whole number for each of these non-empty subsets. Higher is better; ties are exact."""
        keys = _keys(subsets)
        new = {key: row for row, key in enumerate(keys) if key not in self._totals}
        if new:
            totals, counts = self._evaluate(subsets[list(new.values())])
            self._totals.update(zip(new, totals.tolist(), strict=True))
            self._counts.append(counts)
        self._report(len(self))
        return np.array([self._totals[key] for key in keys], np.int64)

    def ranked(self, subsets: Subsets) -> Subsets:
        """The distinct subsets among these: best first, then smallest, then by number."""
        keys = _keys(subsets)
        merits = zip(
            (-self.score(subsets)).tolist(), subsets.sum(axis=1).tolist(), keys, strict=True
        )
        rows = {merit: row for row, merit in enumerate(merits)}
        return subsets[[rows[merit] for merit in sorted(rows)]]

    def evaluations(self) -> Evaluations:
        keys = list(self._totals)
        order = sorted(range(len(keys)), key=keys.__getitem__)
        subsets = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1)[order, ::-1]
        sizes = np.bitwise_count(subsets).sum(axis=1, dtype=np.int32)
        totals = np.fromiter(self._totals.values(), np.int64)[order]
        counts = np.concatenate(self._counts, axis=1)[:, order]
        return evaluations_of(self._problem, np.ascontiguousarray(subsets), sizes, totals, counts)

    def _evaluate(self, subsets: Subsets) -> _Totals:
        table, n_subsets = self._problem.table, len(subsets)
        common = 2 * subsets.sum(axis=0) > n_subsets
        owners, changes = np.divmod(np.flatnonzero(subsets != common), self.n_features)
        batch = common, changes, np.searchsorted(owners, np.arange(n_subsets + 1))

        def total_rows(rows: range) -> _Totals:
            tally = np.zeros(n_subsets, np.int64), np.zeros((2, n_subsets), np.int32)
            if isinstance(table, CutTable):
                cuts = table.terms, table.cuts, table.units, table.kinds
                batch_cuts(*cuts, *batch, rows.start, rows.stop, *tally)
            else:
                classes = table.terms, table.priors, table.truth, table.groups, table.payoffs
                batch_classes(*classes, *batch, rows.start, rows.stop, *tally)
            return tally

        work = (len(changes) + 4 * n_subsets) * self._problem.subset_work
        parts = in_threads(total_rows, share(0, self._problem.n_rows, TILE, self._threads, work))
        totals, counts = zip(*parts, strict=True)
        return np.sum(totals, axis=0), np.sum(counts, axis=0, dtype=np.int32)


def _keys(subsets: Subsets) -> list[bytes]:
    """Each subset's number, highest byte first, so that keys sort as the numbers do."""
    packed = np.ascontiguousarray(np.packbits(subsets, axis=1, bitorder="little")[:, ::-1])
    keys: list[bytes] = packed.view(f"V{packed.shape[1]}").ravel().tolist()
    return keys
