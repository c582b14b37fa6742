from collections.abc import Callable
from functools import cache

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.orm import Session

from demur.errors import UnavailableError
from demur.store.database import Database, lock


def upgrade_schema(db: Database, then: Callable[[Session], None] = lambda _: None) -> str:
    """Apply the missing revisions and `then`, all or none, and return the version reached."""
    with db.transaction() as session:
        lock(session, "schema")
        if _known_version(session) != latest_version():
            config = _config()
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")
        then(session)
    return latest_version()


def check_schema(db: Database) -> None:
    with db.transaction() as session:
        version = _known_version(session)
    if version != latest_version():
        found = f"is at schema version {version}" if version else "has no tables yet"
        raise UnavailableError(
            f"The database {found}, and this Demur needs version {latest_version()}. "
            "Run `demur db upgrade`."
        )


def is_empty(db: Database) -> bool:
    with db.transaction() as session:
        return _known_version(session) is None


def latest_version() -> str:
    return _versions()[0]


def _known_version(session: Session) -> str | None:
    version = MigrationContext.configure(session.connection()).get_current_revision()
    if version is not None:
        refuse_newer("The database", version)
    return version


def refuse_newer(what: str, version: str) -> None:
    if not version.isdecimal():
        raise UnavailableError(
            f"{what} is another program's (schema version {version}). Check DEMUR_DATABASE_URL."
        )
    if version not in _versions():
        raise UnavailableError(
            f"{what} is at schema version {version}, which is newer than this Demur's "
            f"({latest_version()}). Update Demur: run `git pull` in a checkout, or "
            "`pip install --upgrade` with the source that you installed it from."
        )


@cache
def _versions() -> list[str]:
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "demur_migrations:")
    return config
