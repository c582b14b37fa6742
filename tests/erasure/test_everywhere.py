"""A marked case goes through a label, a retraining and a backup, and is then erased."""

from contextlib import closing

import httpx
import mlflow
import pytest

from demur import Client
from demur.runs.runs import get_run
from tests.erasure.people import people
from tests.erasure.traces import files_with, holds, tables_with
from tests.support.host import Host, eventually, link_printed_by
from tests.support.site import token_for

MARKER = "Zq-marker"
EXPORTS = (
    *("/deployments/trees/predictions.csv", "/audit/events.jsonl", "/audit/events.csv"),
    *("/runs/2/evidence.zip", "/datasets/2/file", "/datasets/2", "/models/2/file"),
    *("/models/2/model.onnx", "/models/2/cases.csv", "/models/2/report.json", "/erasures/1"),
)


@pytest.fixture
def db(server, tmp_path, pg_bin):
    with server.database(tmp_path / "home", pg_bin=pg_bin) as database:
        yield database


@pytest.mark.slow
def test_the_marker_is_nowhere_and_the_old_head_verifies(db, admin, server, pg_bin, tmp_path):
    def host_of(database):
        own = {"database_url": database.url, "pg_bin": pg_bin, "log_level": "debug"}
        return closing(Host(database.settings.home, **own))

    cases = people(250, seed=1, marked=(f"{MARKER} job", 3)).assign(note="", queue="a")
    cases.insert(0, "id", [f"c{number}" for number in range(250)])
    cases.loc[3, ["id", "note", "queue"]] = [f"{MARKER}-{part}" for part in ("id", "note", "queue")]
    old, new = tmp_path / "old.tar", tmp_path / "new.tar"
    with host_of(db) as host:
        up = host.spawn("up", "--port", "0", "--workers", "1")
        address = link_printed_by(up).partition("/sign-in")[0]
        client = Client(address, token_for(admin))
        client.deploy(client.run(people(300), classifier="naive-bayes", folds=3), "trees")
        client.predict("trees", cases.drop(columns="label"), stream="queue")
        client.label("trees", cases[["id", "label"]])
        eventually(lambda: client.status("trees")["labelled"] == 250)
        client.request("POST", "/deployments/trees/events", json={})
        eventually(lambda: client.request("GET", "/events/1")["status"] == "pending")
        client.request("POST", "/events/1/approve", json={})
        uri = eventually(lambda: get_run(admin, 2).models[0].model_uri)
        head = host.json("backup", old)["audit_head"]
        assert holds(old.read_bytes(), MARKER, pg_bin)
        assert "model.demur" in files_with(host.home, MARKER)
        assert sum(holds(client.download(path), MARKER) for path in EXPORTS[:-1]) >= 5

        done = host.json("erase", "trees", "--id", f"{MARKER}-id", "--reason", "Asked", "--yes")

        assert (done["finished"], done["models"][0]["live_in"]) == (True, {"1": "trees"})
        assert tables_with(db.url, MARKER) == tables_with(db.sibling("mlflow"), MARKER) == set()
        assert [path for path in EXPORTS if holds(client.download(path), MARKER)] == []
        host.json("backup", new)
        assert not holds(new.read_bytes(), MARKER, pg_bin)
        assert files_with(host.home, MARKER) == set()
        assert "/deployments/<deployment>/labels" in up.log.read_text()
        assert host.json("audit", "verify", "--head", head)["intact"]
        assert len(mlflow.pyfunc.load_model(uri).predict(people(3))) == 3
        assert httpx.get(f"{address}/readyz").is_success

    with server.database(tmp_path / "other", "template0") as other, host_of(other) as restored:
        restored.json("restore", old, "--erasures", host.home)
        assert tables_with(other.url, MARKER) == files_with(restored.home, MARKER) == set()
        assert restored.json("audit", "verify", "--head", head)["intact"]
        assert len(restored.json("erasures", "--reapply", new)) == 1
