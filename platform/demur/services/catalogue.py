"""What all stored things share: lists, versions of a name, tags, notes and archiving."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Result, Select, SQLColumnExpression, all_, func, select
from sqlalchemy.dialects.postgresql import array
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, class_mapper, defer

from demur.errors import ConflictError, InputError, NotFoundError
from demur.services.audit import Action, record
from demur.services.caller import Caller, noun
from demur.services.retraining.second_person import guard_archiving
from demur.services.retraining.triggers import queue_review
from demur.services.views import Page, View
from demur.specs.catalogue import Annotation, Listing, Paging
from demur.specs.people import visible
from demur.specs.retraining import EventPaging
from demur.store.database import lock
from demur.store.tables.base import Catalogued
from demur.store.tables.deployments import DeploymentRow

Item = TypeVar("Item", bound=View)
Versioned = TypeVar("Versioned", bound=Catalogued)
Sorts = Mapping[str, SQLColumnExpression[Any]]


def list_rows(
    caller: Caller,
    table: type[Catalogued],
    view: type[Item],
    listing: Listing,
    *conditions: ColumnElement[bool],
) -> Page[Item]:
    """One page of what the caller may see, newest first, or sorted by any field of the view."""
    columns = class_mapper(table).column_attrs
    shown = {name: getattr(table, name) for name in view.model_fields if name in columns}
    query = select(table).where(caller.sees(table), *conditions)
    query = query.where(table.archived_at.is_not(None) == listing.archived)
    if listing.tag:
        query = query.where(func.array_position(table.tags, listing.tag).is_not(None))
    if listing.team:
        query = query.where(table.team_id == listing.team)
    if words := listing.q.split():
        tags = func.array_to_string(table.tags, " ")
        query = query.where(_has_all(shown["name"] + " " + table.notes + " " + tags, words))

    unused = [defer(getattr(table, c.key)) for c in columns if c.key not in shown]
    sorts = {name: column for name, column in shown.items() if not _is_document(column)}
    with caller.reading() as session:
        ordered = sort(query.options(*unused), listing, sorts, table.id.desc())
        return paginate(
            session, ordered, listing, lambda rows: map(view.model_validate, rows.scalars())
        )


def sort(
    query: Select[Any], paging: Paging, sorts: Sorts, *then: ColumnElement[Any]
) -> Select[Any]:
    """Order by the field that was asked for, with undefined values last either way."""
    if not paging.sort:
        return query.order_by(*then)
    column = sorts.get(paging.sort.removeprefix("-"))
    if column is None:
        raise InputError(f"Cannot sort by {paging.sort!r}. Choose from: {', '.join(sorts)}.")
    direction = column.desc() if paging.sort.startswith("-") else column.asc()
    return query.order_by(direction.nulls_last(), *then)


def paginate(
    session: Session,
    query: Select[Any],
    paging: Paging | EventPaging,
    views: Callable[[Result[Any]], Iterable[Item]],
    total: int | None = None,
) -> Page[Item]:
    """One page of a query, as the `views` of its rows. They are counted unless `total` is known."""
    if total is None:
        counting = query.with_only_columns(func.count(), maintain_column_froms=True)
        total = session.scalars(counting.order_by(None)).one()
    rows = session.execute(query.limit(paging.per_page).offset((paging.page - 1) * paging.per_page))
    return Page(items=list(views(rows)), total=total, page=paging.page, per_page=paging.per_page)


def versions(session: Session, table: type[Versioned], team_id: int, name: str) -> list[Versioned]:
    """A name's versions, latest first. Nobody else can add one until the transaction ends."""
    lock(session, table.__tablename__, team_id, name)
    query = select(table).filter_by(team_id=team_id, name=name).order_by(table.id.desc())
    return list(session.scalars(query))


def refuse_twin(session: Session, table: type[Catalogued], team_id: int, name: str) -> None:
    """Refuse a new name that a page would show just as one that is in use."""
    shown = visible(name)
    twin = select(table.id).filter_by(team_id=team_id, name=shown).limit(1)
    if shown != name and session.scalar(twin):
        raise ConflictError(
            f"The name {name!r} would pass for that of the {noun(table)} {shown!r}. "
            "Type it again without the characters that do not show."
        )


def find_named(session: Session, caller: Caller, table: type[Versioned], name: str) -> Versioned:
    """The latest of a name in the caller's team that is not archived; failing that, by id."""
    query = select(table).filter_by(team_id=caller.require_team(), name=name, archived_at=None)
    if row := session.scalar(query.order_by(table.id.desc()).limit(1)):
        return row
    if name.isdecimal():
        return caller.get(session, table, int(name))
    raise NotFoundError(f"There is no {noun(table)} named {name!r}.")


def get_annotation(caller: Caller, table: type[Catalogued], row_id: int) -> Annotation:
    with caller.reading() as session:
        row = caller.get(session, table, row_id)
        return Annotation(tags=row.tags, notes=row.notes, archived=row.archived_at is not None)


def annotate(caller: Caller, table: type[Catalogued], row_id: int, change: Annotation) -> None:
    with caller.changing(table, row_id) as (session, row):
        tags = row.tags if change.tags is None else list(dict.fromkeys(change.tags))
        notes = row.notes if change.notes is None else change.notes
        if (tags, notes) != (row.tags, row.notes):
            row.tags, row.notes = tags, notes
            record(session, caller, Action.ANNOTATED, row, tags=tags, notes=notes)
        if change.archived not in (None, row.archived_at is not None):
            if isinstance(row, DeploymentRow):
                guard_archiving(session, caller, row, archived=bool(change.archived))
                queue_review(session, row.id)
            row.archived_at = func.now() if change.archived else None
            try:
                session.flush()
            except IntegrityError:
                raise ConflictError(
                    f"Another {noun(table)} has taken this one's name. Archive that one first."
                ) from None
            record(session, caller, Action.ARCHIVED if change.archived else Action.UNARCHIVED, row)


def _has_all(text: ColumnElement[str], words: list[str]) -> ColumnElement[bool]:
    """An ILIKE for each word would put the text together, and lower its case, once for each."""
    patterns = ["%" + re.sub(r"[%_\\]", r"\\\g<0>", word) + "%" for word in words]
    return func.lower(text).like(all_(array([func.lower(each) for each in patterns])))


def _is_document(column: Any) -> bool:
    """Whether the column holds JSON, which has no order."""
    return bool(column.type.__visit_name__ == "JSON")
