"""The command line that asks for the same as some specs."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from demur.specs.base import Spec
from demur.specs.fields import SpecField, spec_fields


def file_command(name: str, file: str, specs: Sequence[Spec], words: Sequence[str] = ()) -> str:
    """A command on a file, with a flag for each value of the specs that is not its default."""
    flags = (flag for spec in specs for flag in spec_flags(spec))
    return shlex.join(
        ["demur", name, f"./{file}" if file.startswith("-") else file, *words, *flags]
    )


def spec_flags(spec: Spec) -> Iterator[str]:
    for field in spec_fields(type(spec)):
        if (value := getattr(spec, field.name)) != field.default:
            yield from option_flags(field, value if field.multiple else [value])


def option_flags(field: SpecField, values: Iterable[object]) -> Iterator[str]:
    flag = field.name.replace("_", "-")
    for value in values:
        if field.shape == "flag":
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield from (f"--{flag}", str(value))
