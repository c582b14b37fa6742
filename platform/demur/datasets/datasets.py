from dataclasses import dataclass
from pathlib import PurePath

from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import get_row, list_rows, refuse_twin, versions
from demur.catalogue.requests import Listing
from demur.dataset import Dataset
from demur.datasets.tables import DatasetRow
from demur.errors import ConflictError
from demur.files.logged import preview_snapshot
from demur.files.parquet import content_hash, from_parquet, to_parquet
from demur.files.preview import Preview
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.settings import Settings
from demur.specs.base import checked_name
from demur.store.audit import create
from demur.store.blobs import get_blob, put_blob
from demur.store.erasing import hold_off_erasure
from demur.store.views import CataloguedView, Page


class DatasetSummary(CataloguedView):
    version: int
    rows: int
    features: int
    classes: int
    has_probabilities: bool


class DatasetView(DatasetSummary):
    content_hash: str
    preview: Preview
    file_name: str | None
    file_blob: str | None
    reading: ReadingSpec | None
    erased_rows: int | None
    copy_of: int | None
    """The dataset that this one is, without its erased rows."""
    hold: str | None
    """The reason for a legal hold."""


@dataclass(frozen=True)
class NewDataset:
    """A table that has been read and is yet to be stored, with its file if it came from one."""

    name: str
    dataset: Dataset
    preview: Preview
    file: bytes | None = None
    reading: ReadingSpec | None = None
    copy_of: int | None = None


def name_after(file_name: str) -> str:
    return PurePath(file_name.removesuffix(".gz")).stem.strip() or file_name


def read_upload(
    settings: Settings, content: bytes, file_name: str, spec: ReadingSpec, name: str | None = None
) -> NewDataset:
    """Read a file as a dataset, named after the file unless `name` is given. Stores nothing."""
    file_name = checked_name(file_name[-200:] or "table")
    name = checked_name(name or name_after(file_name))
    reading = read_dataset(content, spec, settings, file_name)
    return NewDataset(name, reading.dataset, reading.preview, content, spec)


def create_dataset(caller: Caller, new: NewDataset) -> DatasetView:
    with caller.writing() as session:
        return DatasetView.model_validate(add_dataset(session, caller, new, reuse=True))


def add_dataset(
    session: Session, caller: Caller, new: NewDataset, *, reuse: bool = False
) -> DatasetRow:
    """With `reuse`, a version of the name that holds the same table is returned if there is one."""
    team_id, digest = caller.require_team(), content_hash(new.dataset)
    earlier = versions(session, DatasetRow, team_id, new.name)
    if reuse and not earlier:  # Retraining names its snapshots itself.
        refuse_twin(session, DatasetRow, team_id, new.name)
    for row in earlier:
        if (
            reuse
            and row.content_hash == digest
            and row.archived_at is None
            and row.erased_rows is None
        ):
            return row
    row = DatasetRow(
        team_id=team_id,
        author_id=caller.user_id,
        name=new.name,
        version=len(earlier) + 1,
        rows=len(new.dataset),
        features=len(new.dataset.features),
        classes=len(new.preview.classes),
        has_probabilities=new.dataset.outputs is not None,
        content_hash=digest,
        table_blob=put_blob(session, to_parquet(new.dataset)),
        preview=new.preview.model_dump(mode="json"),
        file_name=None if new.file is None else new.preview.name,
        file_blob=None if new.file is None else put_blob(session, new.file),
        reading=new.reading.model_dump(mode="json") if new.reading else None,
        copy_of=new.copy_of,
    )
    create(session, caller, row, name=row.name, version=row.version)
    return row


def get_dataset(caller: Caller, dataset_id: int) -> DatasetView:
    return get_row(caller, DatasetRow, DatasetView, dataset_id)


def list_datasets(caller: Caller, listing: Listing) -> Page[DatasetSummary]:
    return list_rows(caller, DatasetRow, DatasetSummary, listing)


def get_file(caller: Caller, dataset_id: int, *, as_read: bool = False) -> tuple[str, bytes]:
    """The name and content of the uploaded file; `as_read`, or if there was none, of a Parquet."""
    with caller.reading() as session:
        row = caller.get(session, DatasetRow, dataset_id)
        if row.file_name and row.file_blob and not as_read:
            return row.file_name, get_blob(session, row.file_blob)
        return f"{row.name}.parquet", get_blob(session, row.table_blob)


def load_dataset(session: Session, row: DatasetRow) -> Dataset:
    return from_parquet(get_blob(session, row.table_blob))


def open_for_work(session: Session, caller: Caller, dataset_id: int) -> tuple[DatasetRow, Dataset]:
    """A dataset to start new work on. If rows were erased from it, that is a copy without them."""
    hold_off_erasure(session)
    stored = caller.get(session, DatasetRow, dataset_id)
    dataset = remainder_of(session, stored)
    if stored.erased_rows is None:
        return stored, dataset
    preview = preview_snapshot(dataset, stored.name, caller.db.settings)
    new = NewDataset(stored.name, dataset, preview, copy_of=stored.id)
    return add_dataset(session, caller.in_team(stored.team_id), new, reuse=True), dataset


def remainder_of(session: Session, stored: DatasetRow) -> Dataset:
    if stored.erased_rows == stored.rows:
        raise ConflictError(f"Dataset {stored.id} has been erased, so no row is left to work on.")
    return load_dataset(session, stored).remainder()
