"""Listing any stored thing, and finding the versions of a name."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Result, Select, SQLColumnExpression, all_, func, select
from sqlalchemy.dialects.postgresql import array
from sqlalchemy.orm import Session, class_mapper, defer

from demur.accounts.caller import Caller
from demur.accounts.requests import visible
from demur.catalogue.requests import Listing, PageNumber, Paging
from demur.errors import ConflictError, InputError, NotFoundError
from demur.store.database import lock
from demur.store.rows import Catalogued, Owned
from demur.store.views import Page, View

Filter = Callable[[Any], ColumnElement[bool]]


Item = TypeVar("Item", bound=View)
Versioned = TypeVar("Versioned", bound=Catalogued)
Sorts = Mapping[str, SQLColumnExpression[Any]]


def list_rows(
    caller: Caller,
    table: type[Catalogued],
    view: type[Item],
    listing: Listing,
    *conditions: ColumnElement[bool],
    **special: Filter,
) -> Page[Item]:
    """One page of what the caller may see, newest first, or sorted by any field of the view.

    A filter that the listing adds to `Listing` asks for an equal value in the column of its name,
    unless it is one of the `special` ones.
    """
    columns = class_mapper(table).column_attrs
    shown = {name: getattr(table, name) for name in view.model_fields if name in columns}
    query = select(table).where(caller.sees(table), *conditions)
    query = query.where(table.archived_at.is_not(None) == listing.archived)
    for name, value in listing:
        if name not in Listing.model_fields and value is not None:
            query = query.where(
                special[name](value) if name in special else getattr(table, name) == value
            )
    if listing.tag:
        query = query.where(func.array_position(table.tags, listing.tag).is_not(None))
    if listing.team:
        query = query.where(table.team_id == listing.team)
    if words := listing.q.split():
        tags = func.array_to_string(table.tags, " ")
        query = query.where(_has_all(shown["name"] + " " + table.notes + " " + tags, words))

    unused = [defer(getattr(table, c.key)) for c in columns if c.key not in shown]
    sorts = {name: column for name, column in shown.items() if not _is_document(column)}
    # The ids are sorted alone, so that only this page's rows have their subqueries run.
    ids, by = query.with_only_columns(table.id), (listing.sort or "").removeprefix("-")
    if by in sorts and "sort_by_join" in columns[by].info:
        other, on, sorts[by] = columns[by].info["sort_by_join"]
        ids = ids.outerjoin(other, on)

    def views(found: Result[Any]) -> list[Item]:
        page = found.scalars().all()
        rows = session.scalars(select(table).options(*unused).where(table.id.in_(page)))
        by_id = {row.id: view.model_validate(row) for row in rows}
        return [by_id[row_id] for row_id in page]

    with caller.reading() as session:
        return paginate(session, sort(ids, listing, sorts, table.id.desc()), listing, views)


def get_row(caller: Caller, table: type[Owned], view: type[Item], row_id: int) -> Item:
    with caller.reading() as session:
        return view.model_validate(caller.get(session, table, row_id))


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
    paging: PageNumber,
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
    """Refuse a new name that looks the same on a page as one that is in use."""
    shown = visible(name)
    twin = select(table.id).filter_by(team_id=team_id, name=shown).limit(1)
    if shown != name and session.scalar(twin):
        raise ConflictError(
            f"The name {name!r} looks the same as that of the {table.noun} {shown!r}. Type it "
            "again without the characters that do not show."
        )


def find_named(session: Session, caller: Caller, table: type[Versioned], name: str) -> Versioned:
    """The latest of a name in the caller's team that is not archived; failing that, by id."""
    query = select(table).filter_by(team_id=caller.require_team(), name=name, archived_at=None)
    if row := session.scalar(query.order_by(table.id.desc()).limit(1)):
        return row
    if name.isdecimal():
        return caller.get(session, table, int(name))
    raise NotFoundError(f"There is no {table.noun} named {name!r}.")


def _has_all(text: ColumnElement[str], words: list[str]) -> ColumnElement[bool]:
    """Match all the words at once. An ILIKE for each would rebuild the text for every word."""
    patterns = ["%" + re.sub(r"[%_\\]", r"\\\g<0>", word) + "%" for word in words]
    return func.lower(text).like(all_(array([func.lower(each) for each in patterns])))


def _is_document(column: Any) -> bool:
    """Whether the column holds JSON, which has no order."""
    return bool(column.type.__visit_name__ == "JSON")
