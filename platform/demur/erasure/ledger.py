"""The list of erasures that is kept outside the database, to repeat them on an older backup.

An entry is a small JSON file. It names cases and datasets by their numbers and the times at which
they were stored, so it holds nothing that was erased, and fits no other installation.
"""

import tarfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.datasets.tables import DatasetRow
from demur.erasure.copies import add_copies
from demur.erasure.erasing import carry_out, refuse_if_held
from demur.erasure.finding import plan_for_cases
from demur.erasure.plans import Plan
from demur.erasure.row_numbers import from_ranges
from demur.erasure.tables import ErasureRow, Kind
from demur.errors import InputError
from demur.method.archive import write_file
from demur.serving.tables import DeploymentRow, ErasedPartRow, PredictionRow
from demur.settings import Settings
from demur.store.database import Database, among
from demur.store.erasing import begin_erasure
from demur.store.views import View

FOLDER = "erasures"
"""Its name in DEMUR_HOME, and in a backup."""


class Entry(View):
    erased_at: datetime
    kind: Kind
    reason: str
    cases: dict[int, datetime]
    datasets: dict[int, tuple[datetime, str]]


def write_entry(db: Database, erasure_id: int) -> None:
    with db.transaction() as session:
        _write(session, session.get_one(ErasureRow, erasure_id), db.settings.home / FOLDER)


def write_all(session: Session, folder: Path) -> None:
    for row in session.scalars(select(ErasureRow).where(ErasureRow.kind != "expiry")).all():
        _write(session, row, folder)


def read_entries(source: Path) -> list[Entry]:
    """From a folder of entries, a DEMUR_HOME or a backup, the earliest first."""
    try:
        entries = [Entry.model_validate_json(text) for text in _texts(source)]
    except (OSError, tarfile.TarError, EOFError, ValidationError) as error:
        raise InputError(
            f"{source} is neither a readable folder of erasures nor a backup."
        ) from error
    if not entries:
        raise InputError(f"{source} lists no erasure. Name the folder {FOLDER} of a DEMUR_HOME.")
    return sorted(entries, key=lambda entry: entry.erased_at)


def reapply(caller: Caller, entries: Iterable[Entry], *, despite_holds: bool = False) -> list[int]:
    """Erase whatever the entries name that is still here. Returns the new erasures' ids."""
    caller.require_administrator()
    done = []
    for entry in entries:
        with caller.writing() as session:
            begin_erasure(session)
            if plan := _plan(session, entry, caller.db.settings):
                if not despite_holds:
                    refuse_if_held(plan)
                when = f"{entry.erased_at:%Y-%m-%d %H:%M} UTC"
                reason = f"Repeats the erasure of {when}: {entry.reason}"
                done.append(carry_out(plan, caller, reason).id)
    return done


def _write(session: Session, row: ErasureRow, folder: Path) -> None:
    erased = select(ErasedPartRow.prediction_id).filter_by(erasure_id=row.id, part="id")
    cases = select(PredictionRow.id, PredictionRow.created_at).where(PredictionRow.id.in_(erased))
    entry = Entry(
        erased_at=row.created_at,
        kind=row.kind,
        reason=row.reason,
        cases=dict(session.execute(cases).all()),
        datasets={
            int(key): (session.get_one(DatasetRow, int(key)).created_at, rows)
            for key, rows in row.rows.items()
        },
    )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    name = f"{row.created_at:%Y%m%dT%H%M%S.%f}-{row.id}.json"
    write_file(folder / name, entry.model_dump_json().encode())


def _texts(source: Path) -> Iterator[bytes]:
    if source.is_dir():
        folder = source / FOLDER if (source / FOLDER).is_dir() else source
        yield from (path.read_bytes() for path in folder.glob("*.json"))
        return
    with tarfile.open(source) as backup:
        for member in backup:
            if member.name.startswith(f"{FOLDER}/") and (file := backup.extractfile(member)):
                yield file.read()


def _plan(session: Session, entry: Entry, settings: Settings) -> Plan | None:
    row = PredictionRow
    query = select(row.id, row.created_at, row.deployment_id, row.case_id)
    here = session.execute(query.where(among(row.id, entry.cases), row.case_id.is_not(None)))
    if cases := [case for case in here if case.created_at == entry.cases[case.id]]:
        deployment = session.get_one(DeploymentRow, cases[0].deployment_id)
        plan = plan_for_cases(session, deployment, [case.case_id for case in cases], settings)
    else:
        plan = Plan(session, "rows" if entry.kind == "cases" else entry.kind)
    for dataset_id, (stored_at, ranges) in entry.datasets.items():
        stored = session.get(DatasetRow, dataset_id)
        if stored and stored.created_at == stored_at:
            if ranges:
                plan.add(plan.open(stored), from_ranges(ranges, stored.rows))
            elif stored.file_blob:
                plan.found[stored.id] = plan.open(stored)
    if plan.found and not cases:
        plan.dataset = next(iter(plan.found.values())).stored
    add_copies(plan)
    return plan if plan.cases or plan.found else None
