"""The long-running processes: the web server and the workers."""

import os
import socket
import sys
import time
from contextlib import suppress
from typing import NoReturn

import click
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from demur.accounts.caller import Caller
from demur.accounts.people import issue_link
from demur.cli.host import own_installation, revive_database
from demur.errors import UnavailableError
from demur.operations.workers import queue_state
from demur.processes import Supervisor
from demur.store.database import Database
from demur.store.queue import worker_name

host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
)
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 picks a free port.",
)


@click.command()
@click.option("--demo", is_flag=True, help="Queue experiments on the data that ships with Demur.")
@click.option(
    "--workers", type=click.IntRange(0, 64), default=2, show_default=True, help="How many to run."
)
@host_option
@port_option
def up(demo: bool, workers: int, host: str, port: int) -> None:
    """Start the database, the workers and the web server, and print a one-time sign-in link."""
    with (
        suppress(KeyboardInterrupt),
        _listen(host, port) as listener,
        own_installation() as caller,
        # A line for each request would scroll the link away.
        _web_server(caller, listener, "warning") as supervisor,
    ):
        address = (caller.db.settings.public_url or _address(listener)).rstrip("/")
        for _ in range(workers):  # They put the address into the links of their messages.
            supervisor.start("demur_workers", descriptors=(), DEMUR_PUBLIC_URL=address)
        supervisor.start("demur.cli.resident")
        click.echo(f"Demur is running at {address}. Ctrl-C stops it. This link signs you in once:")
        click.echo(f"\n  {address}/sign-in/{issue_link(caller, caller.user_id)}\n")
        if demo:
            click.echo("The demo's runs will appear there in a few seconds.")
            from demur.operations.demo import queue_demo  # Loads the numerical libraries.

            queue_demo(caller)
        _supervise(supervisor, caller.db)


@click.command()
@host_option
@port_option
def serve(host: str, port: int) -> None:
    """Run the web server alone."""
    with (
        suppress(KeyboardInterrupt),
        _listen(host, port) as listener,
        own_installation() as caller,
        _web_server(caller, listener, "info") as supervisor,
    ):
        click.echo(f"Demur is running at {_address(listener)}.")
        _supervise(supervisor)


def _listen(host: str, port: int) -> socket.socket:
    # The web server of a killed `demur up` takes a moment to let go of its port.
    patiently = Retrying(
        retry=retry_if_exception_type(OSError),
        stop=stop_after_delay(4),
        wait=wait_fixed(0.2),
        reraise=True,
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return patiently(socket.create_server, (host, port), family=family)
    except OSError as error:
        raise UnavailableError(
            f"Cannot listen on port {port} of {host}: {error.strerror}. If Demur is not running "
            "there already, choose another --port."
        ) from error


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"


def _web_server(caller: Caller, listener: socket.socket, usual_log_level: str) -> Supervisor:
    log_level = os.environ.get("DEMUR_LOG_LEVEL") or usual_log_level
    supervisor = Supervisor({"DEMUR_DATABASE_URL": caller.db.url, "DEMUR_LOG_LEVEL": log_level})
    supervisor.start("demur_web", f"fd://{listener.fileno()}", descriptors=[listener.fileno()])
    return supervisor


def _supervise(supervisor: Supervisor, db: Database | None = None) -> NoReturn:
    """Restart the children that die, and the embedded database if it is given."""
    while True:
        time.sleep(1)
        supervisor.revive()
        try:
            if db:
                revive_database(db)
        except UnavailableError as error:
            click.echo(error, err=True)


@click.command()
@click.option("--check", is_flag=True, help="Start nothing; exit 0 if this host has a live worker.")
def worker(check: bool) -> None:
    """Run one worker alone. On another host, it needs only DEMUR_DATABASE_URL."""
    if check:
        with own_installation() as caller:
            names = [found.name for found in queue_state(caller).workers]
        sys.exit(0 if any(name == worker_name(int(name.split()[0])) for name in names) else 1)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "demur_workers"])
