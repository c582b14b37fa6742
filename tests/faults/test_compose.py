"""The commands and variables of docker-compose.yml, as plain processes, with MLflow late."""

import os
import re
import shutil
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
from tests.support.host import Host, eventually
from tests.support.programs import new_environment, python

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / "docker-compose.yml"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Compose:
    """The file's services, with loopback in place of their hosts and a folder for their volume."""

    def __init__(self, database_url, home, image):
        self.image = image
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

    def start(self, name, *command, **variables):
        service = self.file["services"][name]
        return self.host.start(
            command or service["command"], self._environment(service) | variables
        )

    def healthy(self, name):
        service = self.file["services"][name]
        check, environment = service["healthcheck"]["test"][1:], self._environment(service)
        return subprocess.run(check, env=environment, capture_output=True).returncode == 0

    def _environment(self, service):
        return self.image | service["environment"]


def as_the_dockerfile_builds(folder, pg_bin):
    """The image's variables, for a folder with only what it installs: no server's programs."""
    steps, source, clients = (ROOT / "Dockerfile").read_text(), folder / "source", folder / "bin"
    for copied in re.findall(r"^COPY (.+) /source", steps, re.MULTILINE):
        for name in copied.split():
            source.mkdir(exist_ok=True)
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    interpreter = python(re.search(r"^FROM python:([\d.]+)", steps)[1])
    pinned = "--constraint", source / "constraints.txt", source
    environment = new_environment(folder, *pinned, interpreter=interpreter)
    clients.mkdir()
    for name in ("pg_dump", "pg_restore", "psql"):
        (clients / name).symlink_to(pg_bin / name)
    variables = dict(re.findall(r"(\w+)=(/\S+)", steps.partition("ENV")[2]))
    variables = {k: v.replace("/var/lib/demur", str(folder / "home")) for k, v in variables.items()}
    return variables | {"DEMUR_PG_BIN": str(clients), "PATH": f"{environment}/bin:{os.defpath}"}


@pytest.mark.installation
@pytest.mark.timeout(900)
def test_the_services_run_with_mlflow_late_and_are_backed_up(server, pg_bin, tmp_path):
    home, image = tmp_path / "home", as_the_dockerfile_builds(tmp_path, pg_bin)
    with server.database(home, template="template0") as db:
        compose = Compose(db.url, home, image)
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
            assert len(list(home.glob("mlflow/**/MLmodel"))) == 1

            assert compose.start("web", "demur", "backup", home / "backup").wait(120) == 0
            elsewhere = {"DEMUR_DATABASE_URL": db.sibling("new"), "DEMUR_HOME": str(home / "new")}
            for command in (("restore", home / "backup"), ("audit", "verify")):
                assert compose.start("web", "demur", *command, **elsewhere).wait(120) == 0


def test_one_service_alone_sets_the_shared_volume_up():
    services = yaml.safe_load(COMPOSE.read_text())["services"]
    sharing = [name for name, each in services.items() if "home:/var/lib/demur" in each["volumes"]]
    assert [name for name in sharing if "migrate" not in services[name]["depends_on"]] == [
        "migrate"
    ]
