"""The options of a sweep: those of an experiment, any of which may have several values."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from demur.experiment.spec import ExperimentSpec
from demur.specs.base import Spec
from demur.specs.commands import option_flags
from demur.specs.fields import SpecField, spec_fields
from demur.wording import listed

NOT_SET = "none"
"""Typed in place of a value, to try an option that is empty by default without it too."""

_SEPARATOR = re.compile(r"[,;]|\s+(?!\s*%)")


@cache
def option_fields() -> dict[str, SpecField]:
    return {field.name: field for field in spec_fields(ExperimentSpec)}


def _known(spec: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if unknown := [name for name in spec if name not in option_fields()]:
        raise ValueError(f"an experiment has no option {listed(unknown)}")
    if empty := [n for n, given in spec.items() if given == [] and not option_fields()[n].multiple]:
        raise ValueError(f"give {listed(empty)} at least one value")
    return spec


class SweepSpec(Spec):
    spec: Annotated[dict[str, JsonValue], AfterValidator(_known)] = {}
    """An experiment's options. Give a list to try several values, as in {"gate": ["threshold",
    "bayes"]}. For an option that is a list itself, such as bins, give a list of lists."""
    seeds: int = Field(default=1, ge=1, title="Splits")
    """How many times to split the rows, with seeds that count up from the option seed. Five make
    the figures much steadier than one."""

    @classmethod
    def typed_spec(cls, typed: Mapping[str, Sequence[object]]) -> dict[str, JsonValue]:
        """The `spec` for what was typed into each option's flags or form field."""
        found = {name: list(_typed(option_fields()[name], given)) for name, given in typed.items()}
        return {name: values for name, values in found.items() if values}

    @property
    def values(self) -> dict[str, list[JsonValue]]:
        """The one or more values of each option that was given."""
        return {name: _several(option_fields()[name], given) for name, given in self.spec.items()}

    @property
    def most_runs(self) -> int:
        return self.seeds * math.prod(map(len, self.values.values()))

    def texts(self) -> dict[str, list[str]]:
        """Each option's values, as they would be typed."""
        return {name: list(map(as_typed, values)) for name, values in self.values.items()}

    def flags(self) -> Iterator[str]:
        for name, texts in self.texts().items():
            field = option_fields()[name]
            values = [text == "true" for text in texts] if field.shape == "flag" else texts
            yield from option_flags(field, values)
        if self.seeds > 1:
            yield from ("--seeds", str(self.seeds))

    @model_validator(mode="after")
    def _one_way_to_repeat(self) -> Self:
        if self.seeds > 1 and len(self.values.get("seed", ())) > 1:
            raise ValueError("Give either several seeds or a number of splits, not both")
        return self


def as_typed(value: JsonValue) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value)) or NOT_SET
    return NOT_SET if value is None else str(value).lower() if type(value) is bool else str(value)


def takes_one_line(field: SpecField) -> bool:
    """Whether a comma can part an option's values, because no value can hold one."""
    return not field.multiple and (field.shape != "text" or field.parses_number)


def _typed(field: SpecField, typed: Sequence[object]) -> Iterator[JsonValue]:
    for each in typed:
        parts = _SEPARATOR.split(str(each)) if takes_one_line(field) else str(each).splitlines()
        for text in filter(None, map(str.strip, parts)):
            if field.shape in ("choice", "flag"):
                yield text.lower()
            elif (text.lower() if takes_one_line(field) else text) == NOT_SET and field.default in (
                None,
                (),
            ):
                yield [] if field.multiple else None
            else:
                yield [text] if field.multiple else text


def _several(field: SpecField, given: JsonValue) -> list[JsonValue]:
    if not isinstance(given, list):
        return [given]
    is_one_list = field.multiple and not any(isinstance(item, list) for item in given)
    return [given] if is_one_list else given
