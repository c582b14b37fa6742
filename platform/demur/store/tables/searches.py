"""Feature searches: every subset that they scored, and the shards of those under way."""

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


class SharedProblem(Row):
    """A large search whose shards are queue jobs. It is dropped when its run ends."""

    __tablename__ = "shared_problems"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    digest: Mapped[str]
    shards: Mapped[int]
    content: Mapped[bytes]


class ShardRow(Base):
    __tablename__ = "shards"

    problem_id: Mapped[int] = mapped_column(
        ForeignKey("shared_problems.id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    shard: Mapped[Json]
    result: Mapped[bytes | None]
