"""A deployment's model, loaded once in each process and ready to answer."""

import hmac
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import RowMapping, select, true
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.tables import Installation
from demur.errors import ConflictError
from demur.experiment.spec import ExperimentSpec
from demur.method.model import Model
from demur.method.model_file import load_model
from demur.runs.tables import ModelRow, RunRow
from demur.serving.deployments import Reference, find_deployment
from demur.serving.tables import DeploymentRow, PredictionRow, VersionRow
from demur.store.blobs import get_blob
from demur.values import plain

LOADED_MODELS = 32
"""How many models a process keeps in memory."""

FIRST_NAMED = 20
"""So many cases show the upstream version of a run that named none. One may be a trial."""


@dataclass(frozen=True)
class Serving:
    """One version of a deployment."""

    deployment_id: int
    team_id: int
    version: int
    model: Model
    stream_column: str | None
    """The column by which the run parted its streams, if the model votes."""
    upstream: str | None
    """The upstream version that the gate was fitted to, if that is known."""
    spot_key: bytes = field(repr=False)
    unkept: Sequence[str] = ()
    """The columns that are not logged."""

    def draw(self, case_id: str) -> float:
        """A number from 0 to 1 that a caller can neither foresee nor steer by the choice of id."""
        hashed = blake2b(case_id.encode(), key=self.spot_key, digest_size=6)
        return int.from_bytes(hashed.digest()) / 2**48

    def is_other_upstream(self, named: str | None) -> bool:
        return bool(named and self.upstream and plain(named) != plain(self.upstream))


@cached(LRUCache(LOADED_MODELS), key=lambda _, blob: blob, lock=Lock())
def stored_model(session: Session, blob: str) -> Model:
    """The model file with this digest. A digest names one content, so the cache is never stale.

    A model's outputs reach it as they are logged.
    """
    return load_model(get_blob(session, blob), as_written=False)


def live_model(caller: Caller, reference: Reference) -> Model:
    with caller.reading() as session:
        deployment = find_deployment(session, caller, reference)
        return version_model(session, deployment.id, deployment.version)


def version_model(session: Session, deployment_id: int, version: int) -> Model:
    served = select(ModelRow.model_blob).join(VersionRow)
    own = served.filter_by(deployment_id=deployment_id, number=version)
    return stored_model(session, session.scalars(own).one())


def load_serving(session: Session, deployment: DeploymentRow, version: int) -> Serving:
    blob, run_id, spec, secret = session.execute(
        select(ModelRow.model_blob, RunRow.id, RunRow.spec)
        .add_columns(select(Installation.cookie_secret).scalar_subquery())
        .join_from(VersionRow, ModelRow)
        .join(RunRow)
        .where(VersionRow.deployment_id == deployment.id, VersionRow.number == version)
    ).one()
    model = stored_model(session, blob)
    run = ExperimentSpec.stored(spec) if model.voting else None
    return Serving(
        deployment.id,
        deployment.team_id,
        version,
        model,
        stream_column=(run.stream_column or run.group_column) if run else None,
        upstream=spec.get("upstream_version") or _first_named(session, deployment.id, run_id),
        spot_key=hmac.digest(secret.encode(), f"spot checks {deployment.id}".encode(), "sha256"),
        unkept=deployment.unkept or (),
    )


def _first_named(session: Session, deployment_id: int, run_id: int) -> str | None:
    """The upstream version that most of the run's first cases name, once enough have named one."""
    served = select(VersionRow.number).filter_by(deployment_id=deployment_id).join(ModelRow)
    versions = served.filter_by(run_id=run_id).subquery()
    first = (
        select(PredictionRow.id, PredictionRow.upstream_version)
        .filter_by(deployment_id=deployment_id, version=versions.c.number)
        .where(PredictionRow.upstream_version.is_not(None))
        .order_by(PredictionRow.id)
        .limit(FIRST_NAMED)
        .lateral()
    )
    query = select(first.c.upstream_version).join_from(versions, first, true())
    named = session.scalars(query.order_by(first.c.id).limit(FIRST_NAMED)).all()
    return Counter(named).most_common(1)[0][0] if len(named) == FIRST_NAMED else None


def logged_reasons(
    session: Session, deployment_id: int, rows: Sequence[RowMapping]
) -> list[list[str]]:
    """Why each logged prediction was rejected. Reasons quote inputs, so they are not stored."""
    reasons: list[list[str]] = [[] for _ in rows]
    for version in {row["version"] for row in rows if row["rejected"]}:
        own = [n for n, row in enumerate(rows) if row["rejected"] and row["version"] == version]
        with suppress(ConflictError):  # The log stays readable beside a damaged model.
            model = version_model(session, deployment_id, version)
            whole = [
                n for n in own if all(c.name in (rows[n]["inputs"] or ()) for c in model.inputs)
            ]
            decisions = model.decide_cases([rows[n]["inputs"] for n in whole])
            for n, decision in zip(whole, decisions, strict=True):
                reasons[n] = decision.reasons
    return reasons
