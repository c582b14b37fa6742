"""The subcommands of `demur audit` that make and check signatures."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from demur.audit import archives, kept_heads, keys, signing
from demur.cli.host import acting, administrator
from demur.cli.options import FILE, json_option
from demur.cli.output import print_result
from demur.cli.routing import routed
from demur.cli.target import target
from demur.settings import load_settings

_get_keys = routed(signing.keys_for, "GET /audit/keys")
_sign_head = routed(signing.sign_head, "GET /audit/signed-head")
_KEY_HELP = "A file of public keys, as `demur audit key` prints them."


@click.command("key")
@json_option
def print_key(as_json: bool) -> None:
    """Print the public keys that check signed heads and evidence, the one in use first."""
    if target().url:
        with acting() as caller:
            found = _get_keys(caller)
    else:  # It needs no database.
        found = signing.get_keys(load_settings())
    print_result(as_json, found, found.pem.rstrip())


@click.command("rotate-key")
@json_option
def rotate_key(as_json: bool) -> None:
    """Sign with a new key from now on. What the earlier keys signed can still be checked."""
    with administrator() as caller:
        found = signing.rotate_key(caller)
    told = f"The key {found.key_id} signs from now on. Give auditors the new `demur audit key`."
    print_result(as_json, found, told)


@click.command("sign-head")
@click.option("--send", is_flag=True, help="Also send it to where the schedule sends heads.")
@json_option
def sign_head(send: bool, as_json: bool) -> None:
    """Print the latest event's hash, with the time and a signature."""
    if send:
        with administrator() as host:
            signed = signing.send_head_now(host)
    else:
        with acting() as caller:
            signed = _sign_head(caller)
    print_result(as_json, signed, signed.signed_head)


@click.command("verify-heads")
@click.argument("file", type=FILE)
@click.option("--key", type=FILE, help=f"{_KEY_HELP}  [default: this installation's]")
@click.option("--offline", is_flag=True, help="Check only the signatures, with no database.")
@json_option
def verify_heads(file: Path, key: Path | None, offline: bool, as_json: bool) -> None:
    """Check every signed head in FILE, and the whole record against them."""
    trusted = keys.read_public_keys(key) if key else keys.public_keys(load_settings())
    text = file.read_text(errors="replace")
    with nullcontext() if offline else administrator() as caller:
        result = kept_heads.check_heads(text, trusted, caller)
    if result.intact and result.latest:
        ending = "The record was not checked." if offline else "The record is intact, and has each."
        told = (
            f"Every head is validly signed ({result.heads:,} checked), the latest at "
            f"{result.latest.signed_at:%Y-%m-%d %H:%M} UTC. {ending}"
        )
    else:
        told = "\n".join([*result.findings, f"The check FAILED ({result.heads:,} checked)."])
    print_result(as_json, result, told)
    sys.exit(0 if result.intact else 1)


@click.command("verify-evidence")
@click.argument("archive", type=FILE)
@click.option("--key", type=FILE, required=True, help=_KEY_HELP)
@json_option
def verify_evidence(archive: Path, key: Path, as_json: bool) -> None:
    """Check an evidence ARCHIVE with the public key alone. It needs no server or database."""
    result = archives.check_archive(archive, keys.read_public_keys(key))
    if result.intact:
        told = (
            f"The evidence of run {result.run_id} is as it was exported at "
            f"{result.exported_at:%Y-%m-%d %H:%M} UTC, and signed by the key {result.key_id}."
        )
    else:
        told = "\n".join([*result.findings, "The archive is NOT intact."])
    print_result(as_json, result, told)
    sys.exit(0 if result.intact else 1)


COMMANDS = (print_key, rotate_key, sign_head, verify_heads, verify_evidence)
