"""How far the live version's latest cases have moved from the rows of its run."""

from dataclasses import replace
from datetime import datetime
from threading import Lock

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.experiment.reference_data import ReferenceData
from demur.method.drift import Shift
from demur.serving.tables import CASE_TIME, DeploymentRow, ErasedPartRow, PredictionRow
from demur.serving.unkept import is_unkept, with_whole_inputs
from demur.store.views import View

LATEST = 1000
FEWEST = 100
_MOST_SHOWN = 10


class Moved(View):
    column: str | None = Field(description="Null for the gate's score.")
    shift: float = Field(description="The share of cases that have moved to other values, 0 to 1.")
    clear: bool = Field(description="Whether that is large, and more than chance.")
    lingers: bool = Field(default=False, exclude=True)
    """Whether it is at least nearly clear, which keeps an open alert open."""
    summary: str
    since: datetime = Field(description="When it most likely began, within these cases.")


class Drift(View):
    cases: int = Field(description="How many of the live version's latest cases were compared.")
    scores: Moved | None = Field(description="Null for a model of the nested protocol.")
    columns: list[Moved] = Field(description=f"The {_MOST_SHOWN} inputs that moved most.")

    @property
    def moves(self) -> list[Moved]:
        return [*self.columns, self.scores] if self.scores else self.columns


def read_drift(
    session: Session, deployment: DeploymentRow, of_run: ReferenceData | None
) -> Drift | None:
    """None until there is reference data, and enough cases to compare with it."""
    own = {"deployment_id": deployment.id, "version": deployment.version}
    erased = select(func.max(ErasedPartRow.erasure_id)).scalar_subquery()
    newest, erasure = session.execute(
        select(func.max(PredictionRow.id), erased).select_from(PredictionRow).filter_by(**own)
    ).one()
    if of_run is None or newest is None:
        return None
    unkept = deployment.unkept or []
    kept = {name: each for name, each in of_run.inputs.items() if not is_unkept(name, unkept)}
    key = session.get_bind(), deployment.id, newest, erasure, tuple(kept)
    return _drift(session, key, replace(of_run, inputs=kept), deployment)


@cached(LRUCache(64), key=lambda _, key, *rest: key, lock=Lock())
def _drift(
    session: Session, key: object, of_run: ReferenceData, deployment: DeploymentRow
) -> Drift | None:
    """The log changes only by new cases and erasures, so the latest of each is in the `key`."""
    row = PredictionRow
    is_whole = with_whole_inputs(session, deployment, of_run.inputs)
    query = select(is_whole, row.inputs, row.score, row.rejected, CASE_TIME).select_from(row)
    query = query.filter_by(deployment_id=deployment.id, version=deployment.version)
    found = session.execute(query.order_by(row.id.desc()).limit(LATEST)).all()[::-1]
    latest = [case for whole, *case in found if whole]
    if len(latest) < FEWEST:
        return None
    inputs, scores, rejected, times = zip(*latest, strict=True)
    frame, tests = pd.DataFrame(inputs, columns=list(of_run.inputs)), len(of_run.inputs) + 1

    def moved(column: str | None, shift: Shift) -> Moved:
        return Moved(
            column=column,
            shift=shift.distance,
            clear=shift.is_clear(tests),
            lingers=shift.is_clear(tests, strictness=0.5),
            summary=shift.summary,
            since=times[shift.start],
        )

    columns = [moved(name, each.shift(frame[name])) for name, each in of_run.inputs.items()]
    columns.sort(key=lambda each: (each.clear, each.lingers, each.shift), reverse=True)
    # An infinite score is logged as NULL.
    given = pd.Series(scores, dtype=float).fillna(pd.Series(np.where(rejected, np.inf, -np.inf)))
    return Drift(
        cases=len(latest),
        scores=of_run.scores and moved(None, of_run.scores.shift(given)),
        columns=columns[:_MOST_SHOWN],
    )
