"""Backing an installation up to one file, and restoring it elsewhere.

The file is a tar archive of `manifest.json`, `demur.dump` and, once MLflow has been used,
`mlflow.dump` and the folder `mlflow`. The dumps are in the custom format of `pg_dump`.
"""

import os
import shutil
import tarfile
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError
from sqlalchemy import delete, select

from demur.errors import ConflictError, InputError
from demur.services.views import View
from demur.store import dumps, queue
from demur.store.database import Database, lock
from demur.store.schema import latest_version, refuse_newer, upgrade_schema
from demur.store.tables.audit import AuditEvent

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
            head = select(AuditEvent.hash).order_by(AuditEvent.id.desc()).limit(1)
            manifest = Manifest(
                schema_version=latest_version(),
                made_at=datetime.now(UTC),
                audit_head=session.scalars(head).one(),
                artifacts_uri=artifacts.as_uri(),
                has_mlflow=db.has_sibling("mlflow"),
            )
            folder = Path(scratch)
            (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2))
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
    artifacts.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=db.settings.home) as scratch:
        folder = Path(scratch)
        manifest = _unpack(file, folder)
        moved = manifest.artifacts_uri, artifacts.as_uri()
        if (folder / "mlflow").exists():
            shutil.copytree(folder / "mlflow", artifacts, dirs_exist_ok=True)
        if manifest.has_mlflow:
            mlflow = db.sibling("mlflow")
            if dumps.has_tables(mlflow):
                raise ConflictError(
                    f"MLflow's database, {mlflow.rpartition('/')[2]}, is not empty."
                )
            dumps.load(db.settings, mlflow, folder / "mlflow.dump")
            dumps.move_addresses(mlflow, _MLFLOW_ADDRESSES, *moved)
        dumps.load(db.settings, db.url, folder / "demur.dump")
    upgrade_schema(db)
    dumps.move_addresses(db.url, {"models": ["model_uri"]}, *moved)
    with db.transaction() as session:
        session.execute(delete(queue.workers))  # So that their jobs are taken back at once.
    return manifest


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
    return member.replace(uid=0, gid=0, uname="", gname="")


def _unpack(file: Path, folder: Path) -> Manifest:
    try:
        with tarfile.open(file) as archive:
            archive.extractall(folder, filter="data")
        manifest = Manifest.model_validate_json((folder / "manifest.json").read_bytes())
    except (tarfile.TarError, EOFError, FileNotFoundError, ValidationError) as error:
        raise InputError(f"{file} is not a whole backup that `demur backup` wrote.") from error
    refuse_newer("The backup", manifest.schema_version)
    return manifest
