"""A model's scored rows, as decisions that can be valued."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.columns import row_clusters, row_codes, row_moments, row_weights
from demur.experiment.spec import ExperimentSpec
from demur.method.intervals import NESTED_WIDENING, time_blocks
from demur.method.valuation import Codes, Decisions
from demur.method.voting import Voting


def held_out_decisions(
    scored: pd.DataFrame, dataset: Dataset, spec: ExperimentSpec, known: Sequence[str], gate: str
) -> Decisions:
    """The decisions as they would be deployed, weighted and clustered as the run's spec says.

    `scored` has the columns `row`, `predicted` and `rejected`, and `ballot` if the model votes.
    `gate` is the kind of the model that was kept.
    """
    rows, weights = scored["row"].to_numpy(), row_weights(dataset, spec)
    cases = scored.assign(answer=final_answers(scored, dataset, spec))
    clusters = row_clusters(dataset, spec, rows)
    if spec.split == "time":
        clusters = time_blocks(row_moments(dataset, spec)[rows])
    nested = spec.protocol == "nested"
    return replace(
        Decisions.of(cases, dataset.labels.iloc[rows], known),
        weights=None if weights is None else weights[rows],
        clusters=clusters,
        widening=NESTED_WIDENING if nested else 1.0,
        gated=(spec.gate if nested else gate) != "none" or "ballot" in scored,
    )


def final_answers(scored: pd.DataFrame, dataset: Dataset, spec: ExperimentSpec) -> pd.Series:
    """What each scored row is answered, after any vote among those rows; missing for UNKNOWN."""
    if "ballot" not in scored or not spec.vote_window:
        return scored["predicted"].mask(scored["rejected"])
    order = np.argsort(row_moments(dataset, spec)[scored["row"].to_numpy()], kind="stable")
    ballots, streams = scored["ballot"].iloc[order], streams_of(scored, dataset, spec)[order]
    votes = Voting(spec.vote_top, spec.vote_window).answers(ballots, streams.tolist())
    return pd.Series(list(votes), index=ballots.index, dtype="str").reindex(scored.index)


def streams_of(scored: pd.DataFrame, dataset: Dataset, spec: ExperimentSpec) -> Codes:
    return row_codes(dataset, spec.stream_column or spec.group_column)[scored["row"].to_numpy()]
