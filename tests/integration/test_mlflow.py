"""Real workers and a real MLflow, whose models are then loaded as another program would."""

import os
import subprocess
import sys
from contextlib import suppress
from io import StringIO
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest
import requests
from bs4 import BeautifulSoup

from demur.accounts import people
from demur.accounts.requests import NewName
from demur.audit.integrity import examine
from demur.files.models import load_model
from demur.operations.workers import queue_state
from demur.registry import Entry, Registry, pyfunc
from demur.retraining.decisions import roll_back
from demur.retraining.requests import RollbackSpec
from demur.runs.models import get_model_file
from demur.runs.runs import get_run
from demur.serving.deployments import get_deployment
from tests.integration.ports import free_port
from tests.outputs.shapes import SHAPES
from tests.support.data import blobs, finished_run
from tests.support.host import eventually
from tests.support.reading_pages import words
from tests.support.serving import deployed, loaded

pytestmark = pytest.mark.installation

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
        model = finished_run(admin, shape.table()[1], gate="threshold").models[0]
        file = get_model_file(admin, model.id)
        registry = Registry(f"sqlite:///{tmp_path}/mlflow.db", tmp_path / "artifacts")
        logged = registry.log(Entry(str(model.id), "shapes", name, {}, {}, {}, file))

        scores = pyfunc.load_model(logged.model_uri).predict(cases)["score"]
        assert scores.tolist() == pytest.approx(load_model(file).decide(cases)["score"].tolist())


def test_a_server_that_was_down_catches_up_with_switches(host, admin, run, pages, tmp_path):
    def look():
        return get_deployment(admin, "trees")

    def caught_up():
        for job in queue_state(admin).jobs:
            if job.due_at:  # Rather than wait out its backoff.
                pages.post(f"/queue/{job.id}/retry")
        return look().mirrored_version == look().version

    mlflow = MlflowServer(host, admin.db, tmp_path / "artifacts")
    mlflow.start()
    host.spawn("worker")
    deployed(admin, run.models[0])
    eventually(caught_up)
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
