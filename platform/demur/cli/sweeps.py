"""`demur sweep`: run many settings on a file, and print their leaderboard."""

import sys
from collections.abc import Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from demur.cli.datasets import read_file
from demur.cli.host import acting
from demur.cli.options import FILE, Command, json_option, spec_options
from demur.cli.output import console, print_notes, print_result, print_table
from demur.cli.profiles import profile_options
from demur.cli.routing import either, plain, read_as, routed
from demur.cli.sending import send_table
from demur.cli.waiting import waiter
from demur.datasets.datasets import NewDataset
from demur.experiment.sweep.leaderboard import Board
from demur.experiment.sweep.plan import Plan
from demur.experiment.sweep.spec import SweepSpec, option_fields
from demur.files.spec import ReadingSpec
from demur.method.monitor import usable_cpus
from demur.profiles.profiles import ProfileView
from demur.profiles.requests import ProfileSpec
from demur.remote import Remote
from demur.sweeps import submission, sweeps
from demur.sweeps.sweeps import SweepView
from demur.wording import amount

_MOST_OWN_WORKERS = 4


def _send_to_count(
    server: Remote, new: NewDataset, profiles: Sequence[ProfileSpec | str], spec: SweepSpec
) -> Plan:
    reply = send_table(server, "/sweeps/count/file", new, profiles=profiles, **plain(spec))
    return read_as(Plan, reply)


def _send(
    server: Remote, new: NewDataset, profiles: Sequence[ProfileSpec | str], spec: SweepSpec
) -> int:
    reply = send_table(server, "/sweeps/file", new, profiles=profiles, **plain(spec))
    return read_as(int, reply.get("id"))


_count = either(submission.count_file_runs, _send_to_count)
_submit = either(submission.submit_file_sweep, _send)
_cancel = routed(sweeps.cancel_sweep, "POST /sweeps/{sweep_id}/cancel")
_get_sweep = routed(sweeps.get_sweep, "GET /sweeps/{sweep_id}")
_get_summary = routed(sweeps.get_sweep_summary, "GET /sweeps/{sweep_id}")


def _sweep_options(command: Command) -> Command:
    """An experiment's flags, each of which may repeat. The command gets their `spec`."""

    @wraps(command)
    def with_spec(seeds: int, **values: Any) -> Any:
        typed = SweepSpec.typed_spec({name: values.pop(name) for name in option_fields()})
        return command(**values, spec=SweepSpec.parse({"spec": typed, "seeds": seeds}))

    for field in reversed(option_fields().values()):
        flag = field.name.replace("_", "-")
        choices = f" Any of {', '.join(field.choices)}." if field.choices else ""
        names = f"--{flag}/--no-{flag}" if field.shape == "flag" else f"--{flag}"
        click.option(names, multiple=True, default=(), help=field.description + choices)(with_spec)
    about = " ".join((SweepSpec.model_fields["seeds"].description or "").split())
    return click.option("--seeds", default=1, show_default=True, help=about)(with_spec)


@click.command()
@click.argument("file", type=FILE)
@profile_options
@click.option("--name", help="The dataset's name.  [default: the file's]")
@click.option("--count", is_flag=True, help="Only count the runs, and store nothing.")
@_sweep_options
@spec_options(ReadingSpec, "reading")
@json_option
def sweep(
    file: Path,
    profiles: list[ProfileSpec | str],
    name: str | None,
    count: bool,
    spec: SweepSpec,
    reading: ReadingSpec,
    as_json: bool,
) -> None:
    """Store FILE, run every combination of the options' values, and print the leaderboard.

    Repeat an option to give it several values. Choices and numbers may also have commas between
    them, as in --classifier blend,logistic --max-rejected none,5%,10% --seeds 5.
    """
    new = read_file(file, reading, name)
    with acting() as caller:
        plan = _count(caller, new, profiles, spec)
        print_notes(*(f"{each.name} is left out. {each.reason}" for each in plan.left_out))
        if count:
            print_result(as_json, plan, _print_plan)
            return
        print_notes(plan.summary)
        sweep_id = _submit(caller, new, profiles, spec)
        del new  # The table may be large, and the wait long.
        with waiter(caller, min(usable_cpus(), plan.runs, _MOST_OWN_WORKERS)) as wait:
            look = partial(_get_summary, caller, sweep_id)
            wait.watch(look, partial(_cancel, caller, sweep_id))
        result = _get_sweep(caller, sweep_id)

    print_result(as_json, result, _print_sweep)
    if result.status != "succeeded":
        click.echo(f"Sweep {sweep_id}: {result.status}. {result.error or ''}".strip(), err=True)
        sys.exit(1)


def _print_plan(plan: Plan) -> None:
    console().print(plan.summary, *(setting.name for setting in plan.settings), sep="\n")


def _print_sweep(result: SweepView) -> None:
    profiles = {profile.id: profile for profile in result.profiles}
    for board in result.boards:
        profile = profiles[board.profile_id]
        title = f"\nSweep {result.id}, {result.name}, under the profile {profile.title}"
        console().print(f"{title}, with {board.rows}" if board.rows else title, style="bold")
        _print_board(board, profile)
    for run in (run for run in result.run_list if run.status == "failed"):
        setting = result.plan.settings[run.setting].name
        console().print(f"Warning: run {run.id} ({setting}, seed {run.seed}) failed. {run.error}")


def _print_board(board: Board, profile: ProfileView) -> None:
    say = console().print
    say(board.summary + "\n")
    print_table(
        ("Setting", "Cost a case" if profile.scale else "Delivered", "Rejected", ""),
        (
            (
                own.name,
                own.cost.in_words(amount) if own.cost else own.delivered.in_words(),
                f"{own.rejection_rate:.1%}",
                own.remark,
            )
            for own in board.standings
        ),
    )
    say("", *(effect.summary for effect in board.effects), sep="\n")
    if board.winner:
        chosen = f"--profile {profile.id}"
        say(f"To deploy the winner: demur deploy {board.winner.run_id} NAME {chosen}")
