"""Scoring a table with a team's own MLflow model. That runs its code, so no server calls this."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from mlflow import MlflowClient, pyfunc
from mlflow.types import DataType
from pandas.api.types import is_string_dtype

from demur.dataset import Dataset, named
from demur.errors import InputError
from demur.files.as_pandas import AsPandas
from demur.specs.base import LONGEST_ID
from demur.values import as_text
from demur.wording import listed, without_passwords

_REGISTERED = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>.+)|/(?P<version>.+))")


class Scores(NamedTuple):
    outputs: pd.DataFrame
    """What the model said of each row."""
    version: str
    """Its name and version, as in `churn/3`, or else its address."""


def score(uri: str, dataset: Dataset, rows: AsPandas) -> Scores:
    try:
        address, version = _pinned(uri)
        model = pyfunc.load_model(address, suppress_warnings=True)
    except Exception as error:  # Loading runs the model's own code, which may raise anything.
        raise InputError(
            without_passwords(
                f"MLflow could not load {uri}: {error!s:.300}. Check the address and "
                "MLFLOW_TRACKING_URI, and that the model's libraries are installed."
            )
        ) from None
    estimator = None
    with suppress(NotImplementedError):
        estimator = model.get_raw_model()
    cases = _cases(dataset, rows, model.metadata.get_input_schema(), estimator)
    try:
        outputs = _outputs(model, estimator, cases)
    except Exception as error:
        raise InputError(
            f"The model could not score the table: {error!s:.300}. It gets the columns as pandas "
            "reads them, unless its signature gives their types."
        ) from None
    if len(outputs) != len(cases):
        raise InputError(f"The model gave {len(outputs):,} answers for {len(cases):,} rows.")
    return Scores(outputs.reset_index(drop=True), version[-LONGEST_ID:])


def _pinned(uri: str) -> tuple[str, str]:
    """An address that names one version for good, and what that version is called."""
    if not (found := _REGISTERED.fullmatch(uri)):
        return uri, without_passwords(uri)
    name, number, client = found["name"], found["version"], MlflowClient()
    if found["alias"]:
        number = client.get_model_version_by_alias(name, found["alias"]).version
    elif number.lower() == "latest":
        number = max(
            int(each.version) for each in client.get_registered_model(name).latest_versions
        )
    return f"models:/{name}/{number}", f"{name}/{number}"


def _cases(dataset: Dataset, rows: AsPandas, schema: Any, estimator: Any) -> pd.DataFrame:
    """The columns that the model names, in the types that it states, or else all the features."""
    types: dict[str, object] = dict.fromkeys(map(str, getattr(estimator, "feature_names_in_", ())))
    if schema and schema.has_input_names() and not schema.is_tensor_spec():
        types = {each.name: each.type for each in schema.inputs}
    # LightGBM writes the spaces in a name as underscores.
    names = [column.name for column in dataset.columns]
    own = {name.replace(" ", "_"): name for name in names} | {name: name for name in names}
    found = {name: own.get(named(own, name) or "", "") for name in types or dataset.features}
    if lacking := [name for name, column in found.items() if not column]:
        raise InputError(f"The model reads columns that the file lacks: {listed(lacking)}.")
    if dataset.label in found.values():
        raise InputError(f"The model reads {dataset.label!r}, so name another column with --label.")
    frame = rows.frame(texts := [found[n] for n, kind in types.items() if kind == DataType.string])
    for name in set(dataset.names("numeric")).difference(texts):
        if is_string_dtype(frame[name]):  # Pandas takes such numbers as 1,200 for text.
            frame[name] = dataset.frame[name].to_numpy()
    cases = pd.DataFrame({n: _typed(frame[column], types.get(n)) for n, column in found.items()})
    if getattr(getattr(estimator, "booster_", None), "pandas_categorical", None):
        return cases.astype(dict.fromkeys(cases.select_dtypes(["str", "object"]), "category"))
    return cases


def _typed(cells: pd.Series, kind: object) -> pd.Series:
    if isinstance(kind, DataType) and kind != DataType.string:
        with suppress(TypeError, ValueError):  # The model then says what it lacks.
            converted = cells.astype(kind.to_pandas())
            return cells if kind.to_numpy().kind in "ib" and any(converted != cells) else converted
    return cells


def _outputs(model: Any, estimator: Any, cases: pd.DataFrame) -> pd.DataFrame:
    if hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_"):
        given = cases if hasattr(estimator, "feature_names_in_") else cases.to_numpy()
        names = [f"p_{as_text(name)}" for name in estimator.classes_]
        proba, answers = estimator.predict_proba(given), np.ravel(estimator.predict(given))
        outputs = pd.DataFrame(np.asarray(proba, np.float64), columns=names)
        likeliest = np.asarray(estimator.classes_)[outputs.to_numpy().argmax(axis=1)]
        return outputs if (answers == likeliest).all() else outputs.assign(predicted=answers)
    outputs = pd.DataFrame(model.predict(cases))
    if not isinstance(outputs.columns, pd.RangeIndex):
        return outputs.rename(columns=str)
    return (
        outputs.set_axis(["score"], axis=1) if outputs.shape[1] == 1 else outputs.add_prefix("p_")
    )
