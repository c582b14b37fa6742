"""The `demur` command. Each subcommand's module is imported only when it is called."""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from demur.errors import DemurError


class _Refusal(click.ClickException):
    exit_code = 2


@cache
def _commands() -> dict[str, tuple[str, str]]:
    """Each command's module and summary, read from the source, since importing takes seconds."""
    return {
        node.name: (path.stem, (ast.get_docstring(node) or "").partition("\n")[0])
        for path in sorted(Path(__file__).parent.glob("*.py"))
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.FunctionDef)
        and {"click.command()", "click.group()"} & set(map(ast.unparse, node.decorator_list))
    }


def load_command(name: str) -> click.Command | None:
    if name not in _commands():
        return None
    command: click.Command = getattr(import_module(f"demur.cli.{_commands()[name][0]}"), name)
    return command


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(sorted((name, told) for name, (_, told) in _commands().items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DemurError as error:
            raise _Refusal(str(error)) from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="demur")
def main() -> None:
    """Learn when a classifier's answer should be rejected, and what that is worth.

    Begin with `demur up --demo`, or with `demur run FILE`.
    """
