"""Files, tables and models, stored once each under the SHA-256 of their bytes."""

from sqlalchemy.orm import Mapped, mapped_column

from demur.store.tables.base import Base


class BlobChunk(Base):
    __tablename__ = "blob_chunks"

    digest: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]
