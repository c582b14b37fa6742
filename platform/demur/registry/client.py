"""MLflow's copy of Demur's models. PostgreSQL is the record, since MLflow's can be rewritten."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from demur.registry.packaging import save

_LONGEST_PARAMETER = 6000
_LONGEST_NAME = 256
_LONGEST_RUN_NAME = 250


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
    table: pd.DataFrame


@dataclass(frozen=True)
class Logged:
    run_id: str
    model_uri: str


class Registry:
    """A tracking server or, given a folder for `artifacts`, a database used directly."""

    def __init__(self, uri: str, artifacts: Path | None = None) -> None:
        self._client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        self._artifacts = artifacts

    def log(self, entry: Entry) -> Logged:
        """Log the entry's parameters, metrics and model, or finish an attempt that broke off."""
        client, experiment_id = self._client, self._experiment_id(_fitted(entry.experiment))
        found = client.search_runs([experiment_id], f"tags.`demur.key` = '{entry.key}'")
        tags = {**entry.tags, "demur.key": entry.key}
        name = _fitted(entry.name, _LONGEST_RUN_NAME)
        run = found[0] if found else client.create_run(experiment_id, None, tags, name)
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
                saved = save(entry.model_file, entry.table, Path(folder))
                client.log_model_artifacts(model.model_id, saved)
            client.finalize_logged_model(model.model_id, "READY")
            if not (run.outputs and run.outputs.model_outputs):
                client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
            client.set_terminated(run_id)
        # A folder loads in any process, with no tracking address and no database running.
        return Logged(run_id, model.artifact_location if self._artifacts else model.model_uri)

    def replace_files(self, run_id: str, entry: Entry) -> None:
        """Delete the files of a run's model, and log the entry's at the same address."""
        client = self._client
        experiment_id = client.get_run(run_id).info.experiment_id
        for model in client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'"):
            with TemporaryDirectory() as folder:
                saved = save(entry.model_file, entry.table, Path(folder))
                files = get_artifact_repository(model.artifact_location, client.tracking_uri)
                for each in files.list_artifacts():
                    files.delete_artifacts(each.path)
                files.log_artifacts(saved)

    def has_run(self, run_id: str | None) -> bool:
        """False for a run that was logged to another MLflow."""
        try:
            return bool(run_id and self._client.get_run(run_id))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def has_deployment(self, team: str, deployment: str) -> bool:
        wanted = f"name = '{_registered_name(team, deployment)}'"
        return bool(self._client.search_registered_models(wanted))

    def set_champion(self, team: str, deployment: str, run_id: str, model_uri: str) -> None:
        """Point a deployment's `champion` alias at a logged model, registering it if need be."""
        name, client = _registered_name(team, deployment), self._client
        if not self.has_deployment(team, deployment):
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


def _registered_name(team: str, deployment: str) -> str:
    """MLflow allows no slash or colon in a name, and reads an @ as the start of an alias."""
    return _fitted(".".join(re.sub(r"[^\w -]", _escaped, part) for part in (team, deployment)))


def _fitted(name: str, longest: int = _LONGEST_NAME) -> str:
    """A name that is too long ends in a hash of it all, so that two stay apart."""
    ending = f"-{sha256(name.encode()).hexdigest()[:12]}"
    return name if len(name) <= longest else name[: longest - len(ending)] + ending
