from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.rows import Catalogued, Json, blob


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
    table_blob: Mapped[str] = mapped_column(info=blob("table"))
    preview: Mapped[Json]
    # The file as it was uploaded, and how it was read. A snapshot of labelled cases has none.
    file_name: Mapped[str | None]
    file_blob: Mapped[str | None] = mapped_column(info=blob("uploaded file"))
    reading: Mapped[Json | None]
