"""The commands that erase data, limit how long it is kept, and hold it."""

from functools import partial
from pathlib import Path

import click

from demur.cli.host import acting, administrator
from demur.cli.options import FILE, json_option, spec_options
from demur.cli.output import print_notes, print_result, print_table
from demur.cli.routing import AnyCaller, routed
from demur.cli.waiting import waiter
from demur.erasure import erasing, holds, ledger
from demur.erasure import erasures as stored
from demur.erasure import retention as kept
from demur.erasure.erasures import Erasure, ErasurePreview, ErasureSummary, Scope
from demur.erasure.requests import ErasureListing, ErasureSpec, HoldSpec, RetentionChange
from demur.erasure.retention import Retention
from demur.errors import ConflictError, InputError
from demur.files.ids import read_ids
from demur.files.spec import ReadingSpec
from demur.settings import load_settings
from demur.wording import counted, listed

_preview = routed(stored.preview_erasure, "POST /erasures/preview")
_erase = routed(erasing.erase, "POST /erasures")
_get_erasure = routed(stored.get_erasure, "GET /erasures/{erasure_id}")
_list_erasures = routed(stored.list_erasures, "GET /erasures")
_get_retention = routed(kept.get_retention, "GET /deployments/{reference}/retention")
_set_retention = routed(kept.set_retention, "PATCH /deployments/{reference}/retention")
_hold_deployment = routed(holds.hold_deployment, "PUT /deployments/{reference}/hold")
_release_deployment = routed(holds.release_deployment, "DELETE /deployments/{reference}/hold")
_hold_dataset = routed(holds.hold_dataset, "PUT /datasets/{dataset_id}/hold")
_release_dataset = routed(holds.release_dataset, "DELETE /datasets/{dataset_id}/hold")

_ABOUT_CELLS = ReadingSpec.model_fields.keys() - {"separator", "encoding", "header", "sheet"}
_yes_option = click.option("--yes", is_flag=True, help="Do not ask before removing anything.")


@click.command()
@click.argument("name", required=False)
@click.option("--id", "ids", multiple=True, help="A case's id. It can be given several times.")
@click.option("--ids", "file", type=FILE, help="A file with a column `id`, or one id on each line.")
@click.option("--dataset", "dataset_id", type=int, help="Erase this dataset, or some of its rows.")
@click.option("--rows", multiple=True, help="Rows of the dataset, counted from 1, as in 3,10-12.")
@click.option("--reason", required=True, help=ErasureSpec.model_fields["reason"].description)
@_yes_option
@spec_options(ReadingSpec, "reading", without=_ABOUT_CELLS)
@json_option
def erase(
    name: str | None,
    ids: tuple[str, ...],
    file: Path | None,
    rows: tuple[str, ...],
    reading: ReadingSpec,
    yes: bool,
    as_json: bool,
    **values: object,
) -> None:
    """Erase cases of the deployment NAME, or rows of a dataset, wherever Demur has put them."""
    named = [*ids, *(read_ids(file, reading, load_settings()) if file else ())]
    if file and not named:
        raise InputError(f"{file} lists no id.")
    values |= {"deployment": name, "ids": named or None, "rows": ",".join(rows) if rows else None}
    spec = ErasureSpec.parse(values)
    with acting() as caller:
        if not yes:
            _ask(_preview(caller, spec.target))
        done = _erase(caller, spec)
        _await_worker(caller, done.id)
        done = done.model_copy(update={"finished": _get_erasure(caller, done.id).finished})
    print_result(as_json, done, _print_erasure)


@click.command()
@click.option("--expiry", is_flag=True, help=ErasureListing.model_fields["expiry"].description)
@click.option(
    "--reapply",
    type=click.Path(exists=True, path_type=Path),
    help="Repeat the erasures that this folder or backup lists, as after a restore.",
)
@json_option
def erasures(expiry: bool, reapply: Path | None, as_json: bool) -> None:
    """List the latest erasures."""
    if reapply:
        entries = ledger.read_entries(reapply)
        with administrator() as host:
            finish_repeated(host, ledger.reapply(host, entries), len(entries))
    with acting() as caller:
        found = _list_erasures(caller, ErasureListing(expiry=expiry, per_page=1000)).items
    print_result(as_json, found, _print_erasures)


