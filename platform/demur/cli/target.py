"""Where a command is to act, and as whom, by the environment and the flags before its name."""

import os
from dataclasses import dataclass, field

import click

from demur.errors import InputError


@dataclass(frozen=True)
class Target:
    url: str | None
    """The server's address. Without one, the command acts on this host."""
    token: str | None = field(repr=False)
    team: str | None

    def require_host(self) -> None:
        if self.url:
            raise InputError(
                "This command works only on Demur's own host, and DEMUR_URL names a server. Run it "
                "there, or put --local before the command's name to act on this host."
            )


def target() -> Target:
    flags = click.get_current_context().find_root().params
    url, token = (
        None if flags.get("local") else os.environ.get(name) or None
        for name in ("DEMUR_URL", "DEMUR_TOKEN")
    )
    return Target(url, token, flags.get("team"))
