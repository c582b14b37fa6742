"""The `demur` command. Each subcommand's module is imported only when it is called."""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from demur.cli.target import target
from demur.errors import DemurError

_HELP = ("-h", "--help")
# Where DEMUR_URL is set, these could be taken to act on that server.
_OF_THE_DATABASE = ("backup", "db", "restore")
# These can only mean this host.
_SERVERS = ("serve", "up", "worker")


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


def _note_idle_variables() -> None:
    from demur.settings import misspelt_settings  # Too slow to import for `demur --help`.

    elsewhere = ["This command acts on this host, not on DEMUR_URL."] if target().url else []
    for note in (*elsewhere, *misspelt_settings()):
        click.echo(f"Note: {note}", err=True)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and set(_HELP).isdisjoint(args):
            if args[0] in _OF_THE_DATABASE:
                target().require_host()
            elif args[0] in _SERVERS:
                _note_idle_variables()
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(sorted((name, told) for name, (_, told) in _commands().items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DemurError as error:
            raise _Refusal(str(error)) from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": _HELP})
@click.version_option(package_name="demur")
@click.option("--local", is_flag=True, help="Ignore DEMUR_URL and DEMUR_TOKEN: act on this host.")
@click.option(
    "--team",
    envvar="DEMUR_TEAM",
    show_envvar=True,
    help="The team to work in, by name or id.  [default: your first]",
)
def main(**_: object) -> None:
    """Learn when a classifier's answer should be rejected, and what that is worth.

    Begin with `demur up --demo`, or with `demur run FILE`. To work on a server as yourself, set
    DEMUR_URL and DEMUR_TOKEN.
    """
