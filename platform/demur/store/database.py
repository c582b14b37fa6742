import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any, cast

import psycopg
import sqlalchemy as sa
from psycopg import sql
from psycopg.errors import InsufficientPrivilege
from pydantic_core import ValidationError, to_json
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from demur.errors import ConflictError, UnavailableError
from demur.settings import Settings
from demur.store.addresses import as_url, parameters_of
from demur.store.subjects import import_from_subjects


class DatabaseDownError(UnavailableError):
    """PostgreSQL could not be reached, or gave up a transaction that is worth trying again."""


class DamagedError(ConflictError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"Something stored ({what}) is no longer valid, so it may have been changed outside "
            "Demur. Run `demur audit verify` to find out."
        )


def through_outages() -> Retrying:
    """Calls a function again while the database is down, for up to a minute."""
    return Retrying(
        retry=retry_if_exception_type(DatabaseDownError),
        stop=stop_after_delay(60),
        wait=wait_fixed(0.5),
        reraise=True,
    )


class Database:
    """A pool of connections, and the settings that this process runs under."""

    def __init__(self, url: str, settings: Settings) -> None:
        import_from_subjects("tables")
        self.settings, self._parameters = settings, parameters_of(url)
        self.url = as_url(self._parameters)
        options = self._parameters.get("options", os.environ.get("PGOPTIONS", ""))
        own = {"options": f"{options} -c timezone=UTC"}
        self.engine = sa.create_engine(
            sa.URL.create("postgresql+psycopg", database=self._parameters.get("dbname")),
            connect_args={"connect_timeout": 10} | self._parameters | own,
            json_serializer=lambda value: to_json(value, inf_nan_mode="null").decode(),
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "engine_connect", _prepare_for_transactions)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """A session that commits when the block ends, and stores nothing if the block raises."""
        with (
            _naming_faults(),
            Session(self.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    def first_row(self, statement: str, values: Mapping[str, object]) -> tuple[Any, ...] | None:
        """Commit one statement in one round trip, for the few that each prediction waits for.

        It must be safe to repeat. Where a transaction would first ping its connection, this tries
        the statement, and tries it again on a new connection if the pooled one has gone.
        """
        with suppress(DatabaseDownError):
            return self._first_row(statement, values)
        self.engine.dispose()
        return self._first_row(statement, values)

    @cached_property
    def name(self) -> str:
        with self.transaction() as session:
            return str(session.scalar(sa.select(sa.func.current_database())))

    def has_sibling(self, suffix: str) -> bool:
        with self.transaction() as session:
            known = sa.text("SELECT true FROM pg_database WHERE datname = :name")
            return bool(session.scalar(known, {"name": f"{self.name}_{suffix}"}))

    def sibling(self, suffix: str) -> str:
        """The URL of another database on the same server, which is created if it is missing."""
        name = f"{self.name}_{suffix}"
        if not self.has_sibling(suffix):
            with _naming_faults(), psycopg.connect(self.url, autocommit=True) as server:
                server.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return as_url(self._parameters | {"dbname": name})

    def close(self) -> None:
        self.engine.dispose()

    def _first_row(self, statement: str, values: Mapping[str, object]) -> tuple[Any, ...] | None:
        with _naming_faults(), closing(self.engine.raw_connection()) as pooled:
            connection = cast("psycopg.Connection[tuple[Any, ...]]", pooled.driver_connection)
            try:
                if not connection.autocommit:  # It stays so until a transaction takes it.
                    connection.autocommit = True
                return connection.execute(statement, values).fetchone()
            except BaseException:
                pooled.invalidate()
                raise


def _prepare_for_transactions(connection: Connection) -> None:
    """Turn autocommit off, and replace a pooled connection that the server has closed."""
    driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
    try:
        driver.autocommit = True
        driver.execute("")
        driver.autocommit = False
    except psycopg.OperationalError:
        connection.invalidate()


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, psycopg.Error) as error:
        cause = getattr(error, "orig", error)
        reason = str(cause).partition("\n")[0]
        if isinstance(cause, psycopg.OperationalError):
            raise DatabaseDownError(f"The database is unavailable: {reason}") from error
        if isinstance(cause, InsufficientPrivilege):
            raise UnavailableError(
                f"The database refused: {reason}. The user in DEMUR_DATABASE_URL should own it."
            ) from error
        raise
    except ValidationError as error:  # What people send is refused sooner, by its spec.
        raise DamagedError(".".join(map(str, (error.title, *error.errors()[0]["loc"])))) from error


def among(column: sa.SQLColumnExpression[Any], values: Iterable[object]) -> sa.ColumnElement[bool]:
    """Like `in_`, but with one parameter for any number of values."""
    return column == sa.any_(sa.literal(list(values), sa.ARRAY(column.label(None).type)))


def driver_connection(session: Session) -> psycopg.Connection[Any]:
    """The psycopg connection under a session, for work that must share its transaction."""
    return cast(psycopg.Connection[Any], session.connection().connection.driver_connection)


def lock(session: Session, *key: object, shared: bool = False) -> None:
    """Wait for others who hold this key, then hold it until the transaction ends.

    Those who ask for it as `shared` do not wait for each other.
    """
    take = sa.func.pg_advisory_xact_lock_shared if shared else sa.func.pg_advisory_xact_lock
    name = ":".join(map(str, key))
    session.execute(sa.select(take(sa.func.hashtextextended(name, 0))))
