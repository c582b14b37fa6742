"""The command line that asks for the same as some specs."""

import shlex
from collections.abc import Iterator, Sequence

from demur.specs.base import Spec
from demur.specs.fields import spec_fields


def file_command(name: str, file: str, specs: Sequence[Spec], words: Sequence[str] = ()) -> str:
    """A command on a file, with a flag for each value of the specs that is not its default."""
    flags = (flag for spec in specs for flag in _flags(spec))
    return shlex.join(
        ["demur", name, f"./{file}" if file.startswith("-") else file, *words, *flags]
    )


def _flags(spec: Spec) -> Iterator[str]:
    for field in spec_fields(type(spec)):
        value, flag = getattr(spec, field.name), field.name.replace("_", "-")
        if value == field.default:
            continue
        if field.shape == "flag":
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            for item in value if field.multiple else [value]:
                yield from (f"--{flag}", str(item))
