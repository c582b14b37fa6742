"""Ranking a search's evaluations under another profile, in the database, from their counts.

The decisions stay those that each subset made under the search's own profile, on the rows that
chose the gate. So the scores are selection scores, and a new search may find better.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Double, Row, Select, func, select

from demur.accounts.caller import Caller
from demur.comparison.requests import Reranking
from demur.errors import InputError
from demur.profiles.profiles import ProfileView, get_profile
from demur.runs.evaluations import Evaluation, features_of
from demur.runs.searches import SearchView, get_search
from demur.runs.tables import evaluations
from demur.store.views import Page, View

_MOST_BEST = 100
# Totals are rounded, so that different counts with equal value stay tied.
_PRECISION = 1e6


class Revalued(Evaluation):
    """`score` is the search's own, and `revalued` that of the same decisions under the profile."""

    rank: int
    revalued: float


class FeatureShare(View):
    """The share of the best subsets that hold a feature, by each of the two scores."""

    feature: str
    revalued: float
    searched: float


class SharedFeatures(View):
    best: int
    """How many subsets count as the best: a tenth of those stored, and at most 100."""
    features: list[FeatureShare]


def require_gate(search: SearchView) -> None:
    if search.level != "gate":
        raise InputError(
            f"Search {search.id} chose a classifier's features, which no profile values. Only a "
            "gate's search can be re-ranked."
        )


def rerank(caller: Caller, search_id: int, asked: Reranking) -> Page[Revalued]:
    """One page, best first; of tied subsets the smallest comes first, as in a search."""
    search, skipped = get_search(caller, search_id), (asked.page - 1) * asked.per_page
    query = _ranked(search, get_profile(caller, asked.profile_id))
    with caller.reading() as session:
        rows = session.execute(query.limit(asked.per_page).offset(skipped))
        items = [_view(search, row, rank) for rank, row in enumerate(rows, skipped + 1)]
    return Page(items=items, total=search.stored, page=asked.page, per_page=asked.per_page)


def rerank_all(caller: Caller, search_id: int, profile_id: int) -> Iterator[Revalued]:
    """Streamed, since there may be millions. A refusal comes before the first."""
    search = get_search(caller, search_id)
    query = _ranked(search, get_profile(caller, profile_id)).execution_options(yield_per=10_000)

    def stream() -> Iterator[Revalued]:
        with caller.reading() as session:
            for rank, row in enumerate(session.execute(query), 1):
                yield _view(search, row, rank)

    return stream()


def shared_features(caller: Caller, search_id: int, profile_id: int) -> SharedFeatures:
    search, c = get_search(caller, search_id), evaluations.c
    best = min(_MOST_BEST, max(1, search.stored // 10))
    revalued = _ranked(search, get_profile(caller, profile_id)).limit(best)
    searched = revalued.order_by(None).order_by(c.score.desc(), c.size, c.position)
    with caller.reading() as session:
        new, old = (
            Counter(f for row in session.execute(query) for f in features_of(search, row.subset))
            for query in (revalued, searched)
        )
    shares = [
        FeatureShare(feature=name, revalued=new[name] / best, searched=old[name] / best)
        for name in search.features
    ]
    return SharedFeatures(best=best, features=sorted(shares, key=lambda share: -share.revalued))


def _ranked(search: SearchView, profile: ProfileView) -> Select[Any]:
    require_gate(search)
    if (u := profile.utilities).by_class:
        raise InputError(
            f"The profile {profile.title!r} is refined by class, and a search stores only four "
            "counts for each subset. Run a new search under it."
        )
    c = evaluations.c
    total = c.fn.cast(Double) * (u.fn - u.tp) + c.tn.cast(Double) * (u.tn - u.fp)
    rounded = func.round(total * _PRECISION, type_=Double) / _PRECISION
    revalued = (rounded / (c.tp + c.fn + c.fp + c.tn).cast(Double) + 0.0).label("revalued")
    query = select(evaluations, revalued).where(c.search_id == search.id)
    return query.order_by(revalued.desc(), c.size, c.position)


def _view(search: SearchView, row: Row[Any], rank: int) -> Revalued:
    features = features_of(search, row.subset)
    return Revalued.model_validate(row._asdict() | {"rank": rank, "features": features})
