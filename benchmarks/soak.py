"""Kills workers, web processes and PostgreSQL during runs, predictions, labels and erasures.

    ./run python -m benchmarks.soak [--kills 100] [--runs 200] [--seed 0]

It exits with status 1 if anything acknowledged was lost, doubled or brought back, if a result
differs from an undisturbed run's, or if the audit chain does not verify against its first head.
It uses an installation of its own.
"""

import random
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import TypeVar

import click
import psutil
from sqlalchemy import text
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from benchmarks.scratch import NO_MLFLOW, clouds, scratch_installation, submit, succeeded, wait_for
from demur import Client
from demur.accounts.caller import Caller
from demur.accounts.requests import TokenSpec
from demur.accounts.tokens import issue_token
from demur.audit.integrity import examine, get_head
from demur.datasets.datasets import load_dataset
from demur.erasure.copies import snapshots_of
from demur.erasure.ledger import FOLDER
from demur.errors import ConflictError, NotFoundError, UnavailableError
from demur.experiment.snapshot import case_column
from demur.processes import Supervisor
from demur.runs.runs import get_run
from demur.store.embedded import EmbeddedServer

Answer = TypeVar("Answer")

# Each experiment's table (rows, features, classes) and spec. The last is searched in shards.
EXPERIMENTS = [
    ((500, 5, 3), {"gate": "bayes", "gate_bins": 8}),
    ((800, 8, 4), {"gate": "logistic", "bins": [8]}),
    ((600, 20, 3), {"gate": "threshold"}),
    ((2400, 26, 2), {"gate": "threshold", "bins": [8], "search": "exhaustive", "keep_best": True}),
]
SHARDED_EVERY = 20
ERASE_EVERY, RETRAIN_EVERY = 10, 50
LEASE_SECONDS = 3


