"""MLflow's copy of Demur's models. PostgreSQL is the record, since MLflow's can be rewritten.

Importing this takes seconds, so only the jobs that write to MLflow do.
"""

import json
import os
import re
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
# Otherwise MLflow copies the working folder's project files into each model.
os.environ.setdefault("MLFLOW_LOG_UV_FILES", "false")
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
# The queue retries, so one attempt should fail soon.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")

import pandas as pd
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModelOutput, Metric, Param
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from demur.files.cases import read_cases
from demur.files.models import load_model
from demur.method.model import Model
from demur.outputs.packed import cell_of
from demur.settings import load_settings

_OUTPUTS = {"predicted": "string", "rejected": "boolean", "answer": "string", "score": "double"}
_LONGEST_PARAMETER = 6000


@dataclass(frozen=True)
class Entry:
    """One model as MLflow gets it. `key` tells it from every other, so none is logged twice."""

    key: str
    experiment: str
    name: str
    tags: Mapping[str, str]
    parameters: Mapping[str, object]
    metrics: Mapping[str, float | None]
    model_file: bytes


@dataclass(frozen=True)
class Logged:
    run_id: str
    model_uri: str


class Registry:
    """A tracking server or, given a folder for `artifacts`, a database used directly."""

    def __init__(self, uri: str, artifacts: Path | None = None) -> None:
        self._client = MlflowClient(uri, uri)
        self._artifacts = artifacts

    def log(self, entry: Entry) -> Logged:
        """Log the entry's parameters, metrics and model, or finish an attempt that broke off."""
        client, experiment_id = self._client, self._experiment_id(entry.experiment)
        found = client.search_runs([experiment_id], f"tags.`demur.key` = '{entry.key}'")
        tags = {**entry.tags, "demur.key": entry.key}
        run = found[0] if found else client.create_run(experiment_id, None, tags, entry.name)
        run_id, now = run.info.run_id, int(time.time() * 1000)

        models = client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'")
        model = models[0] if models else client.create_logged_model(experiment_id, "model", run_id)
        if run.info.status != "FINISHED":
            metrics = [Metric(k, v, now, 0) for k, v in entry.metrics.items() if v is not None]
            parameters = [
                Param(k, str(v)[:_LONGEST_PARAMETER]) for k, v in entry.parameters.items()
            ]
            client.log_batch(run_id, metrics, parameters)
            with TemporaryDirectory() as folder:
                client.log_model_artifacts(model.model_id, _save(entry.model_file, Path(folder)))
            client.finalize_logged_model(model.model_id, "READY")
            if not (run.outputs and run.outputs.model_outputs):
                client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
            client.set_terminated(run_id)
        # A folder loads in any process, with no tracking address and no database running.
        return Logged(run_id, model.artifact_location if self._artifacts else model.model_uri)

    def set_champion(self, team: str, deployment: str, run_id: str, model_uri: str) -> None:
        """Point a deployment's `champion` alias at a logged model, registering it if need be."""
        # MLflow allows no slash or colon in a name, and reads an @ as the start of an alias.
        name = ".".join(re.sub(r"[^\w -]", _escaped, part) for part in (team, deployment))
        client = self._client
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        found = client.search_model_versions(f"name = '{name}' AND run_id = '{run_id}'")
        # A server takes a logged model as a source only together with its id.
        model_id = model_uri.removeprefix("models:/") if model_uri.startswith("models:/") else None
        version = next(iter(found), None) or client.create_model_version(
            name, model_uri, run_id, model_id=model_id
        )
        client.set_registered_model_alias(name, "champion", version.version)

    def _experiment_id(self, name: str) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            location = self._artifacts.as_uri() if self._artifacts else None
            return self._client.create_experiment(name, location)
        if experiment.lifecycle_stage == "deleted":
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)


def _escaped(character: re.Match[str]) -> str:
    return f"({ord(character[0]):x})"


def _save(model_file: bytes, folder: Path) -> str:
    (folder / "model.demur").write_bytes(model_file)
    # Any type, since a column of doubles would refuse integers. The model checks its own inputs.
    names = [column.name for column in load_model(model_file).inputs]
    # Values that were packed in one cell may come in that cell, or each in a column of its own.
    cells = dict.fromkeys(cell_of(name) for name in names if cell_of(name) not in names)
    inputs = Schema(
        [
            ColSpec(AnyType(), name, name in names and cell_of(name) == name)
            for name in (*names, *cells)
        ]
    )
    outputs = Schema([ColSpec(kind, name, name != "answer") for name, kind in _OUTPUTS.items()])
    # An example would copy a team's data into MLflow. The filter is set each time, since another
    # thread that leaves `catch_warnings` puts back the filters that it found.
    warnings.filterwarnings("ignore", ".*An input example was not provided")
    pyfunc.save_model(
        str(folder / "model"),
        loader_module=__name__,
        data_path=str(folder / "model.demur"),
        signature=ModelSignature(inputs, outputs),
        pip_requirements=[_requirement()],
    )
    return str(folder / "model")


def _requirement() -> str:
    """Demur from where this copy was installed, since no package index holds it."""
    installed = distribution("demur")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"demur @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"demur @ {origin['url']}" if origin else f"demur=={installed.version}"


@dataclass(frozen=True)
class _Served:
    model: Model

    def predict(self, model_input: pd.DataFrame, params: object = None) -> pd.DataFrame:
        cases = read_cases(
            model_input, self.model.inputs, load_settings(), outputs=self.model.outputs
        )
        decisions = self.model.decide(cases.frame)[list(_OUTPUTS)].set_index(model_input.index)
        # None, where a missing text would become NaN, which is not JSON.
        return decisions.assign(
            answer=decisions["answer"].astype(object).mask(decisions["rejected"], None)
        )


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this, by this module's name and its own, to load any model ever logged."""
    return _Served(load_model(Path(data_path).read_bytes(), as_written=False))
