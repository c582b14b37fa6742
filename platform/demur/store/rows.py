"""The classes that tables are declared with. Listing, sealing and checking follow from them."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, TypeVar
from uuid import UUID

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    ColumnElement,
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

from demur.store.subjects import import_from_subjects

Json = dict[str, Any]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")

Id = Annotated[int, mapped_column(Identity(), primary_key=True)]
CreatedAt = Annotated[datetime, mapped_column(server_default=func.now())]

MUTABLE = {"mutable": True}
"""The `info` of a column that may change after its row is sealed into the audit chain."""


ERASABLE = {"erasable": True}
"""The `info` of a sealed column that an erasure may rewrite."""

Salt = Annotated[UUID | None, mapped_column(server_default=func.gen_random_uuid(), info=ERASABLE)]
"""It is NULL in rows that were stored under schema 0019 or earlier."""


def logged(first: object = None) -> dict[str, object]:
    """The `info` of a mutable column whose every change is logged, and so can be checked."""
    return MUTABLE | {"first": first}


def blob(holding: str, *, erasable: bool = False) -> dict[str, object]:
    """The `info` of a column with the SHA-256 of stored bytes, which can so be checked."""
    return {"blob": holding, "erasable": erasable}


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

    noun: ClassVar[str]
    """What people call one row. By default it is the table's name without the final s."""
    has_events: ClassVar[bool] = False
    """Whether the audit log has events about these rows."""

    id: Mapped[Id] = mapped_column(sort_order=-2)

    def __init_subclass__(cls) -> None:
        if "__tablename__" in vars(cls) and "noun" not in vars(cls):
            cls.noun = cls.__tablename__.removesuffix("s").replace("_", " ")
        super().__init_subclass__()


class Sealed(Row):
    """A row that an audit event fingerprints once it is final, so that a later edit is found."""

    __abstract__ = True

    @classmethod
    def has_ended(cls) -> ColumnElement[bool] | None:
        """When a row becomes final, for a table whose rows are not final from the start."""
        return None


class Erasable(Sealed):
    """A sealed row with `ERASABLE` columns, which may hold or reveal a person's data."""

    __abstract__ = True

    salt: Mapped[Salt] = mapped_column(sort_order=3)


class Owned(Sealed):
    """A row that belongs to a team, and has an author."""

    __abstract__ = True

    has_events = True
    only_author_changes: ClassVar[bool] = False
    """Whether a row is its author's to cancel, annotate or archive, rather than its team's."""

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
    """A row that can be tagged, annotated and archived; what it records never changes."""

    __abstract__ = True

    tags: Mapped[list[str]] = mapped_column(server_default="{}", info=logged([]), sort_order=2)
    notes: Mapped[str] = mapped_column(server_default="", info=logged(""), sort_order=2)
    archived_at: Mapped[datetime | None] = mapped_column(info=logged(), sort_order=2)


class Work(Catalogued):
    """A row of work that a worker does. Only the latest attempt may write its result."""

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

    @classmethod
    def has_ended(cls) -> ColumnElement[bool]:
        return cls.status.not_in(UNFINISHED)


AnyRow = TypeVar("AnyRow", bound=Row)


def tables_of(kind: type[AnyRow]) -> dict[str, type[AnyRow]]:
    """Every subject's tables of one kind, such as `Sealed`, by name."""
    import_from_subjects("tables")
    found = (mapper.class_ for mapper in Base.registry.mappers if issubclass(mapper.class_, kind))
    return dict(sorted((table.__tablename__, table) for table in found))
