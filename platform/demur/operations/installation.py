"""Opening an installation's database, and setting it up for first use."""

import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from sqlalchemy import select
from sqlalchemy.orm import configure_mappers

from demur.accounts.sign_in import new_session_key
from demur.accounts.tables import Installation, Membership, Team, User
from demur.errors import UnavailableError
from demur.settings import Settings
from demur.store.audit import Action, record
from demur.store.database import Database, DatabaseDownError, lock
from demur.store.embedded import EmbeddedServer
from demur.store.schema import check_schema, is_empty, latest_version, upgrade_schema
from demur.store.subjects import import_from_subjects
from demur.wording import without_passwords


def database_url(settings: Settings) -> str:
    return settings.database_url or EmbeddedServer(settings).url()


@contextmanager
def connected(settings: Settings) -> Iterator[Database]:
    """The database, whatever its schema. The embedded server runs for as long as it is needed."""
    with ExitStack() as stack:
        if settings.database_url is None:
            stack.enter_context(EmbeddedServer(settings).borrowed())
        db = stack.enter_context(closing(Database(database_url(settings), settings)))
        try:
            with db.transaction() as session:
                session.connection()
        except DatabaseDownError as error:
            raise DatabaseDownError(f"{error}. Check DEMUR_DATABASE_URL.") from error
        yield db


@contextmanager
def opened(settings: Settings) -> Iterator[Database]:
    """The database, ready for work: set up if it is new, and refused if of another version."""
    with connected(settings) as db:
        if is_empty(db):
            upgrade_schema(db)
        check_schema(db)
        _found(db)
        yield db


def preload() -> None:
    """Do now what `opened` and the first query would, short of connecting."""
    for module in ("tables", "jobs", "hooks"):
        import_from_subjects(module)
    configure_mappers()
    latest_version()


def upgrade(db: Database) -> str:
    from demur.operations.upgrading import complete_record  # Slow to import, and seldom needed.

    version = upgrade_schema(db, then=complete_record)
    _found(db)
    if db.has_sibling("mlflow"):
        _upgrade_mlflow(db)
    return version


def _upgrade_mlflow(db: Database) -> None:
    """In a process of its own, since MLflow's migrations take over Alembic and the logging."""
    command = sys.executable, "-P", "-m", "demur.registry.upgrading"
    with db.transaction() as session:
        lock(session, "mlflow")
        done = subprocess.run(command, input=db.sibling("mlflow"), capture_output=True, text=True)
    if done.returncode:
        reason = without_passwords(done.stderr.strip().rpartition("\n")[2])
        raise UnavailableError(
            f"Demur's database is up to date, but MLflow's, {db.name}_mlflow, could not be "
            f"upgraded: {reason:.300}"
        )


def _found(db: Database) -> None:
    """Create the first team and its administrator, unless that has been done."""
    with db.transaction() as session:
        lock(session, "installation")
        if session.scalar(select(Installation)):
            return
        team = Team(name="Default")
        user = User(name="admin", role="administrator", session_key=new_session_key())
        session.add_all([team, user])
        record(session, None, Action.CREATED, team, name=team.name)
        record(session, None, Action.CREATED, user, name=user.name, role=user.role)
        session.add(Membership(user_id=user.id, team_id=team.id))
        session.add(Installation(cookie_secret=secrets.token_hex(32), administrator_id=user.id))
