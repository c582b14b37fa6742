"""The commands that repeat an experiment or a study."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from demur.errors import InputError
from demur.files.spec import ReadingSpec
from demur.method.utilities import Utilities
from demur.services.profiles import stored_utilities
from demur.specs.base import Spec
from demur.specs.fields import spec_fields
from demur.store.tables.datasets import DatasetRow
from demur.store.tables.profiles import ProfileRow


def run_command(dataset: DatasetRow, profiles: Sequence[ProfileRow], spec: Spec) -> str | None:
    """Quoted for a POSIX shell. None if the dataset came from no file."""
    if dataset.file_name is None:
        return None
    words = ["--name", dataset.name]
    # Utilities written out mean the same on any installation, whatever versions a profile gains.
    typed = [_as_text(stored_utilities(profile.utilities)) for profile in profiles]
    for profile, text in zip(profiles, typed, strict=True):
        words += ["--utilities", text] if all(typed) else ["--profile", str(profile.id)]
    reading = ReadingSpec.model_validate(dataset.reading or {})
    return file_command("run", dataset.file_name, [reading, spec], words)


def file_command(name: str, file: str, specs: Sequence[Spec], words: Sequence[str] = ()) -> str:
    """A command on a file, with a flag for each value of the specs that is not its default."""
    flags = (flag for spec in specs for flag in _flags(spec))
    return shlex.join(
        ["demur", name, f"./{file}" if file.startswith("-") else file, *words, *flags]
    )


def _as_text(utilities: Utilities) -> str:
    """Empty if the text would not read back, as when a refined class has a comma in its name."""
    with suppress(InputError):
        if Utilities.parse(str(utilities)) == utilities:
            return str(utilities)
    return ""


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
