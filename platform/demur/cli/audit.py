"""`demur verify` and `demur audit`. Their exit status is 1 when something does not match."""

import sys
from functools import partial

import click

from demur.audit import integrity, queued_checks, verifications
from demur.audit.integrity import Integrity
from demur.audit.requests import CheckSpec
from demur.audit.verifications import VerificationView
from demur.cli.host import acting
from demur.cli.options import json_option
from demur.cli.output import print_result
from demur.cli.routing import routed
from demur.cli.signing import COMMANDS as SIGNING_COMMANDS
from demur.cli.waiting import waiter
from demur.errors import UnavailableError
from demur.remote import Remote

_verify_run = routed(verifications.verify_run, "POST /runs/{run_id}/verifications")
_get_verification = routed(verifications.get_verification, "GET /verifications/{verification_id}")
_cancel = routed(verifications.cancel_verification, "POST /verifications/{verification_id}/cancel")
_get_head = routed(integrity.get_head, "GET /audit/head")
_request_check = routed(queued_checks.request_check, "POST /audit/checks")
_get_check = routed(queued_checks.get_check, "GET /audit/checks/{check_id}")


def _have_checked(server: Remote, spec: CheckSpec) -> Integrity:
    look = partial(_get_check, server, _request_check(server, spec).id)
    with waiter(server) as wait:
        check = wait.until(look, lambda found: found.finished_at is not None)
    if check.result is None:
        raise UnavailableError("The server's check kept crashing. Run this command on its host.")
    return check.result


@click.command()
@click.argument("run_id", metavar="RUN", type=int)
@json_option
def verify(run_id: int, as_json: bool) -> None:
    """Replay RUN from what is stored, and compare every evaluation, decision and count."""
    with acting() as caller, waiter(caller) as wait:
        queued = _verify_run(caller, run_id)
        look = partial(_get_verification, caller, queued.id)
        result = wait.watch(look, partial(_cancel, caller, queued.id))
    print_result(as_json, result, _print_verification)
    sys.exit(0 if result.matches else 1)


@click.group()
def audit() -> None:
    """Check that the stored record has not been tampered with, or print its head hash."""


for command in SIGNING_COMMANDS:
    audit.add_command(command)


@audit.command("verify")
@click.option("--head", help=CheckSpec.model_fields["head"].description)
@json_option
def verify_record(head: str | None, as_json: bool) -> None:
    """Check every event, and every row and file that the events sealed.

    On the host it writes nothing. A server has a worker do the check, and logs it.
    """
    with acting() as caller:
        if isinstance(caller, Remote):  # A signed head is checked with the server's keys.
            result = _have_checked(caller, CheckSpec.model_construct(head=head))
        else:
            result = integrity.check_record(caller, CheckSpec.parse({"head": head}))
    print_result(as_json, result, _print_integrity)
    sys.exit(0 if result.intact else 1)


@audit.command()
@json_option
def head(as_json: bool) -> None:
    """Print the latest event's hash. Keep it elsewhere, for `demur audit verify --head`."""
    with acting() as caller:
        found = _get_head(caller)
    print_result(as_json, found, found.head)


def _print_verification(result: VerificationView) -> None:
    for each in result.comparisons:
        click.echo(f"{each.outcome:<11}{each.part:<14}{each.title} ({each.compared:,})")
        for difference in each.differences:
            click.echo(f"{'':<11}{difference}")
    if result.matches is None:
        click.echo(f"The replay ended as {result.status}. {result.error or ''}", err=True)
    elif result.matches and result.lacks_rows:
        click.echo(
            f"Run {result.run_id} matches in all that can be checked without its erased rows."
        )
    elif result.matches:
        click.echo(f"Run {result.run_id} matches its replay.")
    else:
        click.echo(f"Run {result.run_id} does NOT match its replay.")
    if result.apart:
        click.echo("The refit differs, since the method or a library has changed.")


def _print_integrity(result: Integrity) -> None:
    for finding in result.findings:
        click.echo(finding.message)
    if result.more_findings:
        click.echo(f"There are {result.more_findings:,} more findings.")
    if not result.intact:
        click.echo(f"The record is NOT intact ({result.events:,} events checked).")
        return
    click.echo(f"The record is intact: {result.events:,} events, and all that they sealed.")
    if result.kept_head_event:
        click.echo(f"The hash that you kept is that of event {result.kept_head_event:,}.")
    click.echo(f"Head hash, to keep elsewhere for --head: {result.head}")
