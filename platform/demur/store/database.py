"""The connection to Demur's database."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from psycopg import sql
from pydantic_core import to_json
from sqlalchemy import create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError, OperationalError
from sqlalchemy.orm import Session
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from demur.errors import InputError, UnavailableError
from demur.settings import Settings


class DatabaseDownError(UnavailableError):
    """PostgreSQL could not be reached, or gave up a transaction that is worth trying again."""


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
        try:
            address = make_url(url)
        except (ArgumentError, ValueError):
            address = None
        if address is None or address.get_backend_name() not in ("postgresql", "postgres"):
            raise InputError(
                "DEMUR_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DB."
            )
        self.settings = settings
        self.url = address.set(drivername="postgresql").render_as_string(hide_password=False)
        self.engine = create_engine(
            address.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 10, "options": "-c timezone=UTC"},
            json_serializer=lambda value: to_json(value, inf_nan_mode="null").decode(),
            pool_pre_ping=True,
            hide_parameters=True,
        )

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """A session that commits when the block ends, and stores nothing if the block raises."""
        try:
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                yield session
        except (OperationalError, psycopg.OperationalError) as error:
            reason = str(getattr(error, "orig", error)).partition("\n")[0]
            raise DatabaseDownError(f"The database is unavailable: {reason}") from error

    def sibling(self, suffix: str) -> str:
        """The URL of another database on the same server, which is created if it is missing."""
        name = f"{self.engine.url.database}_{suffix}"
        with psycopg.connect(self.url, autocommit=True) as server:
            if not server.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
                server.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.engine.url.set(database=name).render_as_string(hide_password=False)

    def close(self) -> None:
        self.engine.dispose()


def driver_connection(session: Session) -> psycopg.Connection[Any]:
    """The psycopg connection under a session, for work that must share its transaction."""
    return cast(psycopg.Connection[Any], session.connection().connection.driver_connection)


def lock(session: Session, *key: object) -> None:
    """Wait for others who hold this key, then hold it until the transaction ends."""
    name = ":".join(map(str, key))
    session.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))
