"""Times that people and programs give."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

_CLOCK_SKEW = timedelta(seconds=5)
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def _as_shown(given: object) -> object:
    """Pages and commands write "UTC" after a time."""
    return given.strip().removesuffix(" UTC") if isinstance(given, str) else given


def _in_utc(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("the year must be from 2 to 9998")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _end_of_second(moment: datetime) -> datetime:
    return moment.replace(microsecond=moment.microsecond or 999_999)


def _past(moment: datetime) -> datetime:
    if moment > (now := datetime.now(UTC)) + _CLOCK_SKEW:
        raise ValueError(f"that time is still to come: it is {now:%Y-%m-%d %H:%M:%S} UTC")
    return moment


def _from_now(given: object) -> object:
    if isinstance(given, str) and (span := re.fullmatch(r"([0-9]{1,6}) ?([mhd])", given.strip())):
        return datetime.now(UTC).replace(microsecond=0) + timedelta(
            **{_UNITS[span[2]]: int(span[1])}
        )
    return given


def _future(given: object, validate: ValidatorFunctionWrapHandler) -> datetime:
    with suppress(ValidationError):
        moment: datetime = validate(_from_now(given))
        if moment > datetime.now(UTC):
            return moment
    raise ValueError("give a time that is still to come, or a span such as 90d, 12h or 30m")


Moment = Annotated[datetime, BeforeValidator(_as_shown), AfterValidator(_in_utc)]
"""A time; one without a zone is in UTC."""

LastMoment = Annotated[Moment, AfterValidator(_end_of_second)]
"""Times are shown to the second, so a whole second takes in all that happened during it."""

PastMoment = Annotated[LastMoment, AfterValidator(_past)]

FutureMoment = Annotated[Moment, WrapValidator(_future)]
"""A time to come, which may also be given as a span from now, such as 90d."""
