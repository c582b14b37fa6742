"""Which function exports each kind of fitted part."""

from collections.abc import Callable
from typing import Any, TypeVar

from demur.errors import InputError
from demur.method.exporting.graph import Value
from demur.method.state import Stored

Twin = TypeVar("Twin", bound=Callable[..., Value])

_TWINS: dict[type[Stored], Callable[..., Value]] = {}


def exports(*kinds: type[Stored]) -> Callable[[Twin], Twin]:
    def add(twin: Twin) -> Twin:
        _TWINS.update(dict.fromkeys(kinds, twin))
        return twin

    return add


def applied(part: Stored, *arguments: Any) -> Value:
    """What the part gives. A subclass may answer otherwise, so it needs a twin of its own."""
    if type(part) not in _TWINS:
        raise InputError(
            f"{type(part).__name__} comes from another package, so it cannot be exported to ONNX. "
            "Save the model as a Demur file instead."
        )
    return _TWINS[type(part)](part, *arguments)
