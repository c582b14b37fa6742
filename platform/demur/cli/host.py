"""What commands need of the host: its database, and the administrator that they act as."""

from collections.abc import Iterator
from contextlib import contextmanager

from demur.accounts.caller import Caller
from demur.accounts.sign_in import host_administrator
from demur.operations.installation import opened
from demur.processes import unwind_on_signals
from demur.settings import load_settings
from demur.store.database import Database
from demur.store.embedded import EmbeddedServer


@contextmanager
def administrator() -> Iterator[Caller]:
    unwind_on_signals()
    with opened(load_settings()) as db:
        yield host_administrator(db)


def revive_database(db: Database) -> None:
    if db.settings.database_url is None:
        EmbeddedServer(db.settings).revive()
