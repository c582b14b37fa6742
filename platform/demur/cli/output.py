"""Printing. Results go to standard output; progress and refusals go to standard error."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import click
from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.table import Table

from demur.specs.base import Spec
from demur.specs.fields import SpecField, spec_fields
from demur.wording import percent

Result = TypeVar("Result")


def console(*, stderr: bool = False) -> Console:
    """A console that prints users' text as it is, brackets and colons included."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    made.soft_wrap = not made.is_terminal  # In a pipe, a sentence stays on one line.
    return made


def print_json(value: object) -> None:
    click.echo(json.dumps(to_jsonable_python(value), indent=2, allow_nan=False))


def print_notes(*notes: str) -> None:
    for note in notes:
        click.echo(f"Note: {note}", err=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, show_header=any(header))
    for position, title in enumerate(header):
        table.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(figure(c) if c is None or isinstance(c, float) else str(c) for c in row))
    console().print(table)


def figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4f}"


def print_result(as_json: bool, result: Result, in_words: str | Callable[[Result], None]) -> None:
    """A command's result as JSON, or else as a line of text or by a function that prints it."""
    if as_json:
        print_json(result)
    elif isinstance(in_words, str):
        click.echo(in_words)
    else:
        in_words(result)


def print_settings(spec: Spec) -> None:
    def shown(field: SpecField) -> str:
        if (value := getattr(spec, field.name)) is None:
            return "not set"
        if field.parses_number:
            return percent(value)
        return "on" if value is True else "off" if value is False else str(value)

    print_table(("", ""), [(field.title, shown(field)) for field in spec_fields(type(spec))])
