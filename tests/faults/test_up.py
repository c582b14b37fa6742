"""`demur up` as real processes: stopped, killed, doubled, and cut off in an upload."""

import re
import signal
import socket
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from sqlalchemy import text

from demur.store.embedded import EmbeddedServer
from tests.support.host import embedded_host, eventually, link_printed_by, postpone_mlflow
from tests.support.site import follow_link, token_for

WORKING = """
    SELECT count(*) FROM procrastinate_jobs
    WHERE queue_name <> 'mirror' AND status IN ('todo', 'doing')
"""
STORED = ("datasets", "profiles", "runs", "deployments", "predictions", "retraining_events")


def scalar(db, query):
    with db.transaction() as session:
        return session.scalar(text(query))


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.slow
def test_of_two_starts_at_once_one_is_killed_and_the_other_stops_everything(pg_bin):
    with embedded_host(pg_bin) as host:
        killed, stopped = (host.spawn("up", "--port", "0", "--workers", "1") for _ in range(2))
        link_printed_by(killed)
        link = link_printed_by(stopped)
        orphans = psutil.Process(killed.pid).children(recursive=True)
        killed.kill()
        eventually(lambda: not alive(orphans))
        assert httpx.get(f"http://{urlsplit(link).netloc}/readyz", timeout=60).status_code == 200

        children = psutil.Process(stopped.pid).children(recursive=True)
        stopped.send_signal(signal.SIGINT)
        assert stopped.wait(60) == 0
        assert (alive(children), EmbeddedServer(host.settings).is_running()) == ([], False)


@pytest.mark.installation
def test_the_demo_survives_two_starts_at_once_a_kill_and_a_restart(pg_bin):
    with embedded_host(pg_bin, lease_seconds=6) as host:
        command = "up", "--demo", "--port", "0", "--workers", "1"
        killed, stopped = host.spawn(*command), host.spawn(*command)
        port = urlsplit(link_printed_by(killed)).port
        link_printed_by(stopped)
        with host.connect() as db:
            postpone_mlflow(db)
            eventually(lambda: scalar(db, "SELECT count(*) FROM runs"))
        orphans = psutil.Process(killed.pid).children(recursive=True)
        killed.kill()
        eventually(lambda: not alive(orphans))

        with host.connect() as db:
            eventually(lambda: scalar(db, "SELECT count(*) FROM retraining_events"), 240)
            eventually(lambda: not scalar(db, WORKING), 240)
            before = [scalar(db, f"SELECT count(*) FROM {table}") for table in STORED]
            events = "SELECT string_agg(status, ' ' ORDER BY id) FROM retraining_events WHERE "
            events += "deployment_id = (SELECT id FROM deployments WHERE name = 'demo-{}')"
            digits, claims = (scalar(db, events.format(name)) for name in ("digits", "claims"))
            assert digits in ("promoted kept pending", "promoted promoted pending")
            assert claims.startswith("promoted")
            assert scalar(db, "SELECT count(*) FROM runs WHERE status <> 'succeeded'") == 0
            kinds = "SELECT array_agg(spec ->> 'classifier' ORDER BY id) FROM runs"
            glass = scalar(db, f"{kinds} WHERE name = 'Glass identification'")
            assert glass == ["blend", "naive-bayes"]
        children = psutil.Process(stopped.pid).children(recursive=True)
        stopped.send_signal(signal.SIGINT)
        assert stopped.wait(60) == 0
        assert (alive(children), EmbeddedServer(host.settings).is_running()) == ([], False)

        link = link_printed_by(host.spawn("up", "--demo", "--port", port, "--workers", "1"))
        home = follow_link(httpx.Client(follow_redirects=True, timeout=60), link)
        assert {"Glass", "Yeast", "tumour"} <= set(re.findall(r"\w+", home.text))
        assert httpx.get(link).status_code == 403
        with host.connect() as db:
            eventually(lambda: not scalar(db, WORKING))
            assert [scalar(db, f"SELECT count(*) FROM {table}") for table in STORED] == before


@pytest.mark.slow
def test_serve_leaves_a_stopped_database_stopped(pg_bin):
    with embedded_host(pg_bin) as host:
        serve = host.spawn("serve", "--port", "0")
        ready = re.search(r"http://[\d.:]+\d", serve.stdout.readline())[0] + "/readyz"
        assert httpx.get(ready, timeout=60).status_code == 200

        EmbeddedServer(host.settings).stop()
        # Once it has restarted its web server, it has had its chance to restart the database.
        for process in psutil.Process(serve.pid).children(recursive=True):
            process.kill()
        started = serve.log.read_text()
        eventually(lambda: serve.log.read_text() != started)

        assert not EmbeddedServer(host.settings).is_running()


@pytest.mark.slow
def test_a_web_server_killed_in_an_upload_stores_nothing_and_comes_back(host, admin):
    serve = host.spawn("serve", "--port", "0")
    address = re.search(r"http://[\d.:]+\d", serve.stdout.readline())[0]
    bearer = {"Authorization": f"Bearer {token_for(admin)}"}
    client = httpx.Client(base_url=f"{address}/api/v1", headers=bearer, timeout=60)
    table = b"x,label\n" + b"1.5,a\n2.5,b\n" * 100_000
    request = client.build_request("POST", "/uploads", files={"file": ("table.csv", table)})
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    client.get("/me").raise_for_status()

    with socket.create_connection(("127.0.0.1", urlsplit(address).port)) as connection:
        connection.sendall(f"POST /api/v1/uploads HTTP/1.1\r\n{head}\r\n".encode())
        connection.sendall(request.read()[: len(table) // 2])
        for process in psutil.Process(serve.pid).children(recursive=True):
            process.kill()

    client = httpx.Client(base_url=client.base_url, headers=bearer, timeout=60)
    assert client.get("/datasets").json()["total"] == 0
    assert list(host.home.glob("uploads/*")) == []
    upload = client.send(request).json()
    assert client.post("/datasets", json={"upload_id": upload["id"]}).json()["rows"] == 200_000

    taken = host.run("serve", "--port", urlsplit(address).port)
    assert (taken.returncode, "choose another --port" in taken.stderr) == (2, True)
