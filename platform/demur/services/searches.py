"""Storing a run's searches with all their evaluations."""

from sqlalchemy.orm import Session

from demur.method.search.plan import Strategy
from demur.method.search.problems import Level
from demur.method.search.record import SearchRecord
from demur.method.search.result import BestOfSize
from demur.services.views import View
from demur.store.evaluations import evaluations_hash, write_evaluations
from demur.store.tables.searches import SearchRow


class ScoreRange(View):
    low: float
    high: float
    count: int


class SearchSummary(View):
    """`winner`, like each `index`, is the position of an evaluation. Scores are not performance."""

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
