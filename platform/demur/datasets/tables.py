from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.rows import ERASABLE, Catalogued, Erasable, Json, blob, logged


class DatasetRow(Catalogued, Erasable):
    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("team_id", "name", "version"),)

    name: Mapped[str]
    version: Mapped[int]
    rows: Mapped[int]
    features: Mapped[int]
    classes: Mapped[int]
    has_probabilities: Mapped[bool]
    # The same for every file that reads to the same table.
    content_hash: Mapped[str] = mapped_column(info=ERASABLE)
    table_blob: Mapped[str] = mapped_column(info=blob("table", erasable=True))
    preview: Mapped[Json] = mapped_column(info=ERASABLE)
    # The file as it was uploaded, and how it was read. A snapshot of labelled cases has none.
    file_name: Mapped[str | None]
    file_blob: Mapped[str | None] = mapped_column(info=blob("uploaded file", erasable=True))
    reading: Mapped[Json | None] = mapped_column(info=ERASABLE)
    # Once any row is erased, the uploaded file is gone too, and new work is done on a copy.
    erased_rows: Mapped[int | None] = mapped_column(info=ERASABLE)
    # Datasets that shared a file until an erasure removed it all have the id of the first of them.
    family: Mapped[int | None] = mapped_column(info=ERASABLE)
    copy_of: Mapped[int | None] = mapped_column(ForeignKey("datasets.id"))
    # The reason for a legal hold.
    hold: Mapped[str | None] = mapped_column(info=logged())
