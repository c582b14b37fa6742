"""The embedded PostgreSQL server, which keeps all its state under DEMUR_HOME."""

import fcntl
import os
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from filelock import FileLock
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from demur.errors import UnavailableError
from demur.settings import Settings
from demur.store.programs import find_programs, run_as_server, server_user

_CONFIGURATION = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
fsync = on
timezone = 'UTC'
shared_buffers = 256MB
max_wal_size = 2GB
jit = off
"""


class EmbeddedServer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._home = settings.home
        self._folder = settings.home / "database"
        self.data = self._folder / "data"
        # Present while the server runs only for the sake of commands: the last to end stops it.
        self._borrowed = settings.home / "database.borrowed"

    @property
    def exists(self) -> bool:
        return self.data.exists()

    def url(self, database: str = "demur") -> str:
        """The owner's address of the database, which stays the same between starts if it can."""
        if not self.exists:
            raise UnavailableError(f"{self._home} holds no database yet. Run `demur db start`.")
        password = (self._home / "database.password").read_text()
        return f"postgresql://demur:{password}@127.0.0.1:{self._port()}/{database}"

    def start(self) -> None:
        """Start the server unless it is running, and leave it so until `stop`."""
        with self._lock():
            self._borrowed.unlink(missing_ok=True)
            self._ensure_running()

    def stop(self) -> None:
        with self._lock():
            self._shut_down()

    def revive(self) -> None:
        with self._lock():
            if not self.is_running():
                self._ensure_running()

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Have the server running inside this block; afterwards, stop it if nobody needs it."""
        lock = self._lock()
        with (self._home / "database.users").open("a") as users:
            with lock:
                fcntl.flock(users, fcntl.LOCK_SH)
                if not self.is_running():
                    self._borrowed.touch()
                self._ensure_running()
            try:
                yield
            finally:
                with lock:
                    if self._borrowed.exists() and _is_last_holder(users.fileno()):
                        self._shut_down()

    def is_running(self) -> bool:
        return self.exists and run_as_server(*self._control("status")).returncode == 0

    def _lock(self) -> FileLock:
        try:
            for folder in (*reversed(self._home.parents), self._home):
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    folder.chmod(0o711)
            (self._home / "database.lock").touch()
        except OSError as error:
            raise UnavailableError(
                f"Cannot write to {self._home} ({error.strerror}). Set DEMUR_HOME to a folder "
                "of yours."
            ) from error
        return FileLock(self._home / "database.lock")

    def _control(self, *arguments: str | Path) -> list[str | Path]:
        return [find_programs(self._settings) / "pg_ctl", "--pgdata", self.data, *arguments]

    def _ensure_running(self) -> None:
        if not self.exists:
            self._initialise()
        # After a crash, an old backend may hold the shared memory for a moment yet.
        retrying = Retrying(
            retry=retry_if_exception_type((psycopg.OperationalError, _StartError)),
            stop=stop_after_delay(60),
            wait=wait_fixed(0.3),
            reraise=True,
        )
        try:
            retrying(self._launch_and_connect)
        except psycopg.OperationalError as error:
            raise UnavailableError(f"The embedded PostgreSQL does not answer: {error}") from error

    def _launch_and_connect(self) -> None:
        if not self.is_running():
            self._launch()
        with psycopg.connect(self.url("postgres"), autocommit=True, connect_timeout=5) as server:
            if not server.execute("SELECT FROM pg_database WHERE datname = 'demur'").rowcount:
                server.execute("CREATE DATABASE demur")

    def _initialise(self) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if user := server_user():
            os.chown(self._folder, user.pw_uid, user.pw_gid)
            if run_as_server("test", "-w", self._folder).returncode:
                raise UnavailableError(
                    f"PostgreSQL cannot run as root, and the user {user.pw_name} cannot reach "
                    f"{self._home}. Set DEMUR_HOME to a folder that every user can enter, such "
                    "as /var/lib/demur."
                )
        initdb = find_programs(self._settings) / "initdb"
        password = secrets.token_hex(24)
        secret = self._home / "database.password"
        secret.touch(mode=0o600)
        secret.write_text(password)

        # Built aside and then renamed, so that an interrupted start leaves no half-made cluster.
        draft, password_copy = self._folder / "draft", self._folder / "password"
        shutil.rmtree(draft, ignore_errors=True)
        run_as_server("tee", password_copy, text=password)
        outcome = run_as_server(
            *(initdb, "--pgdata", draft, "--username=demur", f"--pwfile={password_copy}"),
            *("--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--data-checksums"),
        )
        password_copy.unlink()
        if outcome.returncode:
            raise UnavailableError(f"The database could not be created: {outcome.stderr}")
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write(_CONFIGURATION)
        draft.rename(self.data)

    def _launch(self) -> None:
        made_by = (self.data / "PG_VERSION").read_text().strip()
        version = run_as_server(self._control()[0], "--version").stdout.strip()
        if f") {made_by}." not in version:
            raise UnavailableError(
                f"{self.data} was made by PostgreSQL {made_by}, and cannot start under {version}. "
                f"Set DEMUR_PG_BIN to the programs of PostgreSQL {made_by}."
            )
        port = _free_port(self._port())
        (self._home / "database.port").write_text(str(port))
        log = self._folder / "server.log"
        start = self._control("start", "--log", log, "--timeout=600", f"--options=-p {port}")
        if run_as_server(*start).returncode:
            reason = log.read_text(errors="replace")[-600:]
            raise _StartError(f"The embedded PostgreSQL did not start. {log} ends:\n{reason}")

    def _shut_down(self) -> None:
        if self.is_running():
            outcome = run_as_server(*self._control("stop", "--mode=fast"))
            if outcome.returncode:
                raise UnavailableError(f"The embedded PostgreSQL did not stop: {outcome.stderr}")
        self._borrowed.unlink(missing_ok=True)

    def _port(self) -> int:
        path = self._home / "database.port"
        return int(path.read_text() or 0) if path.exists() else 0


class _StartError(UnavailableError):
    pass


def _is_last_holder(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    return True


def _free_port(preferred: int) -> int:
    try:
        probe = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])
