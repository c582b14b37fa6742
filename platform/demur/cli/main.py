"""The `demur` command. Each subcommand's module is imported only when it is called."""

from importlib import import_module
from typing import Any

import click

from demur.errors import DemurError

_COMMANDS = {
    "up": ("up", "Start everything on this machine, and print a sign-in link."),
    "run": ("run", "Store a table, run an experiment on it, and report what it delivers."),
    "estimate": ("estimate", "Estimate a classifier's error from a table too small to split."),
    "deploy": ("serving", "Serve a run's model under a name."),
    "predict": ("serving", "Answer and log the cases in a file."),
    "label": ("serving", "Give a deployment the true labels of its cases."),
    "status": ("serving", "Show what a deployment has delivered, and its label coverage."),
    "policy": ("retraining", "Show or set when a deployment is retrained, and who decides."),
    "retrain": ("retraining", "Retrain a deployment now, and compare the result with its model."),
    "approve": ("retraining", "Promote the challenger of a retraining event."),
    "decline": ("retraining", "Turn a challenger down, or cancel its event."),
    "rollback": ("retraining", "Serve a deployment's previous model again."),
    "timeline": ("retraining", "List a deployment's retraining events and switches."),
    "verify": ("audit", "Replay a run from what is stored, and compare every figure."),
    "audit": ("audit", "Check that the record is unchanged, or print its head hash."),
    "inspect": ("inspect", "Show how a file would be read."),
    "paper": ("paper", "Repeat the paper's studies beside their held-out figures."),
    "invite": ("people", "Add a person, or print a new sign-in link for one."),
    "token": ("people", "Print a new API token."),
    "backup": ("backup", "Write everything, MLflow included, to one file."),
    "restore": ("backup", "Load a backup into an empty home."),
    "db": ("db", "Start, stop or upgrade the database."),
    "serve": ("up", "Run the web server alone."),
    "worker": ("worker", "Run one worker alone."),
}


class _Refusal(click.ClickException):
    exit_code = 2


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"demur.cli.{_COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DemurError as error:
            raise _Refusal(str(error)) from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="demur")
def main() -> None:
    """Learn when a classifier's answer should be rejected, and what that is worth."""
