from typing import Literal

from sqlalchemy.orm import Mapped, mapped_column

from demur.store.rows import Base

PartKind = Literal["problem", "result"]


class SharedPart(Base):
    """Part of a search that workers share, kept until the run or replay that needs it ends.

    It is a chunk of the problem's arrays, or the result of the shard that starts at `position`.
    """

    __tablename__ = "shared_parts"

    # The name of a table of work, and an id in it.
    work: Mapped[str] = mapped_column(primary_key=True)
    work_id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[PartKind] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]
