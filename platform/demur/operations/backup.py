"""Backing an installation up to one file, and restoring it elsewhere.

The file is a tar archive of `manifest.json`, `demur.dump`, any `erasures` and, once MLflow has been
used, `mlflow.dump` and the folder `mlflow`. The dumps are in the custom format of `pg_dump`.
"""

import os
import shutil
import tarfile
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError
from sqlalchemy import delete, select

from demur.erasure import ledger
from demur.errors import ConflictError, InputError
from demur.operations import dumps
from demur.operations.installation import upgrade
from demur.runs.tables import ModelRow
from demur.store import chain, queue
from demur.store.audit import Action, record
from demur.store.database import Database, lock
from demur.store.schema import latest_version, refuse_newer
from demur.store.views import View

# Where MLflow keeps the addresses of its files, which move with the home.
_MLFLOW_ADDRESSES = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


class Manifest(View):
    schema_version: str
    made_at: datetime
    audit_head: str
    """The hash of an audit event that the backup holds, the latest when it began."""
    artifacts_uri: str
    has_mlflow: bool


def back_up(db: Database, file: Path) -> Manifest:
    """Write a backup while work goes on; only copying to MLflow waits. It holds every secret."""
    if file.exists():
        raise ConflictError(f"{file} exists, and a backup overwrites nothing. Name a new file.")
    artifacts = db.settings.home / "mlflow"
    try:
        with TemporaryDirectory(dir=file.parent) as scratch, db.transaction() as session:
            lock(session, "mlflow")
            manifest = Manifest(
                schema_version=latest_version(),
                made_at=datetime.now(UTC),
                audit_head=chain.head(session)[1],
                artifacts_uri=artifacts.as_uri(),
                has_mlflow=db.has_sibling("mlflow"),
            )
            folder = Path(scratch)
            (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2))
            ledger.write_all(session, folder / ledger.FOLDER)
            dumps.dump(db.settings, db.url, folder / "demur.dump")
            if manifest.has_mlflow:
                dumps.dump(db.settings, db.sibling("mlflow"), folder / "mlflow.dump")
            _archive([*folder.iterdir(), artifacts], folder / "backup.tar").rename(file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from error
    return manifest


def restore(db: Database, file: Path) -> Manifest:
    """Load a backup into an empty installation, and upgrade it to this program's schema."""
    if dumps.has_tables(db.url):
        raise ConflictError(
            "The database is in use, and a restore overwrites nothing. Set DEMUR_HOME to a new "
            "folder, or DEMUR_DATABASE_URL to an empty database."
        )
    artifacts = db.settings.home / "mlflow"
    try:
        artifacts.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=db.settings.home) as scratch:
            manifest = _unpack(file, Path(scratch))
            if manifest.has_mlflow:
                _restore_mlflow(db, Path(scratch), manifest.artifacts_uri, artifacts)
            dumps.load(db.settings, db.url, Path(scratch, "demur.dump"))
    except OSError as error:
        raise InputError(f"Cannot restore into {db.settings.home}: {error}.") from error
    upgrade(db)
    moved = manifest.artifacts_uri, artifacts.as_uri()
    move_models(db, *moved)
    with db.transaction() as session:
        session.execute(delete(queue.workers))  # So that their jobs are taken back at once.
    return manifest


def _restore_mlflow(db: Database, unpacked: Path, old_uri: str, artifacts: Path) -> None:
    url = db.sibling("mlflow")
    if dumps.has_tables(url):
        raise ConflictError(
            f"MLflow's database, {db.name}_mlflow, is not empty. If a restore "
            "broke off, drop that database, or set DEMUR_HOME to a new folder."
        )
    if (unpacked / "mlflow").exists():
        (unpacked / "mlflow").chmod(0o700)
        shutil.copytree(unpacked / "mlflow", artifacts, dirs_exist_ok=True)
    dumps.load(db.settings, url, unpacked / "mlflow.dump")
    dumps.move_addresses(url, _MLFLOW_ADDRESSES, old_uri, artifacts.as_uri())


def _archive(members: list[Path], file: Path) -> Path:
    file.touch(mode=0o600)
    with file.open("wb") as output:
        with tarfile.open(fileobj=output, mode="w") as archive:
            for member in filter(Path.exists, members):
                archive.add(member, member.name, filter=_without_owner)
        output.flush()
        os.fsync(output.fileno())
    return file


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _unpack(file: Path, folder: Path) -> Manifest:
    try:
        with tarfile.open(file) as archive:
            # Not `extractall`, which cannot be kept inside a folder before Python 3.11.4.
            for member in archive:
                target = (folder / member.name).resolve()
                if member.isfile() and target.is_relative_to(folder.resolve()):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    archive.makefile(member, str(target))
        manifest = Manifest.model_validate_json((folder / "manifest.json").read_bytes())
    except (tarfile.TarError, EOFError, FileNotFoundError, ValidationError) as error:
        raise InputError(f"{file} is not a complete backup that `demur backup` wrote.") from error
    refuse_newer("The backup", manifest.schema_version)
    return manifest


def move_models(db: Database, old: str, new: str) -> None:
    """Give the models whose addresses begin with `old` the same ones under `new`."""
    moved = select(ModelRow).where(ModelRow.model_uri.startswith(old, autoescape=True))
    with db.transaction() as session:
        for model in session.scalars(moved).all() if old != new else ():
            model.model_uri = new + (model.model_uri or "").removeprefix(old)
            record(session, None, Action.MIRRORED, model, model_uri=model.model_uri)
