"""The commands and variables of docker-compose.yml, as plain processes, with MLflow late."""

import os
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import yaml
from psycopg.conninfo import conninfo_to_dict

from demur.accounts.sign_in import host_administrator
from demur.runs.runs import get_run
from tests.support.data import submit
from tests.support.host import DEMUR, Host, eventually

COMPOSE = Path(__file__).parents[2] / "docker-compose.yml"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Compose:
    """The file's services, with loopback in place of their hosts and a folder for their volume."""

    def __init__(self, database_url, home):
        database, mlflow = conninfo_to_dict(database_url), free_port()
        self.mlflow_url, self.host = f"http://127.0.0.1:{mlflow}", Host(home)
        text = COMPOSE.read_text()
        for theirs, ours in {
            "${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, for example in .env}": "'{password}'",
            "${DEMUR_PUBLIC_URL:-}": "''",
            "postgres:5432/demur": "127.0.0.1:{port}/{dbname}",
            "DATABASE demur": "DATABASE {dbname}",
            "mlflow:5000": "127.0.0.1:5000",
            "0.0.0.0": "127.0.0.1",
            "5000": str(mlflow),
            "8000": str(free_port()),
            "/var/lib/demur": str(home),
        }.items():
            assert theirs in text
            text = text.replace(theirs, ours.format(**database))
        self.file = yaml.safe_load(text)

    def start(self, name):
        service = self.file["services"][name]
        return self.host.start(service["command"], self._environment(service))

    def healthy(self, name):
        service = self.file["services"][name]
        check, environment = service["healthcheck"]["test"][1:], self._environment(service)
        return subprocess.run(check, env=environment, capture_output=True).returncode == 0

    def _environment(self, service):
        path = f"{DEMUR.parent}{os.pathsep}{os.environ['PATH']}"
        return self.host.env | service["environment"] | {"PATH": path}


@pytest.mark.installation
def test_a_run_succeeds_while_mlflow_is_down_and_is_logged_once_it_is_back(server, tmp_path):
    with server.database(tmp_path, template="template0") as db:
        compose = Compose(db.url, tmp_path)
        with closing(compose.host):
            server.execute(compose.file["configs"]["mlflow-database"]["content"])
            assert compose.start("migrate").wait(120) == 0
            assert not compose.healthy("worker")
            compose.start("web")
            compose.start("worker")
            admin = host_administrator(db)
            run_id = submit(admin)

            def model():
                return next(iter(get_run(admin, run_id).models), None)

            assert "MLflow" in eventually(lambda: model() and model().mirror_error)
            assert get_run(admin, run_id).status == "succeeded"
            compose.start("mlflow")
            assert eventually(lambda: model().model_uri, 200).startswith("models:/")

            assert model().mirror_error is None
            assert all(map(compose.healthy, ("web", "worker", "mlflow")))
            with psycopg.connect(db.sibling("mlflow")) as mlflow:
                assert mlflow.execute("SELECT status FROM runs").fetchall() == [("FINISHED",)]
            assert len(list(tmp_path.glob("mlflow/**/MLmodel"))) == 1
