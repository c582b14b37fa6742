"""Who a command acts as: someone on this host, or the holder of a token on a server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from demur.accounts.caller import Caller
from demur.accounts.sign_in import host_administrator
from demur.accounts.token_holders import caller_of_token
from demur.cli.output import print_notes
from demur.cli.target import target
from demur.errors import ForbiddenError, InputError, UnknownCallerError
from demur.operations.installation import opened
from demur.processes import unwind_on_signals
from demur.remote import Remote
from demur.settings import load_settings
from demur.store.database import Database
from demur.store.embedded import EmbeddedServer

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NO_URL = (
    "DEMUR_TOKEN is set, but {}. Set DEMUR_URL to the address of its server, or put --local before "
    "the command's name to act as this host's administrator."
)


@contextmanager
def acting() -> Iterator[Caller | Remote]:
    """The caller of a command that works both ways. Give it to `routed` services."""
    aim = target()
    if aim.url is None:
        with administrator() as caller:
            yield caller
        return
    if aim.token is None:
        raise InputError(
            "DEMUR_URL is set, but DEMUR_TOKEN is not. Create a token on your account's page, or "
            "put --local before the command's name to act as this host's administrator."
        )
    unwind_on_signals()
    with closing(Remote(aim.url, aim.token, aim.team)) as server:
        if (parts := urlsplit(server.url)).scheme == "http" and parts.hostname not in _LOOPBACK:
            print_notes("DEMUR_URL does not use https, so your token and data travel unencrypted.")
        try:
            yield server
        except UnknownCallerError:
            raise ForbiddenError(
                f"{server.url} does not accept DEMUR_TOKEN, which may have expired or been "
                "revoked. Create a new token on your account's page."
            ) from None


@contextmanager
def administrator() -> Iterator[Caller]:
    """The caller of a command that needs the host: its administrator, unless a token is set."""
    (aim := target()).require_host()
    settings = load_settings()
    if aim.token and not (settings.database_url or EmbeddedServer(settings).exists):
        raise InputError(_NO_URL.format("this host has no installation"))
    with own_installation() as caller:
        found = _holder(caller.db, aim.token) if aim.token else caller
        yield found.in_typed_team(aim.team) if aim.team else found


@contextmanager
def own_installation() -> Iterator[Caller]:
    """This host's administrator, whatever server or token the environment names."""
    unwind_on_signals()
    with opened(load_settings()) as db:
        yield host_administrator(db)


def revive_database(db: Database) -> None:
    if db.settings.database_url is None:
        EmbeddedServer(db.settings).revive()


def _holder(db: Database, token: str) -> Caller:
    if (found := caller_of_token(db, token.strip())) is None:
        raise ForbiddenError(_NO_URL.format("this host does not accept it"))
    if found.limit or found.role == "reviewer":  # It is the web server that keeps them to routes.
        raise ForbiddenError(_NO_URL.format("such a token works only through a server"))
    return found
