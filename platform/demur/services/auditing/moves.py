"""Logging where MLflow's copies are after a restore, so that a check expects them there."""

from sqlalchemy import select

from demur.services.audit import Action, record
from demur.store.database import Database
from demur.store.tables.runs import ModelRow


def move_models(db: Database, old: str, new: str) -> None:
    """Give the models whose addresses begin with `old` the same ones under `new`."""
    moved = select(ModelRow).where(ModelRow.model_uri.startswith(old, autoescape=True))
    with db.transaction() as session:
        for model in session.scalars(moved).all() if old != new else ():
            model.model_uri = new + (model.model_uri or "").removeprefix(old)
            record(session, None, Action.MIRRORED, model, model_uri=model.model_uri)