@dataclass
class Acknowledged:
    """What Demur told its callers that it had stored."""

    runs: dict[int, int] = field(default_factory=dict)
    answers: dict[str, tuple[int, str, bool]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    erasures: list[list[str]] = field(default_factory=list)


class Soak:
    def __init__(self, admin: Caller, supervisor: Supervisor, client: Client) -> None:
        self.admin, self.supervisor, self.client = admin, supervisor, client
        self.server = EmbeddedServer(admin.db.settings)
        self.told = Acknowledged()
        self.killed: Counter[str] = Counter()
        self.calm = Event()

    def undisturbed(self) -> list[int]:
        """Run each experiment once in peace, and deploy the first."""
        run_ids = [
            submit(self.admin, clouds(*shape), f"table {number}", **spec)
            for number, (shape, spec) in enumerate(EXPERIMENTS)
        ]
        for run_id in run_ids:
            succeeded(self.admin, run_id)
        self.client.deploy(get_run(self.admin, run_ids[0]).models[0].id, "soak")
        policy = {"max_rows": 1000, "min_labels": 100, "changed_features": False}
        self.client.request("PUT", "/deployments/soak/policy", json=policy)
        self.head = get_head(self.admin).head
        return run_ids

    def kill(self, kills: int, rng: random.Random) -> None:
        """Half are of the web processes. A worker is killed only once it holds a job."""
        try:
            for number in range(kills):
                time.sleep(rng.uniform(0.1, 1.2))
                (self._kill_worker, self._kill_postgres, self._kill_web)[min(number % 4, 2)](rng)
                self.supervisor.revive()  # A worker ends if it starts while PostgreSQL is down.
        finally:
            self.calm.set()

    def submit_runs(self, originals: list[int], runs: int, kills: int) -> None:
        """Repeat the experiments, spread over the time of the kills."""
        for number in range(runs):
            while self.killed.total() < number * kills // runs - 1 and not self.calm.wait(0.1):
                pass
            original = originals[-1 if number % SHARDED_EVERY == 1 else number % 3]
            path = f"/experiments/{original}/runs"
            self.told.runs[_persistently(self.client.request, "POST", path)["id"]] = original

    def stream(self) -> None:
        """Send cases singly and in batches, then their labels, each again until acknowledged."""
        for batch in range(100_000):
            if self.calm.wait(0.2):
                return
            cases = clouds(10, *EXPERIMENTS[0][0][1:], seed=batch + 1)
            ids = [f"{batch}-{row}" for row in range(len(cases))]
            inputs = cases.drop(columns="label")
            single = {"id": ids[0], "inputs": inputs.iloc[0].to_dict()}
            request = self.client.request
            answers = [_persistently(request, "POST", "/deployments/soak/predict", json=single)]
            rest = _persistently(self.client.predict, "soak", inputs.assign(id=ids)[1:])
            for answer in [*answers, *rest.to_dict("records")]:
                told = answer["prediction_id"], answer["predicted"], answer["rejected"]
                self.told.answers[answer["id"]] = told
            labels = dict(zip(ids[::2], cases["label"][::2], strict=True))
            _persistently(self.client.label, "soak", labels)
            self.told.labels |= labels
            if batch % RETRAIN_EVERY == RETRAIN_EVERY - 1:
                self._retrain()
            if batch % ERASE_EVERY == 0:
                self._erase([ids[0], *([f"{batch - 25}-2"] if batch > 25 else [])])

    def faults(self) -> Iterator[str]:
        busy = (
            "SELECT 1 FROM procrastinate_jobs WHERE queue_name <> 'mirror' AND status <> 'failed'"
        )
        waiting = f"{busy} UNION SELECT 1 FROM backlog"
        wait_for(lambda: self.supervisor.revive() or not self.rows(waiting))
        results = {run_id: tuple(result) for run_id, *result in self.rows(_RESULTS)}
        for run_id, original in self.told.runs.items():
            if results.get(run_id) != results[original]:
                yield f"Run {run_id} is lost, or differs from the undisturbed run {original}."
        if self.rows("SELECT 1 FROM runs WHERE status = 'failed'"):
            yield "A run failed."

        erased, answers = set().union(*self.told.erasures), self.told.answers
        stored = self.rows(
            "SELECT id, predicted, rejected, case_id, inputs IS NULL FROM predictions ORDER BY id"
        )
        due = [
            (*answers[key], *((None, True) if key in erased else (key, False))) for key in answers
        ]
        if stored != sorted(due):
            yield "The stored predictions are not exactly those that were answered."
        labels = [(answers[key][0], label) for key, label in self.told.labels.items()]
        if sorted(self.rows("SELECT prediction_id, label FROM labels")) != sorted(labels):
            yield "The stored labels are not exactly those that were acknowledged."
        tallied = self.rows("SELECT sum(predictions), sum(tp + fn + fp + tn) FROM tallies")
        if tallied != [(len(self.told.answers), len(self.told.labels))]:
            yield "The deployment's figures count some cases twice, or not at all."
        yield from self._erasure_faults(erased)
        yield from (f"The record: {found}" for found in examine(self.admin.db, self.head).findings)

    def rows(self, query: str) -> list[tuple]:
        with self.admin.db.transaction() as session:
            return [tuple(row) for row in session.execute(text(query))]

    def _erase(self, ids: list[str]) -> None:
        body = {"deployment": "soak", "ids": ids, "reason": "The soak test"}
        with suppress(NotFoundError):  # An earlier try did it, and its answer was lost.
            _persistently(self.client.request, "POST", "/erasures", json=body)
        self.told.erasures.append(ids)

    def _retrain(self) -> None:
        """Have snapshots taken while cases are being erased."""
        request, path = partial(_persistently, self.client.request), "/deployments/soak/events"
        with suppress(ConflictError):
            for event in request("GET", path)["items"][:1]:
                if event["status"] == "pending":
                    request("POST", f"/events/{event['id']}/decline", json={})
            request("POST", path, json={})

    def _erasure_faults(self, erased: set[str]) -> Iterator[str]:
        listed = list((self.admin.db.settings.home / FOLDER).glob("*.json"))
        if {len(listed), len(self.rows("SELECT id FROM erasures"))} != {len(self.told.erasures)}:
            yield "The erasures on record, or those listed for a restore, are not those asked for."
        with self.admin.db.transaction() as session:
            for stored in snapshots_of(session, 1):
                snapshot = load_dataset(session, stored)
                if snapshot.frame[case_column(snapshot)].isin(erased).any():
                    yield f"Dataset {stored.id} holds a case that was erased."

    def _kill_web(self, rng: random.Random) -> None:
        """All that answer requests, since any of them may be the one that is erasing."""
        for process in psutil.Process(self.supervisor.children[0].process.pid).children():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.killed["web"] += 1

    def _kill_postgres(self, rng: random.Random) -> None:
        postmaster = psutil.Process(
            int((self.server.data / "postmaster.pid").read_text().split()[0])
        )
        for process in [postmaster, *postmaster.children()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs([postmaster], timeout=5)
        self.server.revive()
        self.killed["PostgreSQL"] += 1

    def _kill_worker(self, rng: random.Random) -> None:
        at_work = """
            SELECT 1 FROM procrastinate_jobs j JOIN procrastinate_workers w ON w.id = j.worker_id
            WHERE status = 'doing' AND last_heartbeat > now() - interval '1 second'
        """
        with suppress(TimeoutError):
            wait_for(lambda: self.rows(at_work), seconds=8)
        worker = rng.choice(self.supervisor.children[1:])
        worker.process.kill()
        worker.process.wait()
        wait_for(lambda: self.supervisor.revive() or worker.process.poll() is None)
        self.killed["workers"] += 1


_RESULTS = """
    SELECT id,
        ARRAY(SELECT model_blob || cases_blob || report FROM models WHERE run_id = runs.id),
        ARRAY(SELECT evaluations_hash FROM searches WHERE run_id = runs.id ORDER BY id),
        (SELECT count(*) FROM audit_events
         WHERE subject = 'runs' AND subject_id = runs.id AND action = 'succeeded')
    FROM runs
"""


def _persistently(call: Callable[..., Answer], *args: object, **options: object) -> Answer:
    again = retry_if_exception_type(UnavailableError)
    retrying = Retrying(retry=again, stop=stop_after_delay(120), wait=wait_fixed(0.3), reraise=True)
    return retrying(call, *args, **options)


@click.command(help=__doc__)
@click.option("--kills", type=click.IntRange(1, 10_000), default=100)
@click.option("--runs", type=click.IntRange(1, 10_000), default=200)
@click.option("--seed", default=0)
def main(kills: int, runs: int, seed: int) -> None:
    with scratch_installation() as admin, socket.create_server(("127.0.0.1", 0)) as listener:
        environment = NO_MLFLOW | {
            "DEMUR_DATABASE_URL": admin.db.url,
            "DEMUR_HOME": str(admin.db.settings.home),
            "DEMUR_LEASE_SECONDS": str(LEASE_SECONDS),
            "DEMUR_MAX_ATTEMPTS": "1000",  # No job here is to blame for its worker's death.
            "DEMUR_LOG_LEVEL": "error",
        }
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        token = issue_token(admin, TokenSpec(name="soak")).secret
        with Supervisor(environment) as supervisor, Client(address, token) as client:
            supervisor.start(
                "demur_web", f"fd://{listener.fileno()}", descriptors=[listener.fileno()]
            )
            supervisor.start("demur_workers")
            supervisor.start("demur_workers")
            soak = Soak(admin, supervisor, client)
            originals = soak.undisturbed()
            with ThreadPoolExecutor() as pool:
                callers = (
                    pool.submit(soak.stream),
                    pool.submit(soak.submit_runs, originals, runs, kills),
                )
                soak.kill(kills, random.Random(seed))
                for caller in callers:
                    caller.result()
            faults = list(soak.faults())
            [(resumed,)] = soak.rows("SELECT count(*) FROM runs WHERE attempt > 1")
            [(rewrote,)] = soak.rows("SELECT count(*) FROM erasures WHERE rows::text <> '{}'")

    told = soak.told
    click.echo(f"Killed: {dict(soak.killed)}. Runs that took more than one attempt: {resumed}.")
    click.echo(
        f"Acknowledged: {len(told.runs)} runs, {len(told.answers)} predictions, "
        f"{len(told.labels)} labels and {len(told.erasures)} erasures, of which {rewrote} rewrote "
        "a snapshot."
    )
    click.echo(
        "\n".join(faults) or "Nothing was lost, doubled or brought back, and the chain verifies."
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
