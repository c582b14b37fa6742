"""`demur db`: the database."""

import click

from demur.cli.options import json_option
from demur.cli.output import print_json
from demur.errors import InputError
from demur.services import installation
from demur.settings import Settings, load_settings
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
        _report(as_json, database.url, "The database is running.")


@db.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop the embedded server."""
    server = _embedded(load_settings())
    address = server.url()
    server.stop()
    _report(as_json, address, "The database is stopped.")


@db.command()
@json_option
def url(as_json: bool) -> None:
    """Print the address of the database, with its owner's password."""
    address = installation.database_url(load_settings())
    _report(as_json, address, address)


@db.command()
@json_option
def upgrade(as_json: bool) -> None:
    """Bring the database's schema to this version of Demur."""
    with installation.connected(load_settings()) as database:
        version = installation.upgrade(database)
        _report(as_json, database.url, f"The schema is at version {version}.", version=version)


def _embedded(settings: Settings) -> EmbeddedServer:
    if settings.database_url is not None:
        raise InputError("DEMUR_DATABASE_URL names a server that Demur does not start or stop.")
    return EmbeddedServer(settings)


def _report(as_json: bool, address: str, sentence: str, **more: str) -> None:
    if as_json:
        print_json({"url": address, **more})
    else:
        click.echo(sentence)
