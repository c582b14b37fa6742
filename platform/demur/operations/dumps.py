"""Whole databases to and from files, by PostgreSQL's own programs."""

import os
import subprocess
from pathlib import Path

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from demur.errors import UnavailableError
from demur.settings import Settings
from demur.store.programs import find_programs


def dump(settings: Settings, url: str, file: Path) -> None:
    """Write one consistent snapshot, while others go on writing."""
    _run(settings, url, "pg_dump", "--format=custom", f"--file={file}")


def load(settings: Settings, url: str, file: Path) -> None:
    """Load a dump, whole or not at all."""
    _run(settings, url, "pg_restore", "--single-transaction", "--no-owner", "--no-acl", str(file))


def has_tables(url: str) -> bool:
    with psycopg.connect(url) as connection:
        return bool(connection.execute("SELECT FROM pg_stat_user_tables").rowcount)


def move_addresses(url: str, columns: dict[str, list[str]], old: str, new: str) -> None:
    """In these columns, by table, make each address that starts with `old` start with `new`."""
    statement = sql.SQL(
        "UPDATE {0} SET {1} = %(new)s || substr({1}, length(%(old)s) + 1) "
        "WHERE starts_with({1}, %(old)s)"
    )
    with psycopg.connect(url) as connection:
        for table, names in columns.items():
            for name in names:
                moving = statement.format(sql.Identifier(table), sql.Identifier(name))
                connection.execute(moving, {"old": old, "new": new})


def _run(settings: Settings, url: str, program: str, *arguments: str) -> None:
    # The password travels in the environment, since any user can read a command line.
    parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    secret = {"PGPASSWORD": parts.pop("password")} if "password" in parts else {}
    command = [
        str(find_programs(settings) / program),
        f"--dbname={make_conninfo(**parts)}",
        *arguments,
    ]
    try:
        outcome = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    except OSError as error:
        raise UnavailableError(f"Cannot run {command[0]}: {error.strerror}.") from error
    if outcome.returncode:
        raise UnavailableError(f"{program} failed: {outcome.stderr.strip()[-600:]}")
