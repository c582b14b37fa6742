import io

import pandas as pd
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import list_rows
from demur.catalogue.requests import Listing
from demur.experiment.held_out import final_answers
from demur.experiment.run import rescore
from demur.experiment.scoring import SCORED_COLUMNS
from demur.method.model import Model
from demur.method.model_file import load_model
from demur.profiles.tables import ProfileRow
from demur.runs.execution import RunInputs, load_inputs
from demur.runs.runs import ModelSummary, ModelView
from demur.runs.tables import ModelRow, RunRow
from demur.store.blobs import get_blob
from demur.store.views import Page


def list_models(caller: Caller, listing: Listing) -> Page[ModelSummary]:
    return list_rows(caller, ModelRow, ModelSummary, listing)


def get_model(caller: Caller, model_id: int) -> ModelView:
    with caller.reading() as session:
        row = caller.get(session, ModelRow, model_id)
        return ModelView.of(row, session.get_one(ProfileRow, row.profile_id))


def get_model_file(caller: Caller, model_id: int) -> bytes:
    with caller.reading() as session:
        return get_blob(session, caller.get(session, ModelRow, model_id).model_blob)


def get_model_as_onnx(caller: Caller, model_id: int) -> bytes:
    from demur.method.exporting.models import of_model  # Slow to import, and seldom needed.

    return of_model(load_model(get_model_file(caller, model_id)))


def scored_cases(caller: Caller, model_id: int) -> pd.DataFrame:
    """Each held-out row, counted from 1, with its identifiers, its class and the model's answer."""
    with caller.reading() as session:
        model = caller.get(session, ModelRow, model_id)
        inputs = load_inputs(session, session.get_one(RunRow, model.run_id))
        scored = scored_rows(session, model, inputs)
    dataset = inputs.dataset
    rows = dataset.frame.iloc[scored["row"]].reset_index(drop=True)
    cases = scored[SCORED_COLUMNS].assign(answer=final_answers(scored, dataset, inputs.spec))
    cases.insert(1, "actual", rows[dataset.label])
    identifiers = rows[dataset.names("identifier")]
    identifiers = identifiers.rename(columns=lambda name: f"{name}_" if name in cases else name)
    return pd.concat([cases.assign(row=cases["row"] + 1), identifiers], axis=1)


def scoring_model(session: Session, row: ModelRow) -> Model:
    """The model, to answer a stored table's rows, whose outputs are probabilities by now."""
    return load_model(get_blob(session, row.model_blob), as_written=False)


def stored_decisions(session: Session, row: ModelRow) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(get_blob(session, row.cases_blob)))


def scored_rows(session: Session, row: ModelRow, inputs: RunInputs) -> pd.DataFrame:
    """The stored decisions on the held-out rows, with their ballots if the model votes."""
    scored = stored_decisions(session, row)
    if not inputs.spec.vote_window:
        return scored
    # Of an erased row's ballot, only the first choice is known.
    ballots = {
        number: None if rejected else [predicted]
        for number, predicted, rejected in scored[["row", "predicted", "rejected"]].to_numpy()
    }
    if inputs.dataset.present[scored["row"]].any():
        again = rescore(scoring_model(session, row), inputs.dataset, inputs.split, inputs.spec)
        ballots |= zip(again["row"], again["ballot"], strict=True)
    return scored.assign(ballot=pd.Series(list(ballots.values()), scored.index, dtype=object))
