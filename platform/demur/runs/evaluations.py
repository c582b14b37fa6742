"""Reading a search's evaluations, sorted and paged in the database."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sqlalchemy import Row, Select, func, select

from demur.accounts.caller import Caller
from demur.catalogue.lists import paginate, sort
from demur.errors import InputError
from demur.runs.requests import EvaluationListing
from demur.runs.searches import SearchView
from demur.runs.tables import evaluations
from demur.store.views import Page, View

_FIGURES = ("position", "size", "score", "tp", "fn", "fp", "tn")


class Evaluation(View):
    """One subset's selection score. For a classifier, `tp` counts right rows, `fp` wrong ones."""

    position: int
    size: int
    score: float
    tp: int
    fn: int
    fp: int
    tn: int
    features: list[str]


def list_evaluations(
    caller: Caller, search: SearchView, listing: EvaluationListing
) -> Page[Evaluation]:
    """One page, best first unless another order is asked for."""
    total = None if listing.size or listing.feature else search.stored

    def views(rows: Iterable[Row[Any]]) -> list[Evaluation]:
        return [Evaluation(**_values(search, row)) for row in rows]

    with caller.reading() as session:
        return paginate(session, _query(search, listing), listing, views, total)


def all_evaluations(
    caller: Caller, search: SearchView, listing: EvaluationListing
) -> Iterator[dict[str, Any]]:
    """The fields of every evaluation that passes the filters, streamed: there may be millions."""
    query = _query(search, listing).execution_options(yield_per=10_000)

    def stream() -> Iterator[dict[str, Any]]:
        with caller.reading() as session:
            yield from (_values(search, row) for row in session.execute(query))

    return stream()


def _query(search: SearchView, listing: EvaluationListing) -> Select[Any]:
    c = evaluations.c
    figures = {name: c[name] for name in _FIGURES}
    query = select(*figures.values(), c.subset).where(c.search_id == search.id)
    if listing.size:
        query = query.where(c.size == listing.size)
    if listing.feature:
        if listing.feature not in search.features:
            raise InputError(f"This search has no feature {listing.feature!r}.")
        query = query.where(func.get_bit(c.subset, search.features.index(listing.feature)) == 1)
    return sort(query, listing, figures, c.score.desc(), c.size.asc(), c.position.asc())


def features_of(search: SearchView, subset: bytes) -> list[str]:
    bits = np.unpackbits(np.frombuffer(subset, np.uint8), bitorder="little").nonzero()[0]
    return [search.features[bit] for bit in bits.tolist()]


def _values(search: SearchView, row: Row[Any]) -> dict[str, Any]:
    return dict(zip(_FIGURES, row[:-1], strict=True), features=features_of(search, row.subset))
