from collections.abc import Iterator, Sequence
from functools import partial

from sqlalchemy import except_, func, select, true
from sqlalchemy.orm import Session

from demur.runs.evaluation_rows import evaluations_hash, read_evaluations
from demur.runs.tables import SearchRow, evaluations
from demur.store.findings import Finding, FindingKind, check, each_row, readable


@check("evaluations")
def changed_evaluations(session: Session, run_id: int | None = None) -> Iterator[Finding]:
    """The searches whose evaluations are not those that they sealed, read a search at a time."""
    present = select(func.count()).where(evaluations.c.search_id == SearchRow.id).scalar_subquery()
    which = true() if run_id is None else SearchRow.run_id == run_id
    query = select(SearchRow.id, SearchRow.stored, present).where(which).order_by(SearchRow.id)
    for search_id, stored, count in each_row(session, query):
        about = partial(Finding.about, table="searches", row_id=search_id)
        if count != stored:
            kind: FindingKind = "added" if count > stored else "removed"
            predicate = f"has had evaluations {kind}: it stored {stored:,}, and now has {count:,}"
            yield about(kind, predicate=predicate)
        elif not readable(session, partial(_evaluations_match, session), [search_id])[search_id]:
            yield about("changed", predicate="has had evaluations changed")


@check("evaluations")
def orphaned_evaluations(session: Session) -> Iterator[Finding]:
    orphans = except_(select(evaluations.c.search_id).distinct(), select(SearchRow.id))
    for (search_id,) in each_row(session, orphans):
        yield Finding.about("added", "searches", search_id, "is not stored, yet has evaluations")


def _evaluations_match(session: Session, ids: Sequence[int]) -> dict[int, bool]:
    query = select(SearchRow.id, SearchRow.summary, SearchRow.evaluations_hash)
    return {
        search_id: evaluations_hash(read_evaluations(session, search_id, len(summary["features"])))
        == expected
        for search_id, summary, expected in session.execute(query.where(SearchRow.id.in_(ids)))
    }
