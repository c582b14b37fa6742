"""What the kinds of gate and of classifier share: their options, and how they are found."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import iter_modules
from typing import ClassVar, Generic, Self, TypeVar

import pandas as pd
from pydantic.fields import FieldInfo

from demur.errors import ConflictError, InputError
from demur.specs.base import Spec

ENTRY_POINTS = "demur.kinds"
"""Another package adds kinds by naming their module under this group of entry points."""


@dataclass(frozen=True, eq=False)
class TableOutline:
    """What a kind may know of an experiment's table when it decides its defaults."""

    features: pd.DataFrame
    classes: list[str]
    withheld: tuple[str, ...]
    paper: bool


class Kind(Spec):
    """A kind of gate or classifier. A subclass that sets `name` is registered under it.

    Its fields are its options. The experiment form, the flags and the API all offer them.
    """

    name: ClassVar[str]
    complexity: ClassVar[int] = 100
    """Kinds are listed from the simplest up, and the simpler of two tied gates is chosen."""
    exact: ClassVar[bool] = False
    """Whether a fit gives the same bits under any version of the libraries."""
    exclusive: ClassVar[tuple[str, ...]] = ()
    """Options that are refused with any other kind, since ignoring them would mislead."""

    def resolved(self, table: TableOutline) -> Self:
        """This kind with each automatic option decided. A run stores that, and replays with it."""
        return self

    def check(self, table: TableOutline, max_subsets: int) -> None:
        """Refuse a table that this kind cannot be fitted to, before any work is queued."""


AnyKind = TypeVar("AnyKind", bound=Kind)


@dataclass(frozen=True)
class Kinds(Generic[AnyKind]):
    """The subclasses of `base` that have a name, whether Demur's own or another package's."""

    base: type[AnyKind]
    noun: str
    prefix: str
    """What an experiment puts before the names of these kinds' options."""

    def all(self) -> dict[str, type[AnyKind]]:
        """Each kind by its name, the simplest first."""
        _import_kinds(self.base.__module__.rpartition(".")[0])
        found = sorted(_named_below(self.base), key=lambda kind: (kind.complexity, kind.name))
        if len(kinds := {kind.name: kind for kind in found}) < len(found):
            twice = next(kind for kind in found if kinds[kind.name] is not kind)
            raise ConflictError(f"Two kinds of {self.noun} are named {twice.name!r}. Rename one.")
        return kinds

    def __getitem__(self, name: str) -> type[AnyKind]:
        if name not in (kinds := self.all()):
            raise InputError(
                f"There is no {self.noun} {name!r}. Choose from {', '.join(kinds)}, or install the "
                "package that defines it."
            )
        return kinds[name]

    def options(self, names: Collection[str] | None = None) -> dict[str, FieldInfo]:
        """The options of these kinds, or of all, under their names in an experiment."""
        return {
            self.prefix + option: field
            for name, kind in self.all().items()
            if names is None or name in names
            for option, field in kind.model_fields.items()
        }

    def create(self, name: str, options: Mapping[str, object]) -> AnyKind:
        """A kind with those of the `options` that are its own."""
        own = self[name].model_fields
        return self[name].parse({key: given for key, given in options.items() if key in own})


def _named_below(base: type[AnyKind]) -> set[type[AnyKind]]:
    below = {kind for child in base.__subclasses__() for kind in _named_below(child)}
    return below | ({base} if "name" in vars(base) else set())


@cache
def _import_kinds(package: str) -> None:
    for module in iter_modules(import_module(package).__path__, f"{package}."):
        import_module(module.name)
    for entry in entry_points(group=ENTRY_POINTS):
        entry.load()
