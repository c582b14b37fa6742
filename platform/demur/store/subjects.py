"""How the subjects are found, and how a lower one tells a higher one that something happened.

A subject is a package of `demur`. It takes part in the platform through modules with fixed names:
`tables` for what it stores, `jobs` for what workers do for it, `checks` for its own checks of the
record, and `hooks` for what it announces or listens to. Nothing else lists the subjects.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


@cache
def import_from_subjects(module: str, *, with_siblings: bool = False) -> None:
    """Import the module of this name from each subject that has one, or all of those subjects."""
    for found in sorted(Path(__file__).parents[1].glob(f"*/{module}.py")):
        for path in sorted(found.parent.glob("[a-z]*.py")) if with_siblings else [found]:
            import_module(f"demur.{path.parent.name}.{path.stem}")


class Hook(Generic[P, R]):
    """Decorates a function that has only a signature. Calling it calls each of its listeners.

    They run in the caller's transaction, so one that raises refuses what the caller was doing.
    """

    def __init__(self, signature: Callable[P, R]) -> None:
        self._listeners: list[Callable[P, R]] = []

    def listen(self, listener: Callable[P, R]) -> Callable[P, R]:
        self._listeners.append(listener)
        return listener

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> list[R]:
        import_from_subjects("hooks")
        return [listener(*args, **kwargs) for listener in self._listeners]
