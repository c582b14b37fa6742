"""Turning the filters of a list into conditions."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement

from demur.specs.catalogue import Listing
from demur.store.tables.base import Catalogued
from demur.store.tables.runs import ExperimentRow, RunRow

Filter = Callable[[Any], ColumnElement[bool]]


def conditions(
    table: type[Catalogued], listing: Listing, **special: Filter
) -> list[ColumnElement[bool]]:
    """One for each filter that is set: a `special` one, or else an equal value in its column."""
    return [
        special[name](value) if name in special else getattr(table, name) == value
        for name, value in listing
        if name not in Listing.model_fields and value is not None
    ]


def by_setting(table: type[ExperimentRow | RunRow]) -> dict[str, Filter]:
    """The special filters that experiments and runs share."""
    return {
        "profile_id": lambda profile_id: table.profile_ids.any_() == profile_id,
        "protocol": lambda protocol: table.spec["protocol"].as_string() == protocol,
    }
