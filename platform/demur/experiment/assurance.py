"""A model's held-out figures for each group, and against its limits."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from demur.dataset import Dataset
from demur.experiment.report import GroupFigures, HeldOut, LimitFigures
from demur.method.gaps import SMALL_GROUP, Group
from demur.method.groups import group_columns
from demur.method.limits.promises import Promised, check_limits
from demur.method.limits.terms import Attained, LimitsKept
from demur.method.money import scale_of
from demur.method.valuation import Valuation, value

CONTRADICTED = "The held-out rows break a promise that the training rows supported."


def group_figures(
    valuation: Valuation, dataset: Dataset, rows: "pd.Series[int]", by: Sequence[str]
) -> Iterator[GroupFigures]:
    """Every group of the dataset, also one that has none of the scored `rows`."""
    if not by:
        return
    columns = group_columns(dataset.frame[list(by)])
    encoded, scale = columns.encode(dataset.frame), scale_of(valuation.utilities)
    for name, values, codes in zip(columns.names, columns.categories, encoded.T, strict=True):
        scored = codes[rows]
        members = {each: scored == code for code, each in enumerate(values or ())}
        missing = {None: np.isnan(scored)} if np.isnan(codes).any() else {}
        for each, own in (*members.items(), *missing.items()):
            worth = value(valuation.decisions.take(own), valuation.utilities) if own.any() else None
            error = worth and worth.accepted_error
            yield GroupFigures(
                column=name,
                value=each,
                cases=own.sum(),
                small=own.sum() < SMALL_GROUP,
                rejection_rate=worth and HeldOut.of(worth.rejection_rate),
                accepted_error=error and HeldOut.of(error),
                delivered=worth and HeldOut.of(worth.delivered),
                cost=HeldOut.of(scale.costs(worth.delivered)) if worth and scale else None,
            )


def breaches(promised: Promised, valuation: Valuation, groups: Sequence[Group] = ()) -> list[str]:
    """A sentence for each limit that these decisions clearly break."""
    if promised.max_rejected is None and promised.max_error is None:
        return []
    figures = valuation.rejection_rate, valuation.accepted_error, None
    checks = check_limits(promised, Group("", "", len(valuation.decisions), *figures), groups)
    return [check.summary for check in checks if check.status == "broken"]


def limit_figures(kept: LimitsKept, valuation: Valuation, groups: Sequence[Group]) -> LimitFigures:
    if not kept.parts:
        return LimitFigures()
    whole = Attained("", 0) if kept.by_group else kept.parts[0]
    bounds = [part.error_bound for part in kept.parts if part.error_bound is not None]
    figures = LimitFigures(
        met=kept.met,
        max_rejected=kept.max_rejected,
        max_error=kept.max_error,
        confidence=None if kept.max_error is None else kept.confidence,
        by_group=kept.by_group,
        rows=kept.promised.rows,
        error_promised=kept.promised.max_error is not None,
        rejected_for_error=whole.rejected_for_error,
        error_bound=max(bounds, default=None),
        least_error_bound=whole.least_error_bound,
        rows_needed=whole.rows_needed,
        summary=kept.summary,
    )
    if not (broken := breaches(figures.promised_at_least, valuation, groups)):
        return figures
    said = ["" if kept.met else kept.summary, CONTRADICTED, *broken]
    return figures.model_copy(update={"met": False, "summary": " ".join(said).strip()})
