"""Storing and finding the reference data of each model that has gone live."""

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.experiment.reference_data import ReferenceData
from demur.monitoring.tables import ReferenceDataRow
from demur.runs.execution import load_inputs
from demur.runs.hooks import holds_out_latest_cases
from demur.runs.models import stored_decisions
from demur.runs.tables import ModelRow, RunRow
from demur.serving.live import stored_model
from demur.store.audit import Action, record
from demur.store.database import lock
from demur.store.erasing import hold_off_erasure

_AS_JSON = TypeAdapter(ReferenceData)


def find_reference_data(session: Session, *model_ids: int) -> dict[int, ReferenceData]:
    """Those that a worker has made, by model."""
    query = select(ReferenceDataRow.model_id, ReferenceDataRow.content)
    rows = session.execute(query.where(ReferenceDataRow.model_id.in_(model_ids)))
    return {model_id: _AS_JSON.validate_python(content) for model_id, content in rows}


def ensure_reference_data(session: Session, model: ModelRow) -> None:
    lock(session, "reference data", model.id)
    if session.scalar(select(ReferenceDataRow.id).filter_by(model_id=model.id)):
        return
    hold_off_erasure(session)
    session.refresh(model)
    run = session.get_one(RunRow, model.run_id)
    inputs = load_inputs(session, run)
    of_run = ReferenceData.of(
        stored_model(session, model.model_blob),
        stored_decisions(session, model),
        inputs.dataset,
        inputs.spec,
        latest_held_out=holds_out_latest_cases(session, run) or inputs.spec.split_kind == "time",
    )
    row = ReferenceDataRow(model_id=model.id, content=_AS_JSON.dump_python(of_run, mode="json"))
    session.add(row)
    record(session, None, Action.SUMMARISED, model, seals=[row])
