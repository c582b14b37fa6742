"""The commands that manage the database and its backups."""

import os
from pathlib import Path

import click

from demur.accounts.sign_in import host_administrator
from demur.cli.erasure import finish_repeated
from demur.cli.options import FILE, json_option
from demur.cli.output import print_notes, print_result
from demur.erasure import ledger
from demur.errors import InputError
from demur.operations import backup as backups
from demur.operations import installation
from demur.operations.installation import connected, opened
from demur.processes import unwind_on_signals
from demur.settings import Settings, load_settings
from demur.store.addresses import as_url, parameters_of
from demur.store.embedded import EmbeddedServer


@click.group()
def db() -> None:
    """Start, stop or upgrade the database."""


@db.command()
@json_option
def start(as_json: bool) -> None:
    """Start the embedded server, installing it if need be, and leave it running."""
    settings = load_settings()
    _embedded(settings).start()
    with installation.opened(settings) as database:
        print_result(as_json, {"url": database.url}, "The database is running.")


@db.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop the embedded server."""
    server = _embedded(load_settings())
    address = server.url()
    server.stop()
    print_result(as_json, {"url": address}, "The database is stopped.")


@db.command()
@json_option
def url(as_json: bool) -> None:
    """Print the address of the database, with its owner's password."""
    address = as_url(parameters_of(installation.database_url(load_settings())))
    print_result(as_json, {"url": address}, address)


@db.command()
@json_option
def upgrade(as_json: bool) -> None:
    """Bring the database's schema, and that of MLflow's beside it, to this version of Demur."""
    with installation.connected(load_settings()) as database:
        version = installation.upgrade(database)
        print_result(
            as_json,
            {"url": database.url, "version": version},
            f"The schema is at version {version}.",
        )


def _embedded(settings: Settings) -> EmbeddedServer:
    if settings.database_url is not None:
        raise InputError("DEMUR_DATABASE_URL names a server that Demur does not start or stop.")
    return EmbeddedServer(settings)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Write everything, MLflow included, to the new FILE. Demur may go on running meanwhile."""
    unwind_on_signals()
    with opened(load_settings()) as db:
        manifest = backups.back_up(db, file)
    if os.environ.get("MLFLOW_TRACKING_URI") and not manifest.has_mlflow:
        print_notes("The MLflow at MLFLOW_TRACKING_URI needs a backup of its own.")
    print_result(
        as_json,
        {"file": str(file), **dict(manifest)},
        f"Wrote {file}. Keep it as safe as the database itself.",
    )


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--erasures",
    type=click.Path(exists=True, path_type=Path),
    help="Repeat the later erasures that this folder, DEMUR_HOME or later backup lists.",
)
@json_option
def restore(file: Path, erasures: Path | None, as_json: bool) -> None:
    """Load the backup in FILE into an empty home or database."""
    unwind_on_signals()
    entries = ledger.read_entries(erasures) if erasures else []
    with connected(load_settings()) as db:
        manifest = backups.restore(db, file)
        if entries:
            repeated = ledger.reapply(host := host_administrator(db), entries, despite_holds=True)
            finish_repeated(host, repeated, len(entries))
    print_result(
        as_json,
        {"file": str(file), **dict(manifest)},
        f"Restored the backup of {manifest.made_at:%Y-%m-%d %H:%M} UTC.",
    )
