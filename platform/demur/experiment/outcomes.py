"""Scored rows beside their true labels, and what a set of verdicts on them is worth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from demur.dataset import Dataset
from demur.experiment.columns import row_codes, row_moments, row_weights
from demur.experiment.report import (
    Accuracies,
    Baselines,
    Confusion,
    Counts,
    Curve,
    Estimate,
    ExpectedUtility,
    Figures,
)
from demur.method.arrays import Flags, Floats
from demur.method.curves import risk_coverage
from demur.method.intervals import NESTED_WIDENING, gain_interval, paired_interval, time_blocks
from demur.method.utilities import Utilities
from demur.specs.experiment import ExperimentSpec

Codes = NDArray[np.intp]

_CURVE_POINTS = 200
_CURVE_DECIMALS = 6


def tally(wrong: Flags, rejected: Flags) -> Counts:
    tp, fn, fp, tn = np.bincount(2 * wrong + rejected, minlength=4).tolist()
    return Counts(tp=tp, fn=fn, fp=fp, tn=tn)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Predicted and actual classes, as positions in `classes`, with novel classes last."""

    classes: list[str]
    predicted: Codes
    actual: Codes
    utilities: Utilities
    weights: Floats | None
    clusters: Codes | None
    widening: float = 1.0

    @classmethod
    def of(
        cls,
        scored: pd.DataFrame,
        dataset: Dataset,
        spec: ExperimentSpec,
        known: tuple[str, ...],
        utilities: Utilities,
    ) -> Self:
        rows = scored["row"].to_numpy()
        labels = dataset.labels.iloc[rows]
        classes = pd.Index([*known, *sorted(set(labels.unique()) - set(known))])
        weights = row_weights(dataset, spec)
        clusters = None
        if spec.split == "group":
            clusters = row_codes(dataset, spec.group_column)[rows]
        elif spec.split == "time":
            clusters = time_blocks(row_moments(dataset, spec)[rows])
        return cls(
            classes=classes.tolist(),
            predicted=classes.get_indexer(pd.Index(scored["predicted"])),
            actual=classes.get_indexer(pd.Index(labels)),
            utilities=utilities,
            weights=None if weights is None else weights[rows],
            clusters=clusters,
            widening=NESTED_WIDENING if spec.protocol == "nested" else 1.0,
        )

    @cached_property
    def wrong(self) -> Flags:
        return np.not_equal(self.predicted, self.actual)

    @cached_property
    def gains(self) -> Floats:
        """What rejecting each row would gain."""
        return self.utilities.gains(self.classes)[self.predicted, self.actual]

    def mean(self, values: Floats | Flags) -> float:
        mean = float(np.average(values, weights=self.weights))
        return mean if abs(mean) > 1e-15 else 0.0  # Gains that cancel leave rounding noise.

    def share(self, values: Flags, among: Flags) -> float | None:
        return self.mean(values & among) / self.mean(among) if among.any() else None

    def worth(self, rejected: Flags, answers: Codes | None = None) -> Floats:
        """Each row's utility under these verdicts, with other answers if voting changed them."""
        answers = self.predicted if answers is None else answers
        return self.utilities.table(self.classes)[rejected.astype(np.intp), answers, self.actual]

    def gain(self, rejected: Flags) -> float:
        return self.mean(self.gains * rejected)

    def gain_estimate(self, rejected: Flags) -> Estimate:
        table = self.utilities.gains(self.classes)
        _, low, high = gain_interval(
            self.gains * rejected, table, weights=self.weights, clusters=self.clusters
        ).widened(self.widening)
        return Estimate(value=self.gain(rejected), low=low, high=high)

    def advantage(self, rejected: Flags, over: Flags) -> Estimate:
        """The gain of one set of verdicts minus that of another, paired."""
        return self.difference(self.gains * rejected, self.gains * over)

    def difference(self, first: Floats, second: Floats) -> Estimate:
        paired = paired_interval(first, second, weights=self.weights, clusters=self.clusters)
        _, low, high = paired.widened(self.widening)
        return Estimate(value=self.mean(first - second), low=low, high=high)

    def figures(self, rejected: Flags, by_threshold: Flags) -> Figures:
        return Figures(
            cases=len(rejected),
            counts=tally(self.wrong, rejected),
            rejection_rate=self.mean(rejected),
            baselines=Baselines(
                reject_all=self.mean(self.gains),
                threshold=self.gain(by_threshold),
                ceiling=self.gain(self.gains > 0),
            ),
            accuracies=Accuracies(
                object_level=self.mean(~self.wrong),
                metalevel=self.mean(self.wrong == rejected),
                net=self.share(~self.wrong, among=~rejected),
            ),
            expected_utility=ExpectedUtility(
                with_gate=self.mean(self.worth(rejected)),
                without_gate=self.mean(self.worth(np.zeros_like(rejected))),
            ),
            confusion=self._confusion(rejected),
        )

    def curve(self, confidence: Floats) -> Curve:
        full = risk_coverage(confidence, self.wrong, self.gains, self.weights)
        points = full.landmarks(_CURVE_POINTS)[::-1]
        coverage, errors = full.coverage[points], full.errors[points]
        return Curve(
            rejection_rate=(1 - coverage).round(_CURVE_DECIMALS).tolist(),
            risk=[*(errors[:-1] / coverage[:-1]).round(_CURVE_DECIMALS).tolist(), None],
            gain=full.gain[points].round(_CURVE_DECIMALS).tolist(),
            aurc=full.aurc,
            augrc=full.augrc,
        )

    def _confusion(self, rejected: Flags) -> Confusion:
        size = len(self.classes)
        cells = np.zeros((2, size, size), dtype=np.int64)
        np.add.at(cells, (rejected.astype(np.intp), self.actual, self.predicted), 1)
        return Confusion(
            classes=self.classes,
            accepted=cells[0].tolist(),
            rejected=cells[1].sum(axis=1).tolist(),
            without_gate=cells.sum(axis=0).tolist(),
        )
