"""The cost of serving one case over HTTP, and of a deployment's pages as its log grows.

Run as `python -m benchmarks.serving`. It uses a throwaway database and the loopback interface.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from flask import Flask, request
from sqlalchemy import text
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from benchmarks.timing import Figure, report, side_by_side
from demur.logs import configure_logging
from demur.processes import unwind_on_signals
from demur.services.caller import Caller
from demur.services.figures import get_status
from demur.services.installation import opened
from demur.services.labels import label
from demur.services.predictions import predict_many
from demur.services.settling import settle
from demur.services.sign_in import host_administrator
from demur.services.work import Job
from demur.settings import Settings, load_settings
from demur.store.database import Database
from demur.store.programs import find_programs
from demur_web.app import create_app
from tests.support.data import blobs, finished_run
from tests.support.serving import deployed, fresh_cases
from tests.support.site import page_client, token_for

FEATURES, THREADS, REQUESTS = 16, 4, 200
CASES_A_DAY = 1_000
CLASSES = tuple("abcdefghij")

_PAGES = {
    "The list of deployments": "/deployments",
    "A deployment's page": "/deployments/1",
    "Its chart of gain": "/deployments/1/gain.json",
    "Its unlabelled cases": "/deployments/1/labels",
    "Its predictions": "/deployments/1/predictions",
}
# Further days are copies of the first, written as serving writes them.
_COPY_DAYS = """
WITH copied AS (
    INSERT INTO predictions (
        deployment_id, version, author_id, case_id, case_time, inputs, predicted, rejected, answer
    )
    SELECT
        deployment_id, version, author_id, day || '-' || case_id, case_time + day * interval '1d',
        inputs, predicted, rejected, answer
    FROM generate_series(1, :days - 1) AS day, predictions ORDER BY day, id
    RETURNING id
)
INSERT INTO backlog SELECT 1, 'predictions', id FROM copied
"""


def both_apps() -> DispatcherMiddleware:
    """Demur, and under /bare a Flask application that only inserts a row, on one engine."""
    settings = load_settings()
    configure_logging(settings)
    db, bare = Database(settings.database_url or "", settings), Flask("bare")

    @bare.post("/insert")
    def insert() -> dict[str, bool]:
        with db.engine.begin() as connection:
            connection.execute(text("INSERT INTO bare (body) VALUES (:id)"), request.get_json())
        return {"stored": True}

    return DispatcherMiddleware(create_app(db), {"/bare": bare})


@contextmanager
def served(db: Database) -> Iterator[int]:
    """The port of a Gunicorn process that logs and times each request, as `demur serve` does."""
    home = db.settings.home
    env = os.environ | {"DEMUR_DATABASE_URL": db.url, "DEMUR_HOME": str(home)}
    env |= {"DEMUR_LOG_LEVEL": "info", "PROMETHEUS_MULTIPROC_DIR": str(home)}
    with socket.create_server(("127.0.0.1", 0)) as listener, (home / "web.log").open("w") as log:
        command = [sys.executable, "-m", "gunicorn", "benchmarks.serving:both_apps()"]
        command += [
            f"--bind=fd://{listener.fileno()}",
            f"--threads={THREADS}",
            "--no-control-socket",
        ]
        server = subprocess.Popen(command, env=env, pass_fds=[listener.fileno()], stderr=log)
        try:
            yield listener.getsockname()[1]
        finally:
            server.terminate()
            server.wait()


def send(port: int, messages: list[bytes]) -> None:
    """Plain sockets, since a heavier client would add the same cost to both sides."""
    with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
        for message in messages:
            connection.sendall(message)
            reply = b""
            while not reply.rstrip().endswith(b"}"):
                reply += connection.recv(65536) or b"}"
            if not reply.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(reply.decode())


def load(port: int, path: str, token: str, rounds: int) -> Callable[[], None]:
    """A function that posts one round of new cases, over as many connections as threads."""
    cases, _ = fresh_cases(REQUESTS, frame=blobs(REQUESTS, FEATURES, CLASSES, seed=1))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    head += "Content-Type: application/json\r\nContent-Length: "
    ids = count()

    def message(inputs: object) -> bytes:
        body = json.dumps({"id": str(next(ids)), "inputs": inputs})
        return f"{head}{len(body)}\r\n\r\n{body}".encode()

    prepared = [[message(case.inputs) for case in cases] for _ in range(rounds)]

    def one_round() -> None:
        messages = prepared.pop()
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(partial(send, port), (messages[n::THREADS] for n in range(THREADS))))

    return one_round


def route_figures(caller: Caller, rounds: int = 15) -> Iterator[Figure]:
    gates = ("bayes", "logistic", "boosted")
    table = blobs(3000, FEATURES, CLASSES)
    for gate in gates:
        model = finished_run(caller, table, gate=gate).models[0]
        deployed(caller, model, gate)
    with caller.writing() as session:
        session.execute(text("CREATE TABLE bare (id bigserial PRIMARY KEY, body text)"))
    paths = ["/bare/insert", *(f"/api/v1/deployments/{gate}/predict" for gate in gates)]
    with served(caller.db) as port:
        loads = (load(port, path, token_for(caller), rounds) for path in paths)
        bare, *times = side_by_side(*loads, rounds=rounds)
    for gate, seconds in zip(gates, times, strict=True):
        detail = f"{REQUESTS / seconds:,.0f} against {REQUESTS / bare:,.0f} requests a second; "
        detail += f"{get_status(caller, gate).rejection_rate:.0%} rejected"
        yield Figure(f"One case over HTTP, {gate} gate", bare / seconds, 0.5, detail)


def fill(caller: Caller, predictions: int) -> None:
    """A deployment with this many predictions, a thousand a day, of which a tenth are labelled."""
    deployed(caller, finished_run(caller).models[0])
    cases, truth = fresh_cases(CASES_A_DAY, time="2020-01-01T12:00")
    predict_many(caller, "trees", cases)
    days, labelled = predictions // CASES_A_DAY, list(truth.items())[::10]
    with caller.writing() as session:
        session.execute(text(_COPY_DAYS), {"days": days})
    later = [(f"{day}-{key}", name) for day in range(1, days) for key, name in labelled]
    label(caller, "trees", labelled + later)
    settle(Job(caller.db), 1)
    status = get_status(caller, "trees")
    if (status.predictions, status.labelled) != (predictions, predictions // 10):
        raise RuntimeError(f"The tallies are wrong: {status}")


def page_figures(small: Caller, large: Caller, predictions: int) -> Iterator[Figure]:
    fill(small, predictions // 100)
    fill(large, predictions)
    clients = [page_client(create_app(caller.db), caller) for caller in (small, large)]
    for name, path in _PAGES.items():
        if {client.get(path).status_code for client in clients} != {200}:
            raise RuntimeError(f"{path} could not be shown.")
        few, many = side_by_side(*(partial(client.get, path) for client in clients), rounds=20)
        detail = f"{many * 1000:.1f} ms with {predictions:,} cases, against {few * 1000:.1f} ms"
        yield Figure(name, many / few, 2, detail, at_most=True)


@click.command()
@click.option("--only", type=click.Choice(["route", "pages"]), help="Measure one of the two.")
@click.option("--predictions", default=1_000_000, help="A multiple of 100,000.")
def main(only: str | None, predictions: int) -> None:
    unwind_on_signals()
    programs = find_programs(load_settings())
    with TemporaryDirectory() as home, ExitStack() as stack:
        Path(home).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        settings = Settings(home=Path(home), database_url=None, pg_bin=programs, log_level="error")
        configure_logging(settings)
        db = stack.enter_context(opened(settings))

        def installation(name: str) -> Caller:
            own = settings.model_copy(update={"database_url": db.sibling(name)})
            return host_administrator(stack.enter_context(opened(own)))

        figures: list[Figure] = []
        if only != "pages":
            figures += route_figures(host_administrator(db))
        if only != "route":
            figures += page_figures(installation("small"), installation("large"), predictions)
    sys.exit(report("Serving", figures))


if __name__ == "__main__":
    main()
