"""The flags that say what each outcome is worth."""

from functools import wraps
from typing import Any

import click

from demur.cli.options import Command
from demur.cli.routing import routed
from demur.method.money import EXAMPLE, Money
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.profiles import profiles
from demur.profiles.profiles import typed_profile

get_profile = routed(profiles.get_profile, "GET /profiles/{profile_id}")


def profile_options(command: Command) -> Command:
    """Pass the command `profiles`: the typed ones as specs, and then stored ones by name."""

    @click.option(
        "--money",
        multiple=True,
        help=f"What mistakes and reviews cost, as in {EXAMPLE}; may repeat. It also takes mistake, "
        "reviewer_accuracy, currency, volume and per.",
    )
    @click.option(
        "--utilities",
        multiple=True,
        help=f"What each outcome is worth; may repeat.  [default: {DEFAULT_UTILITIES}]",
    )
    @click.option("--profile", multiple=True, help="A stored profile's name; may repeat.")
    @wraps(command)
    def with_profiles(
        money: tuple[str, ...], utilities: tuple[str, ...], profile: tuple[str, ...], **values: Any
    ) -> Any:
        typed = map(typed_profile, [*map(Money.parse, money), *map(Utilities.parse, utilities)])
        return command(**values, profiles=[*typed, *profile] or [typed_profile(DEFAULT_UTILITIES)])

    return with_profiles
