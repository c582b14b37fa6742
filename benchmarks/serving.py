"""The cost of serving one case over HTTP, against a bare Flask route that inserts one row.

Run as `python -m benchmarks.serving`. It uses a throwaway database and the loopback interface.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count

from flask import Flask, request
from sqlalchemy import text
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from benchmarks.scratch import scratch_installation
from benchmarks.timing import Figure, report, side_by_side
from demur.accounts.caller import Caller
from demur.logs import configure_logging
from demur.serving.figures import get_status
from demur.settings import load_settings
from demur.store.database import Database
from demur_web.app import create_app
from tests.support.data import blobs, finished_run
from tests.support.serving import deployed, fresh_cases
from tests.support.site import token_for

FEATURES, THREADS, REQUESTS = 16, 4, 200
CLASSES = tuple("abcdefghij")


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


def route_figures(caller: Caller, rounds: int = 60) -> Iterator[Figure]:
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
        yield Figure(f"One case over HTTP, {gate} gate", bare / seconds, 0.75, detail)


def main() -> None:
    with scratch_installation() as admin:
        figures = list(route_figures(admin))
    sys.exit(report("Serving", figures))


if __name__ == "__main__":
    main()
