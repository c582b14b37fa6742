"""Versions of tables, and the assignments of their rows."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.tables.base import Catalogued, Json, name_in


class DatasetRow(Catalogued):
    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("team_id", "name", "version"),)

    name: Mapped[str]
    version: Mapped[int]
    rows: Mapped[int]
    features: Mapped[int]
    classes: Mapped[int]
    has_probabilities: Mapped[bool]
    # The same for every file that reads to the same table.
    content_hash: Mapped[str]
    table_blob: Mapped[str]
    preview: Mapped[Json]
    # The file as it was uploaded, and how it was read. A snapshot of labelled cases has none.
    file_name: Mapped[str | None]
    file_blob: Mapped[str | None]
    reading: Mapped[Json | None]


class SplitRow(Catalogued):
    __tablename__ = "splits"
    __table_args__ = (UniqueConstraint("dataset_id", "assignment_blob"),)

    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    name: Mapped[str]
    training_rows: Mapped[int]
    held_out_rows: Mapped[int]
    assignment_blob: Mapped[str]
    # The same for every split that holds out the same rows of the same table.
    held_out_hash: Mapped[str] = mapped_column(index=True)

    dataset: Mapped[str] = name_in("datasets", dataset_id)
