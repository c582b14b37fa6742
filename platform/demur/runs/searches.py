"""Storing a run's searches with all their evaluations, and finding them."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import NotFoundError
from demur.method.search.plan import Strategy
from demur.method.search.problems import Level
from demur.method.search.result import BestOfSize, SearchRecord
from demur.runs.evaluation_rows import evaluations_hash, write_evaluations
from demur.runs.tables import RunRow, SearchRow
from demur.store.views import View


class ScoreRange(View):
    low: float
    high: float
    count: int


class SearchSummary(View):
    """A search. `winner` and each `index` are positions among its evaluations."""

    level: Level
    strategy: Strategy
    features: list[str]
    bins: int
    skipped: dict[str, str]
    evaluated: int
    winner: int
    selected: list[str]
    score: float
    best_by_size: list[BestOfSize]
    distribution: list[ScoreRange] | None
    """The scores of all subsets, if the search kept only the best."""


class SearchView(SearchSummary):
    id: int
    run_id: int
    model_id: int | None
    """The model whose gate was searched; None for a search of the classifier's features."""
    chosen: bool
    stored: int
    evaluations_hash: str


def summarise(search: SearchRecord) -> SearchSummary:
    result, distribution = search.result, None
    if (scores := result.distribution) is not None:
        ranges = zip(scores.low.tolist(), scores.high.tolist(), scores.count.tolist(), strict=True)
        distribution = [ScoreRange(low=low, high=high, count=count) for low, high, count in ranges]
    return SearchSummary(
        level=search.level,
        strategy=result.strategy,
        features=list(search.features),
        bins=search.bins,
        skipped=dict(search.skipped),
        evaluated=result.evaluated,
        winner=result.winner,
        selected=list(search.selected),
        score=result.score,
        best_by_size=list(result.best_by_size),
        distribution=distribution,
    )


def add_search(
    session: Session, run_id: int, model_id: int | None, search: SearchRecord
) -> SearchRow:
    evaluations = search.result.evaluations
    row = SearchRow(
        run_id=run_id,
        model_id=model_id,
        chosen=search.chosen,
        stored=len(evaluations),
        summary=summarise(search).model_dump(mode="json"),
        evaluations_hash=evaluations_hash(evaluations),
    )
    session.add(row)
    session.flush()
    write_evaluations(session, row.id, evaluations)
    return row


def get_search(caller: Caller, search_id: int) -> SearchView:
    with caller.reading() as session:
        query = _visible(caller).where(SearchRow.id == search_id)
        row = session.scalar(query) if 0 < search_id < 2**63 else None
        if row is None:
            raise NotFoundError(f"There is no search {search_id}.")
        return _view(row)


def list_searches(caller: Caller, run_id: int) -> list[SearchView]:
    with caller.reading() as session:
        query = _visible(caller).where(SearchRow.run_id == caller.get(session, RunRow, run_id).id)
        return [_view(row) for row in session.scalars(query.order_by(SearchRow.id))]


def _visible(caller: Caller) -> Select[SearchRow]:
    return select(SearchRow).join(RunRow).where(caller.sees(RunRow))


def _view(row: SearchRow) -> SearchView:
    own = SearchView.model_fields.keys() - SearchSummary.model_fields.keys()
    summary = SearchSummary.model_validate(row.summary)
    return SearchView(**dict(summary), **{name: getattr(row, name) for name in own})
