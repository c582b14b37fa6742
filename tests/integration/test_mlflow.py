"""Real workers and a real MLflow, whose models are then loaded as another program would."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, suppress
from io import StringIO
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit

import httpx
import numpy as np
import pandas as pd
import pytest
import requests
from alembic import command
from alembic.config import Config
from bs4 import BeautifulSoup
from mlflow import MlflowClient, pyfunc
from mlflow.models import Model
from sqlalchemy import create_engine, text

from demur.accounts import people
from demur.accounts.requests import NewName
from demur.audit.integrity import examine
from demur.method.model_file import load_model
from demur.operations.installation import upgrade
from demur.operations.workers import queue_state
from demur.retraining.decisions import roll_back
from demur.retraining.requests import RollbackSpec
from demur.runs.mirror import mirror_run
from demur.runs.models import get_model_file
from demur.runs.runs import get_run
from demur.serving.champion import mirror_deployment
from demur.serving.deployments import get_deployment
from demur.work.attempts import Job
from tests.integration.ports import free_port
from tests.outputs.shapes import SHAPES
from tests.support.data import blobs, finished_run
from tests.support.host import eventually
from tests.support.programs import new_environment
from tests.support.reading_pages import words
from tests.support.serving import deployed, loaded

pytestmark = pytest.mark.installation

CHECKOUT = Path(__file__).parents[2]
CASES = blobs(200, seed=5).drop(columns="label")
ANSWER = """
import sys, mlflow, pandas
print(mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_csv(sys.stdin)).to_csv())
"""


@pytest.fixture
def db(server, tmp_path):
    with server.database(tmp_path / "a home, 100% ünusual") as database:
        yield database


class MlflowServer:
    def __init__(self, host, db, folder):
        self.host, self.store, self.folder = host, db.sibling("server"), folder
        self.port = free_port()
        self.url = host.env["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [Path(sys.executable).with_name("mlflow"), "server", "--workers=1"]
        command += ["--host=127.0.0.1", f"--port={self.port}"]
        command += [f"--artifacts-destination={self.folder}"]
        settings = {
            "MLFLOW_BACKEND_STORE_URI": self.store.replace("postgresql:", "postgresql+psycopg:"),
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        self.process = self.host.start(command, os.environ | settings)
        # It logs each request to standard output, and would stall once that pipe was full.
        Thread(target=self.process.stdout.read, daemon=True).start()
        eventually(self.answers)

    def stop(self):
        self.process.terminate()
        eventually(lambda: not self.answers())

    def answers(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/health", timeout=30).ok
        return False

    def champion(self, name):
        """Where the alias points."""
        address = f"{self.url}/api/2.0/mlflow/registered-models/alias"
        found = requests.get(address, {"name": name, "alias": "champion"}, timeout=30).json()
        return found.get("model_version", {}).get("source")


def verdicts_elsewhere(address, folder, **env):
    """What the model at this address rejects, in a process that knows nothing of the home."""
    done = subprocess.run(
        [sys.executable, "-c", ANSWER, address],
        input=CASES.to_csv(index=False),
        env=os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"} | env,
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return pd.read_csv(StringIO(done.stdout))["rejected"].tolist()


def verdicts_here(db, model):
    return loaded(db, model).decide(CASES)["rejected"].tolist()


def shown_address(pages, model):
    page = BeautifulSoup(pages.get(f"/models/{model.id}").text, "html.parser")
    code = page.find("dt", string="In MLflow").find_next_sibling("dd").code
    return code and code.get_text()


def test_the_address_on_a_models_page_loads_with_nothing_running(host, db, run, pages, tmp_path):
    worker = host.spawn("worker")
    address = eventually(lambda: shown_address(pages, run.models[1]))
    worker.terminate()

    assert verdicts_elsewhere(address, tmp_path) == verdicts_here(db, run.models[1])


def test_a_model_takes_outputs_in_the_shape_that_it_was_fitted_on(admin, tmp_path):
    for name in ("logits", "H2O", "transformers, the best two", "Spark"):
        shape = SHAPES[name]
        cases = shape.table(seed=1)[1].drop(columns=shape.label)
        model = logged_model(admin, shape.table()[1])
        file, served = get_model_file(admin, model.id), pyfunc.load_model(model.model_uri)

        scores = served.predict(cases)["score"]
        assert scores.tolist() == pytest.approx(load_model(file).decide(cases)["score"].tolist())
        assert len(served.predict(served.input_example)) == 1


def logged_model(admin, table, **spec):
    run = finished_run(admin, table, gate="threshold", **spec)
    mirror_run(Job(admin.db), run.id)
    return get_run(admin, run.id).models[0]


def test_a_model_serves_typed_csv_where_only_its_requirements_are_installed(admin, host, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"code": rng.choice(["007", "7", "x"], 300), "size": rng.random(300)})
    table = table.assign(age=rng.integers(90, size=300), label="is " + table["code"])
    noisy = table["label"].mask(table.index % 5 == 0, "is x")
    model = logged_model(admin, table.assign(label=noisy), classifier="logistic")
    folder = shutil.copytree(local_path(model), tmp_path / "m")
    shutil.rmtree(admin.db.settings.home / "mlflow")
    described = "".join(f.read_text() for f in folder.iterdir() if f.is_file())
    assert not any(trace in described for trace in ("file:", str(CHECKOUT), str(table["size"][0])))
    types = {each.name: str(each.type) for each in Model.load(folder).get_input_schema()}
    assert types == {"code": "DataType.string", "size": "DataType.double", "age": "Any"}

    environment, port = new_environment(tmp_path, "-r", folder / "requirements.txt"), free_port()
    serve = ["mlflow", "models", "serve", "-m", folder, "-p", str(port), "--env-manager", "local"]
    settings = {"PATH": f"{environment}/bin:{os.defpath}", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with chdir(tmp_path):
        Thread(target=host.start(serve, settings).stdout.read, daemon=True).start()
    client = httpx.Client(transport=httpx.HTTPTransport(retries=9), timeout=60)
    table = table[table["code"] != "x"]
    cases = table.drop(columns="label")
    for body, kind in (
        (cases.to_csv(index=False), "text/csv"),
        (json.dumps({"dataframe_records": cases.to_dict("records")}), "application/json"),
    ):
        address = f"http://127.0.0.1:{port}/invocations"
        answer = client.post(address, content=body, headers={"Content-Type": kind})
        assert answer.is_success, answer.text
        assert [each["predicted"] for each in answer.json()["predictions"]] == [*table["label"]]


def local_path(model):
    return unquote(urlsplit(model.model_uri).path)


def test_long_names_fit_and_stay_apart(admin):
    people.rename_team(admin, 1, NewName(name="é/" * 100))
    model = logged_model(admin, blobs(200), name="d" * 200, classifier="logistic")
    for ending in "ab":
        mirror_deployment(Job(admin.db), deployed(admin, model, "n" * 60 + ending).id)
    client = MlflowClient(*[admin.db.sibling("mlflow")] * 2)
    assert [len(each.name) for each in client.search_registered_models()] == [256, 256]


def test_an_upgrade_brings_mlflows_database_along(admin):
    url = admin.db.sibling("mlflow")
    migrations = Config()
    migrations.set_main_option("script_location", "mlflow.store:db_migrations")
    logged_model(admin, blobs(200), classifier="logistic")
    with (engine := create_engine(url)).begin() as migrations.attributes["connection"]:
        latest = migrations.attributes["connection"].scalar(text("TABLE alembic_version"))
        command.downgrade(migrations, "-1")
    with engine.connect() as connection:
        assert connection.scalar(text("TABLE alembic_version")) != latest

    upgrade(admin.db)
    with engine.connect() as connection:
        assert connection.scalar(text("TABLE alembic_version")) == latest


def test_a_new_server_gets_the_copy_and_catches_up_after_being_down(
    host, admin, run, pages, tmp_path
):
    def look():
        return get_deployment(admin, "trees")

    def caught_up():
        for job in queue_state(admin).jobs:
            if job.due_at:  # Rather than wait out its backoff.
                pages.post(f"/queue/{job.id}/retry")
        return look().mirrored_version == look().version

    mirror_deployment(Job(admin.db), deployed(admin, run.models[0]).id)
    assert [model.model_uri[:5] for model in get_run(admin, run.id).models] == ["file:"] * 2

    mlflow = MlflowServer(host, admin.db, tmp_path / "artifacts")
    mlflow.start()
    host.spawn("worker")
    eventually(lambda: mlflow.champion("Default.trees"))
    first, second = get_run(admin, run.id).models
    assert mlflow.champion("Default.trees") == first.model_uri

    mlflow.stop()
    deployed(admin, second)
    eventually(lambda: look().mirror_error)
    eventually(lambda: "failed MLflow could not be updated" in words(pages.get("/queue")))
    mlflow.start()
    eventually(caught_up)
    assert mlflow.champion("Default.trees") == second.model_uri

    mlflow.stop()
    roll_back(admin, "trees", RollbackSpec())
    people.rename_team(admin, 1, NewName(name="Foresters"))
    eventually(lambda: look().mirror_error)
    mlflow.start()
    eventually(caught_up)

    assert mlflow.champion("Default.trees") == mlflow.champion("Foresters.trees") == first.model_uri
    assert (look().mirror_error, examine(admin.db, None).findings) == (None, [])
    assert verdicts_here(admin.db, first) != verdicts_here(admin.db, second)
    addresses = {"models:/Default.trees@champion": first, shown_address(pages, second): second}
    for address, model in addresses.items():
        found = verdicts_elsewhere(address, tmp_path, MLFLOW_TRACKING_URI=mlflow.url)
        assert found == verdicts_here(admin.db, model)


def test_the_registry_may_be_elsewhere(admin, run, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", registry := admin.db.sibling("registry"))
    mirror_deployment(Job(admin.db), deployed(admin, run.models[0]).id)
    champion = MlflowClient(registry, registry).get_model_version_by_alias
    assert champion("Default.trees", "champion").source == get_run(admin, 1).models[0].model_uri
