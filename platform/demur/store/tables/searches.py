"""Feature searches: every subset that they scored, and the shards of those under way."""

from typing import Literal

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
)
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.tables.base import Base, Json, Row

PartKind = Literal["problem", "result"]


class SearchRow(Row):
    __tablename__ = "searches"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    # The model whose gate was searched; NULL for a search of the classifier's features.
    model_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    chosen: Mapped[bool]
    stored: Mapped[int]
    summary: Mapped[Json]
    evaluations_hash: Mapped[str]


# No foreign key, since checking one on each row would make a bulk copy four times as slow. The
# columns go from wide to narrow, so that PostgreSQL pads none of them.
evaluations = Table(
    "evaluations",
    Base.metadata,
    Column("score", Double, nullable=False),
    Column("search_id", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("tp", Integer, nullable=False),
    Column("fn", Integer, nullable=False),
    Column("fp", Integer, nullable=False),
    Column("tn", Integer, nullable=False),
    Column("size", SmallInteger, nullable=False),
    Column("subset", LargeBinary, nullable=False),
)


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
