"""Times that people and programs give."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

_CLOCK_SKEW = timedelta(seconds=5)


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


Moment = Annotated[datetime, BeforeValidator(_as_shown), AfterValidator(_in_utc)]
"""A time; one without a zone is in UTC."""

LastMoment = Annotated[Moment, AfterValidator(_end_of_second)]
"""Times are shown to the second, so a whole second takes in all that happened during it."""

PastMoment = Annotated[LastMoment, AfterValidator(_past)]
