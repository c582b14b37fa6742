from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import Any

import click

from demur.specs.base import Spec
from demur.specs.fields import SpecField, spec_fields

Command = Callable[..., Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

_TYPES = {"integer": click.INT, "number": click.FLOAT, "text": click.STRING}


def spec_options(
    spec: type[Spec], argument: str = "spec", *, without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command one flag for each field, and pass it the validated spec as `argument`."""
    fields = [field for field in spec_fields(spec) if field.name not in without]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_spec(*args: Any, **values: Any) -> Any:
            given = {
                field.name: field.value_of(typed) if field.multiple else typed
                for field in fields
                if (typed := values.pop(field.name)) not in (None, ())
            }
            return command(*args, **values, **{argument: spec.parse(given)})

        for field in reversed(fields):
            with_spec = _option(field)(with_spec)  # type: ignore[assignment]
        return with_spec

    return decorate


def _option(field: SpecField) -> Callable[[Command], Command]:
    flag = field.name.replace("_", "-")
    text = field.description
    if field.default not in (None, False, "", (), []):
        default = ", ".join(map(str, field.default)) if field.multiple else field.default
        text += f"  [default: {default}]"
    if field.shape == "flag":
        return click.option(f"--{flag}/--no-{flag}", default=None, help=text)
    shape = "text" if field.splits_text else field.shape
    kind = _TYPES.get(shape) or click.Choice(field.choices, case_sensitive=False)
    return click.option(f"--{flag}", type=kind, multiple=field.multiple, help=text)
