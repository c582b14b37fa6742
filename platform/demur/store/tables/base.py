"""What Demur's tables have in common."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    MetaData,
    Text,
    column,
    func,
    select,
    table,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, declared_attr, mapped_column

Json = dict[str, Any]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")

Id = Annotated[int, mapped_column(Identity(), primary_key=True)]
CreatedAt = Annotated[datetime, mapped_column(server_default=func.now())]

MUTABLE = {"mutable": True}
"""The `info` of a column that may change after its row is sealed into the audit chain."""


def name_in(table_name: str, key: Mapped[Any]) -> Mapped[str]:
    """A read-only attribute with the name of the row that a key points to, in the same query."""
    target = table(table_name, column("id"), column("name", Text)).alias()
    name = select(target.c.name).where(target.c.id == key).correlate_except(target)
    return column_property(name.scalar_subquery())


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        }
    )
    type_annotation_map: ClassVar[dict[object, object]] = {
        int: BigInteger,
        float: Double,
        str: Text,
        Literal: Text,
        datetime: DateTime(timezone=True),
        list[str]: ARRAY(Text),
        list[int]: ARRAY(BigInteger),
        # JSON rather than JSONB, which would reorder keys and respell numbers.
        Json: JSON(none_as_null=True),
    }


class Row(Base):
    __abstract__ = True

    id: Mapped[Id] = mapped_column(sort_order=-2)


class Owned(Row):
    """Belongs to a team, and has an author."""

    __abstract__ = True

    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), index=True, sort_order=-1)
    author_id: Mapped[int] = mapped_column(ForeignKey("users.id"), sort_order=-1)
    created_at: Mapped[CreatedAt] = mapped_column(sort_order=-1)

    @declared_attr
    @classmethod
    def team(cls) -> Mapped[str]:
        return name_in("teams", cls.team_id)

    @declared_attr
    @classmethod
    def author(cls) -> Mapped[str]:
        return name_in("users", cls.author_id)


class Catalogued(Owned):
    """Can be tagged, annotated and archived; what it records never changes."""

    __abstract__ = True

    tags: Mapped[list[str]] = mapped_column(server_default="{}", info=MUTABLE, sort_order=2)
    notes: Mapped[str] = mapped_column(server_default="", info=MUTABLE, sort_order=2)
    archived_at: Mapped[datetime | None] = mapped_column(info=MUTABLE, sort_order=2)


class Work(Catalogued):
    """Done by a worker, with progress. Only the latest attempt may write its result."""

    __abstract__ = True

    status: Mapped[Status] = mapped_column(server_default="queued", sort_order=1)
    attempt: Mapped[int] = mapped_column(server_default="0", sort_order=1)
    stage: Mapped[str | None] = mapped_column(sort_order=1)
    stage_started_at: Mapped[datetime | None] = mapped_column(sort_order=1)
    progress: Mapped[float | None] = mapped_column(sort_order=1)
    heartbeat_at: Mapped[datetime | None] = mapped_column(sort_order=1)
    started_at: Mapped[datetime | None] = mapped_column(sort_order=1)
    finished_at: Mapped[datetime | None] = mapped_column(sort_order=1)
    error: Mapped[str | None] = mapped_column(sort_order=1)
