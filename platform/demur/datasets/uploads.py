"""Uploaded files, kept under DEMUR_HOME while their owner checks how they are read.

The database learns of an upload only when it is confirmed. One that is not is gone after a day.
"""

import io
import re
import secrets
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import IO

from demur.accounts.caller import Caller
from demur.dataset import Dataset
from demur.datasets import datasets
from demur.datasets.datasets import DatasetView
from demur.datasets.requests import Confirmation
from demur.datasets.tables import DatasetRow
from demur.errors import InputError, NotFoundError
from demur.files.limits import check_bytes
from demur.files.parquet import from_parquet
from demur.files.preview import Preview
from demur.files.reading import preview_dataset
from demur.files.spec import ReadingSpec
from demur.settings import Settings
from demur.specs.base import checked_name
from demur.store.views import View

LIFETIME = timedelta(days=1)

_ID = re.compile(r"[0-9a-f]{32}")
_GONE = "There is no such upload: it was discarded, or left for a day. Upload it again."


class AlreadyStoredError(NotFoundError):
    def __init__(self, dataset_id: int) -> None:
        super().__init__(
            f"That upload is already stored, as dataset {dataset_id}. To read its file another "
            "way, clone the dataset."
        )
        self.dataset_id = dataset_id


class Upload(View):
    id: str
    file_name: str
    name: str
    reading: ReadingSpec
    expires_at: datetime
    team_id: int | None = None
    """The team of the dataset that it clones. Any other upload goes to the team that stores it."""


class UploadView(Upload):
    preview: Preview | None
    """None if the file cannot even be split into columns."""
    problem: str | None
    """Why the file cannot be stored as it is read now."""


def stage(
    caller: Caller,
    content: IO[bytes],
    file_name: str,
    name: str | None = None,
    reading: ReadingSpec | None = None,
    team_id: int | None = None,
) -> Upload:
    caller.require_writer()
    caller.require_team()
    drop_expired(caller.db.settings)
    file_name = checked_name(file_name[-200:].strip() or "table")
    upload = Upload(
        id=secrets.token_hex(16),
        file_name=file_name,
        name=name or datasets.name_after(file_name),
        reading=reading or ReadingSpec(),
        expires_at=datetime.now(UTC) + LIFETIME,
        team_id=team_id,
    )
    folder = _folder(caller, upload.id)
    folder.mkdir(mode=0o700, parents=True)
    try:
        with (folder / "content").open("wb") as file:
            shutil.copyfileobj(content, file)
            check_bytes(file.tell(), caller.db.settings)
        (folder / "upload.json").write_bytes(upload.model_dump_json().encode())
    except BaseException:
        shutil.rmtree(folder)
        raise
    return upload


def clone_dataset(caller: Caller, dataset_id: int) -> Upload:
    """Stage a dataset's file again, with its name and options, to be read another way."""
    with caller.writing() as session:
        if caller.get(session, DatasetRow, dataset_id).erased_rows is not None:
            dataset_id = datasets.open_for_work(session, caller, dataset_id)[0].id
    dataset = datasets.get_dataset(caller, dataset_id)
    file_name, content = datasets.get_file(caller, dataset_id)
    reading = dataset.reading or _as_it_is(from_parquet(content))
    return stage(caller, io.BytesIO(content), file_name, dataset.name, reading, dataset.team_id)


def _as_it_is(dataset: Dataset) -> ReadingSpec:
    """The options under which a table that came from no file reads as it is stored."""
    outputs = dataset.outputs
    return ReadingSpec(
        label=dataset.label,
        ignore=dataset.names("ignored"),
        numeric=dataset.names("numeric"),
        categorical=dataset.names("categorical"),
        score=list(outputs.scores if outputs else ()),
        predicted=list(outputs.class_columns if outputs else ()),
        positive=outputs and outputs.positive,
        scale=outputs and outputs.stored_scale,
    )


def get_upload(caller: Caller, upload_id: str) -> Upload:
    drop_expired(caller.db.settings)
    return Upload.model_validate_json(_read(caller, upload_id, "upload.json"))


def preview(caller: Caller, upload_id: str, reading: ReadingSpec | None = None) -> UploadView:
    """How the file reads. What is wrong with it is reported, so that it can be corrected."""
    upload = get_upload(caller, upload_id)
    reading = reading or upload.reading
    known = dict(upload) | {"reading": reading}
    content = _read(caller, upload_id, "content")
    try:
        found = preview_dataset(content, reading, caller.db.settings, upload.file_name)
    except InputError as error:
        return UploadView(**known, preview=None, problem=str(error))
    return UploadView(**known, preview=found, problem=found.problem)


def confirm(caller: Caller, confirmation: Confirmation) -> DatasetView:
    """Store the upload, or find the version of its name that already holds the same table."""
    upload = get_upload(caller, confirmation.upload_id)
    new = datasets.read_upload(
        caller.db.settings,
        _read(caller, upload.id, "content"),
        upload.file_name,
        confirmation.reading or upload.reading,
        confirmation.name or upload.name,
    )
    owner = caller.in_team(upload.team_id) if upload.team_id else caller
    stored, folder = datasets.create_dataset(owner, new), _folder(caller, upload.id)
    with suppress(FileNotFoundError):  # Another request may have discarded or stored it.
        (folder / "stored").write_text(str(stored.id))
        (folder / "upload.json").unlink()
        (folder / "content").unlink()
    return stored


def discard(caller: Caller, upload_id: str) -> None:
    shutil.rmtree(_folder(caller, get_upload(caller, upload_id).id), ignore_errors=True)


def _folder(caller: Caller, upload_id: str) -> Path:
    if not _ID.fullmatch(upload_id):
        raise NotFoundError(_GONE)
    return caller.db.settings.home / "uploads" / f"{caller.user_id}-{upload_id}"


def _read(caller: Caller, upload_id: str, part: str) -> bytes:
    folder = _folder(caller, upload_id)
    with suppress(FileNotFoundError):
        return (folder / part).read_bytes()
    with suppress(FileNotFoundError, ValueError):
        raise AlreadyStoredError(int((folder / "stored").read_text()))
    raise NotFoundError(_GONE)


def discard_holding(settings: Settings, digests: Collection[str], texts: Collection[str]) -> None:
    """Drop everyone's uploads that are one of these files, or in which one of the texts shows."""
    wanted = re.compile(b"|".join(re.escape(text.encode()) for text in texts))
    for path in settings.home.glob("uploads/*/content"):
        with suppress(FileNotFoundError):
            content = path.read_bytes()
            if sha256(content).hexdigest() in digests or (texts and wanted.search(content)):
                shutil.rmtree(path.parent)


def drop_expired(settings: Settings) -> None:
    """Drop everyone's old uploads, with any that a crash left half written."""
    for folder in settings.home.glob("uploads/*"):
        with suppress(FileNotFoundError):  # Another request may be doing the same.
            if time.time() - folder.stat().st_mtime > LIFETIME.total_seconds():
                shutil.rmtree(folder)
