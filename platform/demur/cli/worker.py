"""`demur worker`, which becomes the worker's own process, and so imports nothing before that."""

import os
import sys

import click


@click.command()
@click.option("--check", is_flag=True, help="Only exit with status 0 if this host has a live one.")
def worker(check: bool) -> None:
    """Run one worker alone. On another host, it needs only DEMUR_DATABASE_URL."""
    if check:
        sys.exit(0 if _is_live_here() else 1)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "demur_workers"])


def _is_live_here() -> bool:
    from demur.cli.host import administrator
    from demur.services.operations import queue_state
    from demur.store.queue import worker_name

    with administrator() as caller:
        names = [found.name for found in queue_state(caller).workers]
    return any(name == worker_name(int(name.split()[0])) for name in names)
