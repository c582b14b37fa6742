"""A deployment's model, loaded once in each process and ready to answer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import RowMapping, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import ConflictError
from demur.experiment.spec import ExperimentSpec
from demur.files.models import load_model
from demur.method.model import Model
from demur.runs.tables import ModelRow, RunRow
from demur.serving.deployments import Reference, find_deployment
from demur.serving.tables import DeploymentRow, VersionRow
from demur.store.blobs import get_blob

LOADED_MODELS = 32
"""How many models a process keeps in memory."""


@dataclass(frozen=True)
class Serving:
    """One version of a deployment."""

    deployment_id: int
    team_id: int
    version: int
    model: Model
    stream_column: str | None
    """The column by which the run parted its streams, if the model votes."""


@cached(LRUCache(LOADED_MODELS), key=lambda _, blob: blob, lock=Lock())
def stored_model(session: Session, blob: str) -> Model:
    """The model file with this digest. A digest names one content, so the cache is never stale.

    A model's outputs reach it as they are logged.
    """
    return load_model(get_blob(session, blob), as_written=False)


def live_model(caller: Caller, reference: Reference) -> Model:
    with caller.reading() as session:
        deployment = find_deployment(session, caller, reference)
        return load_serving(session, deployment, deployment.version).model


def load_serving(session: Session, deployment: DeploymentRow, version: int) -> Serving:
    blob, spec = session.execute(
        select(ModelRow.model_blob, RunRow.spec)
        .join_from(VersionRow, ModelRow)
        .join(RunRow)
        .where(VersionRow.deployment_id == deployment.id, VersionRow.number == version)
    ).one()
    model = stored_model(session, blob)
    run = ExperimentSpec.stored(spec) if model.voting else None
    column = (run.stream_column or run.group_column) if run else None
    return Serving(deployment.id, deployment.team_id, version, model, column)


def logged_reasons(
    session: Session, deployment_id: int, rows: Sequence[RowMapping]
) -> list[list[str]]:
    """Why each logged prediction was rejected. Reasons quote inputs, so they are not stored."""
    reasons: list[list[str]] = [[] for _ in rows]
    for version in {row["version"] for row in rows if row["rejected"]}:
        own = [n for n, row in enumerate(rows) if row["rejected"] and row["version"] == version]
        with suppress(ConflictError):  # The log stays readable beside a damaged model.
            deployment = session.get_one(DeploymentRow, deployment_id)
            model = load_serving(session, deployment, version).model
            whole = [n for n in own if all(c.name in rows[n]["inputs"] for c in model.inputs)]
            decisions = model.decide_cases([rows[n]["inputs"] for n in whole])
            for n, decision in zip(whole, decisions, strict=True):
                reasons[n] = decision.reasons
    return reasons