@click.command()
@click.argument("name")
@spec_options(RetentionChange, without=["expire_now"])
@click.option(
    "--keep-all-columns",
    is_flag=True,
    help="Log every column again, but for any --unkept here. Otherwise --unkept adds to the list.",
)
@_yes_option
@json_option
def retention(
    name: str, spec: RetentionChange, keep_all_columns: bool, yes: bool, as_json: bool
) -> None:
    """Show how long the deployment NAME keeps inputs and which it never keeps, or change that."""
    changes = spec.model_dump(exclude_unset=True)
    with acting() as caller, waiter(caller) as wait:
        if spec.unkept or keep_all_columns:
            earlier = [] if keep_all_columns else _get_retention(caller, name).unkept
            changes["unkept"] = list(dict.fromkeys([*earlier, *spec.unkept]))
        if changes:
            try:
                _set_retention(caller, name, RetentionChange.parse(changes | {"expire_now": yes}))
            except ConflictError as refusal:
                _confirm(str(refusal), "Remove them?")
                _set_retention(caller, name, RetentionChange.parse(changes | {"expire_now": True}))
        look = partial(_get_retention, caller, name)
        found = wait.catch_up(look, lambda now: not (changes and now.expiring))
    print_result(as_json, found, _print_retention)


@click.command()
@click.argument("name", required=False)
@click.option("--dataset", "dataset_id", type=int, help="Hold this dataset, not a deployment.")
@click.option("--reason", help=HoldSpec.model_fields["reason"].description)
@click.option("--lift", is_flag=True, help="Lift the hold.")
@json_option
def hold(
    name: str | None, dataset_id: int | None, reason: str | None, lift: bool, as_json: bool
) -> None:
    """Place a legal hold on the deployment NAME, which stops erasure and expiry, or lift it."""
    if (name is None) == (dataset_id is None):
        raise InputError("Name either a deployment or a --dataset.")
    if lift == (reason is not None):
        raise InputError("Give a --reason to place a hold, or --lift to lift it.")
    spec = None if lift else HoldSpec.parse({"reason": reason})
    with acting() as caller:
        if name is not None:
            found = (
                _hold_deployment(caller, name, spec) if spec else _release_deployment(caller, name)
            )
        elif dataset_id is not None:
            found = (
                _hold_dataset(caller, dataset_id, spec)
                if spec
                else _release_dataset(caller, dataset_id)
            )
    print_result(as_json, found, "It is under a legal hold." if spec else "It is under no hold.")


def finish_repeated(caller: AnyCaller, erasure_ids: list[int], listed_ones: int) -> None:
    print_notes(
        f"Repeated {len(erasure_ids):,} of {counted(listed_ones, 'listed erasure')}. Any others "
        "found nothing here."
    )
    _await_worker(caller, *erasure_ids)


def _await_worker(caller: AnyCaller, *erasure_ids: int) -> None:
    """It need not wait for an MLflow that is down, since the queue tries again."""
    with waiter(caller) as wait:
        for erasure_id in erasure_ids:
            look = partial(_get_erasure, caller, erasure_id)
            wait.catch_up(look, lambda found: found.finished or bool(found.problem))


def _ask(preview: ErasurePreview) -> None:
    if preview.holds:
        raise ConflictError(f"{' '.join(preview.holds)} Nothing was erased.")
    told = ["This would erase:", *_described(preview), *preview.first_rows]
    _confirm("\n".join([*told, "Labels, counts and figures stay."]), "Erase it for good?")


def _confirm(told: str, question: str) -> None:
    click.echo(told, err=True)
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise InputError("Nothing was removed. To go ahead without the question, add --yes.")


def _described(scope: Scope) -> list[str]:
    told = [f"  {sentence}" for sentence in scope.sentences()]
    if scope.unknown:
        told.append(f"Nothing has the id {listed(scope.unknown)}.")
    for model in scope.models:
        live = f" It is live in {listed(model.live_in.values())}." if model.live_in else ""
        held = " Its file may hold them." if model.holds_rows else ""
        told.append(
            f"Model {model.model_id}, of run {model.run_id}, learned from them.{live}{held}"
        )
    return told + scope.notes


def _print_erasure(done: Erasure) -> None:
    click.echo("\n".join([f"Erasure {done.id} removed:", *_described(done)]))
    if done.models:
        click.echo(
            "To replace a model, use `demur retrain NAME`, or Run again on the erasure's page."
        )
    if not done.finished:
        print_notes(f"A worker will finish what is outside the database. {done.problem or ''}")


def _print_erasures(found: list[ErasureSummary]) -> None:
    rows = [
        (
            e.id,
            f"{e.created_at:%Y-%m-%d %H:%M}",
            e.deployment or e.dataset,
            e.kind,
            e.cases,
            e.reason,
        )
        for e in found
    ]
    if rows:
        print_table(("Erasure", "When (UTC)", "From", "Kind", "Cases", "Reason"), rows)
    else:
        click.echo("There is none.")


def _print_retention(found: Retention) -> None:
    days = f"for {counted(found.keep_days, 'day')}" if found.keep_days else "for ever"
    click.echo(f"Inputs are kept {days}.")
    if found.unkept:
        click.echo(f"These columns are never kept: {listed(found.unkept, len(found.unkept))}.")
    if found.hold:
        click.echo(f"Nothing is erased or expires, under a legal hold: {found.hold}")
    print_notes(*found.warnings)
