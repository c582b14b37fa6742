"""A real PostgreSQL server for the session, and a database from the migrations for each test."""

import itertools
import os
import secrets
import shutil
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import event, select

from demur.accounts.sign_in import as_caller, host_administrator
from demur.accounts.tables import Membership, Team, User
from demur.operations import installation
from demur.settings import Settings
from demur.store.audit import Action, record
from demur.store.database import Database
from demur.store.embedded import EmbeddedServer
from demur.store.programs import find_programs

_numbers = itertools.count()


def pytest_configure():
    """Keep the tests away from whatever installation the developer's shell points at."""
    for name in list(os.environ):
        if name.startswith(("DEMUR_", "MLFLOW_TRACKING")) and name != "DEMUR_PG_BIN":
            del os.environ[name]


@contextmanager
def reachable_folder():
    """A temporary folder that PostgreSQL's user can enter, as it cannot enter `tmp_path`."""
    folder = Path(tempfile.mkdtemp(prefix="demur-test-"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def lasting_home():
    """A home that outlives the session, for what is slow to make and never changes."""
    folder = Path(tempfile.gettempdir()) / f"demur-test-programs-{os.getuid()}"
    folder.mkdir(mode=0o755, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def pg_bin(lasting_home):
    return find_programs(Settings(home=lasting_home))


class Server:
    def __init__(self, embedded):
        self.url = embedded.url

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def database(self, home, template="demur", **settings):
        """A copy of a database, by default of the freshly migrated one."""
        name = f"test_{next(_numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        url = self.url(name)
        with closing(Database(url, Settings(home=home, database_url=url, **settings))) as db:
            yield db
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def server(pg_bin):
    with reachable_folder() as home:
        settings = Settings(home=home, pg_bin=pg_bin)
        embedded = EmbeddedServer(settings)
        with embedded.borrowed():
            with installation.opened(settings):
                pass
            server = Server(embedded)
            with psycopg.connect(embedded.url("demur")) as connection:
                # Spot checks are drawn with a key that follows from this, so tests repeat.
                connection.execute("UPDATE installation SET cookie_secret = 'for the tests'")
            # Tests that kill a server start their own; this one need not survive a power cut.
            server.execute("ALTER SYSTEM SET fsync = off")
            server.execute("SELECT pg_reload_conf()")
            yield server


@pytest.fixture
def db(server, tmp_path):
    with server.database(tmp_path / "home") as database:
        yield database


@pytest.fixture
def admin(db):
    return host_administrator(db)


def add_user(db, name, role="member", team="Default"):
    """A caller with this role, in a team that is created if need be."""
    with db.transaction() as session:
        user = User(name=name, role=role, session_key=secrets.token_hex(32))
        known = session.scalar(select(Team).filter_by(name=team))
        row = known or Team(name=team)
        session.add_all([user, row])
        session.flush()
        session.add(Membership(user_id=user.id, team_id=row.id))
        if row is not known:
            record(session, None, Action.CREATED, row, name=team)
        record(session, None, Action.CREATED, user, name=name, role=role, teams=[team])
        return as_caller(db, session, user)


@contextmanager
def counted_queries(db):
    """The statements sent to the database inside the block."""
    statements = []

    def note(connection, cursor, statement, *rest):
        statements.append(statement)

    event.listen(db.engine, "before_cursor_execute", note)
    try:
        yield statements
    finally:
        event.remove(db.engine, "before_cursor_execute", note)
