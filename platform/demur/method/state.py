"""Fitted rules as plain data: nested dicts and lists of JSON values and numeric arrays."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from demur.errors import ConflictError, InputError

State = dict[str, Any]

_TYPE = "type"
_STORED_TYPES: dict[str, type["Stored"]] = {}


@dataclass(frozen=True, eq=False)
class Stored:
    """A dataclass that converts to a state, field by field.

    Saved models hold each subclass's `tag` and field names, so neither may ever change, and a new
    field needs a default.
    """

    tag: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "tag" in vars(cls):
            # A notebook may define the same class again.
            if str(taken := _STORED_TYPES.get(cls.tag, cls)) != str(cls):
                raise ConflictError(f"The tag {cls.tag!r} is {taken.__name__}'s. Choose another.")
            _STORED_TYPES[cls.tag] = cls


def to_state(value: object) -> Any:
    if isinstance(value, Stored):
        parts = {field.name: to_state(getattr(value, field.name)) for field in fields(value)}
        plain = not any(isinstance(part, dict) for part in map(vars(value).get, parts))
        if "tag" not in vars(type(value)) or not plain:
            raise InputError(f"To be saved, {type(value).__name__} needs its own tag, and no dict.")
        return {_TYPE: value.tag} | parts
    if isinstance(value, tuple):
        return [to_state(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_state(state: object) -> Any:
    if isinstance(state, dict):
        if state[_TYPE] not in _STORED_TYPES:
            raise InputError(
                f"This model holds a {state[_TYPE]!r}, which needs a newer Demur, or the package "
                "that defines it."
            )
        parts = {name: from_state(part) for name, part in state.items() if name != _TYPE}
        return _STORED_TYPES[state[_TYPE]](**parts)
    if isinstance(state, list):
        return tuple(from_state(item) for item in state)
    # A read-only or strided array would make each kernel compile a second time.
    return np.array(state, order="C") if isinstance(state, np.ndarray) else state
