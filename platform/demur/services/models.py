"""Finding models, their files, and what they answered on the held-out rows."""

import io

import pandas as pd

from demur.services.caller import Caller
from demur.services.catalogue import list_rows
from demur.services.datasets import load_dataset
from demur.services.filters import conditions
from demur.services.runs import ModelSummary, ModelView
from demur.services.views import Page
from demur.specs.catalogue import Listing
from demur.store.blobs import get_blob
from demur.store.tables.datasets import DatasetRow
from demur.store.tables.runs import ModelRow, RunRow


def list_models(caller: Caller, listing: Listing) -> Page[ModelSummary]:
    return list_rows(caller, ModelRow, ModelSummary, listing, *conditions(ModelRow, listing))


def get_model(caller: Caller, model_id: int) -> ModelView:
    with caller.reading() as session:
        return ModelView.model_validate(caller.get(session, ModelRow, model_id))


def get_model_file(caller: Caller, model_id: int) -> bytes:
    with caller.reading() as session:
        return get_blob(session, caller.get(session, ModelRow, model_id).model_blob)


def scored_cases(caller: Caller, model_id: int) -> pd.DataFrame:
    """Each held-out row, counted from 1, with its actual class and what the model made of it."""
    with caller.reading() as session:
        model = caller.get(session, ModelRow, model_id)
        stored = session.get_one(DatasetRow, session.get_one(RunRow, model.run_id).dataset_id)
        labels = load_dataset(session, stored).labels
        cases = pd.read_parquet(io.BytesIO(get_blob(session, model.cases_blob)))
    cases.insert(1, "actual", labels.iloc[cases["row"].to_numpy()].to_numpy())
    return cases.assign(row=cases["row"] + 1)
