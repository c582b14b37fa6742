"""`demur backup` and `demur restore`."""

import os
from pathlib import Path

import click

from demur.cli.options import FILE, json_option
from demur.cli.output import print_json, print_notes
from demur.processes import unwind_on_signals
from demur.services import backup as backups
from demur.services.installation import connected, opened
from demur.settings import load_settings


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
    if as_json:
        print_json({"file": str(file), **dict(manifest)})
    else:
        click.echo(f"Wrote {file}. Keep it as safe as the database itself.")


@click.command()
@click.argument("file", type=FILE)
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Load the backup in FILE into an empty home or database."""
    unwind_on_signals()
    with connected(load_settings()) as db:
        manifest = backups.restore(db, file)
    if as_json:
        print_json({"file": str(file), **dict(manifest)})
    else:
        click.echo(f"Restored the backup of {manifest.made_at:%Y-%m-%d %H:%M} UTC.")
