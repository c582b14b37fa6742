"""Whole databases to and from files, by PostgreSQL's own programs."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryFile
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from demur.errors import UnavailableError
from demur.settings import Settings
from demur.store.addresses import parameters_of
from demur.store.programs import find_client

_NEWER_SETTING = b"SET transaction_timeout = 0;\n"
_OPENING_LINES = 30


def dump(settings: Settings, url: str, file: Path) -> None:
    """Write one consistent snapshot, while others go on writing."""
    with _running(settings, "pg_dump", "--format=custom", f"--file={file}", url=url) as dumping:
        dumping.wait()


def load(settings: Settings, url: str, file: Path) -> None:
    """Load a dump, whole or not at all: a script that breaks off lacks its COMMIT.

    It goes through psql, since pg_restore would ask an older server for a setting that it lacks.
    """
    how = "--single-transaction", "--no-owner", "--no-acl", "--file=-", str(file)
    strictly = "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"
    with (
        _running(settings, "pg_restore", *how, stdout=PIPE) as script,
        _running(settings, "psql", *strictly, url=url, stdin=PIPE, stdout=DEVNULL) as server,
    ):
        assert script.stdout
        assert server.stdin
        opening = islice(script.stdout, _OPENING_LINES)
        server.stdin.writelines(line for line in opening if line != _NEWER_SETTING)
        shutil.copyfileobj(script.stdout, server.stdin)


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


@contextmanager
def _running(
    settings: Settings, program: str, *arguments: str, url: str = "", **pipes: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    command, secret = [str(find_client(settings, program)), *arguments], {}
    if url:  # The password travels in the environment, since any user can read a command line.
        parts = parameters_of(url)
        secret = {"PGPASSWORD": parts.pop("password")} if "password" in parts else {}
        command.append(f"--dbname={make_conninfo(**parts)}")
    with TemporaryFile("w+", errors="replace") as told:
        try:
            process = subprocess.Popen(command, env=os.environ | secret, stderr=told, **pipes)
        except OSError as error:
            raise UnavailableError(f"Cannot run {command[0]}: {error.strerror}.") from error
        with suppress(BrokenPipeError), process:
            yield process
        if process.wait():
            told.seek(0)
            raise UnavailableError(f"{program} failed: {told.read().strip()[-600:]}")
