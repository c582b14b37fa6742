"""Demur as real processes: the installed command, with a home or a database of the test's own."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs

from demur.cli.main import main
from demur.settings import Settings
from demur.store.database import Database, DatabaseDownError
from demur.store.embedded import EmbeddedServer
from tests.support.data import work
from tests.support.database import reachable_folder

DEMUR = Path(sys.executable).with_name("demur")


class Host:
    """Runs commands under these settings, and ends the processes that it started."""

    def __init__(self, home, **settings):
        self.home = home
        self.settings = Settings(home=home, **settings)
        given = {"home": home, **settings}
        self.env = os.environ | {f"DEMUR_{name.upper()}": str(v) for name, v in given.items()}
        self.processes = []

    def run(self, *arguments):
        command = [DEMUR, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=240)

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def spawn(self, *arguments):
        return self.start([DEMUR, *map(str, arguments)], self.env)

    def start(self, command, env, **options):
        """Start a command. Its standard error goes to the file at `process.log`."""
        self.home.mkdir(exist_ok=True)
        log = self.home / f"process-{len(self.processes)}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(
                command, env=env, stdout=subprocess.PIPE, stderr=errors, text=True, **options
            )
        process.log = log
        self.processes.append(process)
        return process

    def connect(self):
        url = self.settings.database_url or EmbeddedServer(self.settings).url()
        return closing(Database(url, self.settings))

    def close(self):
        for process in self.processes:
            process.terminate()
            process.send_signal(signal.SIGCONT)
        for process in self.processes:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
            process.stdout.close()
            print(process.log.read_text()[-3000:])  # pytest shows it if the test failed.


@contextmanager
def embedded_host(pg_bin=None, **settings):
    """A host with an empty home. Without `pg_bin`, it has to install PostgreSQL too."""
    with reachable_folder() as folder:
        host = Host(folder / "a home", **settings, **({"pg_bin": pg_bin} if pg_bin else {}))
        try:
            yield host
        finally:
            host.close()
            EmbeddedServer(host.settings).stop()


@pytest.fixture
def host(db):
    """A host whose commands use the test's database, with a short lease."""
    settings = {"database_url": db.url, "lease_seconds": 3, "log_level": "debug"}
    with closing(Host(db.settings.home, **settings)) as found:
        yield found


@pytest.fixture
def demur(host, monkeypatch):
    """Calls a command in this process, which spares it the seconds that imports take."""
    monkeypatch.setattr("demur.cli.host.unwind_on_signals", lambda: None)

    def call(*arguments, status=0):
        words = list(map(str, arguments))
        done = CliRunner().invoke(main, words, env=host.env, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.output

    return call


@pytest.fixture
def worker_here(db, monkeypatch):
    """Commands get their jobs done in this process too, since a worker takes seconds to start."""

    def work_quietly(_):
        with capture_logs():
            work(db)

    monkeypatch.setattr("demur.cli.waiting.Waiter._ensure_worker", work_quietly)


def postpone_mlflow(db):
    """Put off MLflow's jobs, since each worker that takes one spends seconds importing it."""
    with psycopg.connect(db.url) as connection:
        connection.execute("""
            CREATE FUNCTION postpone() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN NEW.scheduled_at = now() + '1 day'; RETURN NEW; END $$;
            CREATE TRIGGER postpone BEFORE INSERT ON procrastinate_jobs
            FOR EACH ROW WHEN (NEW.queue_name = 'mirror') EXECUTE FUNCTION postpone()
        """)


def eventually(look, seconds=120):
    """The first true value that `look` returns."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := look():
                return found
        except DatabaseDownError:
            pass
        time.sleep(0.1)
    raise AssertionError(f"It did not happen within {seconds} s.")


def link_printed_by(process):
    """The sign-in link of a `demur up`."""
    link = next((line.strip() for line in process.stdout if "/sign-in/" in line), None)
    assert link, process.log.read_text()
    return link
