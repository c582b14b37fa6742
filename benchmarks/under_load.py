"""`demur serve` against `mlflow models serve`, through a switch, and beside a search.

./run python -m benchmarks.under_load

Both servers get the same model, cases and cores. It uses a throwaway database, and loopback.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from uuid import uuid4

import numpy as np

from benchmarks.scratch import NO_MLFLOW, clouds, scratch_installation, submit, wait_for
from benchmarks.timing import Figure, report
from demur.accounts.caller import Caller
from demur.retraining.decisions import roll_back
from demur.retraining.requests import RollbackSpec
from demur.runs.mirror import mirror_run
from demur.runs.runs import get_run, get_run_summary
from demur.work.attempts import Job
from tests.integration.ports import free_port
from tests.support.data import finished_run
from tests.support.serving import deployed
from tests.support.site import token_for

CONNECTIONS, SECONDS = 4, 4
CASES = clouds(500, 16, 10, seed=1).drop(columns="label").to_dict("records")


@contextmanager
def running(env: dict[str, str], program: str, *arguments: object) -> Iterator[None]:
    folder = Path(sys.executable).parent
    command = [folder / program, *map(str, arguments)]
    env = os.environ | env | {"PATH": f"{folder}:{os.defpath}"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, start_new_session=True, **quiet) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, 15)


def is_ready(port: int, path: str) -> bool:
    try:
        (connection := HTTPConnection("127.0.0.1", port)).request("GET", path)
        return connection.getresponse().status == 200
    except (TimeoutError, ConnectionError):
        return False


def latencies(
    port: int, path: str, body: Callable[[dict], object], token: str = "", meanwhile=lambda: None
) -> np.ndarray:
    """Each request's seconds, over a fixed time. `meanwhile` is called a quarter of the way in."""
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    end = time.perf_counter() + SECONDS

    def post(_: int) -> list[float]:
        connection, taken = HTTPConnection("127.0.0.1", port), []
        for case in cycle(CASES):
            if (started := time.perf_counter()) > end:
                break
            connection.request("POST", path, json.dumps(body(case)).encode(), headers)
            said = (response := connection.getresponse()).read()
            if response.status != 200:
                raise RuntimeError(said)
            taken.append(time.perf_counter() - started)
        return taken

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        results = pool.map(post, range(CONNECTIONS))
        time.sleep(SECONDS / 4)
        meanwhile()
        return np.concatenate(list(results))


def measure(admin: Caller) -> Iterator[Figure]:
    table = clouds(3000, 16, 10)
    run = finished_run(admin, table, gate="bayes", classifier="naive-bayes")
    other = finished_run(admin, table, gate="average", classifier="logistic").models[0]
    mirror_run(Job(admin.db), run.id)
    deployed(admin, model := get_run(admin, run.id).models[0], "clouds")
    env = {"DEMUR_DATABASE_URL": admin.db.url, "DEMUR_HOME": str(admin.db.settings.home)}
    ours, theirs, route = free_port(), free_port(), "/api/v1/deployments/clouds/predict"
    serve = partial(
        latencies, ours, route, lambda case: {"id": uuid4().hex, "inputs": case}, token_for(admin)
    )
    with ExitStack() as stack:
        stack.enter_context(running(env, "demur", "serve", "--port", ours))
        wait_for(partial(is_ready, ours, "/readyz"), 120)
        times = {"a start": serve(), "steady": serve()}
        switch = partial(deployed, admin, other, "clouds", allow_incompatible=True)
        times["a switch"] = serve(switch)
        times["a rollback"] = serve(partial(roll_back, admin, "clouds", RollbackSpec()))
        steady = times.pop("steady")
        usual, rate = np.quantile(steady, 0.99), len(steady) / SECONDS
        for name, taken in times.items():
            slow = np.quantile(taken, 0.99)
            detail = f"{slow * 1e3:.0f} against {usual * 1e3:.0f} ms; longest {taken.max():.2f} s"
            yield Figure(f"99th percentile during {name}", slow / usual, 3, detail, at_most=True)

        how = "--env-manager=local", f"--workers={min(os.cpu_count(), 4)}", f"--port={theirs}"
        with running({}, "mlflow", "models", "serve", "-m", model.model_uri, *how):
            wait_for(partial(is_ready, theirs, "/ping"), 120)
            invoke = partial(
                latencies, theirs, "/invocations", lambda c: {"dataframe_records": [c]}
            )
            best = max(len(invoke()) for _ in range(4)) / SECONDS
        detail = f"{rate:.0f} against {best:.0f} requests a second"
        yield Figure("Against mlflow models serve", rate / best, 2, detail)

        search = {"classifier": "naive-bayes", "search": "exhaustive", "keep_best": True}
        run_id = submit(admin, clouds(4000, 30, 2), "wide", gate="none", **search)
        stack.enter_context(running(env | NO_MLFLOW, "demur", "worker"))
        wait_for(lambda: "Searching" in (get_run_summary(admin, run_id).stage or ""), 120)
        beside = len(serve()) / SECONDS
        if get_run_summary(admin, run_id).finished:
            raise RuntimeError("The search ended too soon.")
        yield Figure("Beside a search", beside / rate, 0.5, f"{beside:.0f} requests a second")


if __name__ == "__main__":
    with scratch_installation() as caller:
        figures = list(measure(caller))
    sys.exit(report("Serving under load", figures))
