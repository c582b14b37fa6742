"""What a model's cases looked like in its run, which a deployment compares new cases with."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.columns import row_clusters, row_weights
from demur.experiment.spec import ExperimentSpec
from demur.method.bands import BANDS, ScoreBands, Stakes, band_edges, band_means, band_of
from demur.method.drift import Histogram
from demur.method.model import Model
from demur.method.splits import Rows
from demur.method.tallies import Tallies

_MOST_ROWS = 50_000


@dataclass(frozen=True)
class ReferenceData:
    error: list[float] | None
    """The share wrong in each band of accepted cases. None for a model that votes."""
    scores: Histogram | None
    """None under the nested protocol, whose kept model has scored no row that it did not see."""
    inputs: dict[str, Histogram]

    @classmethod
    def of(
        cls,
        model: Model,
        scored: pd.DataFrame,
        dataset: Dataset,
        spec: ExperimentSpec,
        *,
        latest_held_out: bool,
    ) -> Self:
        """From the `scored` held-out rows. If they are the latest, the inputs are theirs alone."""
        held_out, given = scored["row"].to_numpy(), row_weights(dataset, spec)
        weights = np.ones(len(dataset)) if given is None else given
        rows = held_out if latest_held_out else np.arange(len(dataset))
        rows = rows[dataset.present[rows]]
        rows = np.random.default_rng(0).permutation(rows[weights[rows] > 0])[:_MOST_ROWS]

        def worth(some: Rows) -> float:
            clusters = row_clusters(dataset, spec, some)
            own = weights[some] if clusters is None else np.bincount(clusters, weights[some])
            return float(own.sum() ** 2 / (own @ own))

        scores, rejected = scored["score"].to_numpy(), scored["rejected"].to_numpy()
        wrong = scored["predicted"].to_numpy() != dataset.labels.iloc[held_out].to_numpy()
        bands, own = band_of(scores, rejected, band_edges(scores, rejected)), ~rejected
        error = band_means(bands[own], wrong[own] * 1.0, weights[held_out][own], Stakes(0, 1, 0, 1))
        of_scores = Histogram.of(pd.Series(scores), weights[held_out], worth(held_out))
        frame, independent = dataset.frame.iloc[rows], worth(rows) if len(rows) else 0
        return cls(
            error=None if model.voting else error,
            scores=None if model.fold_models else of_scores,
            inputs={
                column.name: Histogram.of(frame[column.name], weights[rows], independent)
                for column in model.inputs
                if len(rows)
            },
        )


class Expected(NamedTuple):
    """Figures per case that follow from the cases' scores alone."""

    delivered: float
    net_gain: float
    accepted_error: float | None


def expected(tallies: Tallies, bands: ScoreBands, of_run: ReferenceData | None) -> Expected | None:
    """What one version's cases are worth, if each score is worth what it was in the run."""
    if not (cases := np.bincount(tallies["band"], tallies["predictions"], 2 * BANDS)).any():
        return None
    delivered, gain = (
        float(np.average([*accepted.by_band, *rejected.by_band], weights=cases))
        for accepted, rejected in (bands.delivered, bands.gain)
    )
    if of_run is None or of_run.error is None or not cases[:BANDS].any():
        return Expected(delivered, gain, None)
    return Expected(delivered, gain, float(np.average(of_run.error, weights=cases[:BANDS])))
