"""Each dataset's best model under each profile."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import Field
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, defer

from demur.accounts.caller import Caller
from demur.catalogue.lists import paginate
from demur.catalogue.requests import PageNumber
from demur.datasets.tables import DatasetRow
from demur.experiment.remarks import FEW_CASES
from demur.profiles.profiles import ProfileView
from demur.profiles.tables import ProfileRow
from demur.runs.runs import ModelSummary
from demur.runs.tables import ModelRow, RunRow, SplitRow
from demur.store.views import Page, View
from demur.sweeps.tables import SweepRow


class BestModel(ModelSummary):
    classifier: str
    sweep_id: int | None
    cost: float | None = Field(description="Its cost per case, if its profile came from costs.")
    currency: str | None
    among: int = Field(description="How many models it is the best of.")


class DatasetLeaders(View):
    id: int
    name: str
    version: int
    team: str
    best: list[BestModel]


def best_models(caller: Caller, paging: PageNumber) -> Page[DatasetLeaders]:
    """The newest datasets first. Those that retraining took from a deployment are left out."""
    has_model = _contenders().where(RunRow.dataset_id == DatasetRow.id).exists()
    shown: list[Any] = [DatasetRow.id, DatasetRow.name, DatasetRow.version]
    shown.append(DatasetRow.team.label("team"))
    query = (
        select(*shown)
        .where(caller.sees(DatasetRow), DatasetRow.archived_at.is_(None))
        .where(DatasetRow.file_name.is_not(None) | DatasetRow.copy_of.is_not(None), has_model)
        .order_by(DatasetRow.id.desc())
    )
    with caller.reading() as session:
        page = paginate(
            session,
            query,
            paging,
            lambda rows: (DatasetLeaders(**r._asdict(), best=[]) for r in rows),
        )
        best = defaultdict(list)
        for dataset_id, model in _best(session, [dataset.id for dataset in page.items]):
            best[dataset_id].append(model)
    items = [dataset.model_copy(update={"best": best[dataset.id]}) for dataset in page.items]
    return page.model_copy(update={"items": items})


def _contenders() -> Select[int]:
    """Of a sweep's models only the winners count, or else its luckiest split would."""
    won = (SweepRow.winner_ids.any_() == ModelRow.id) & SweepRow.archived_at.is_(None)
    return (
        select(ModelRow.id)
        .join_from(ModelRow, RunRow)
        .outerjoin(SweepRow, SweepRow.id == RunRow.sweep_id)
        .where(ModelRow.archived_at.is_(None), RunRow.archived_at.is_(None))
        .where(RunRow.sweep_id.is_(None) | won)
    )


def _best(session: Session, dataset_ids: list[int]) -> Iterator[tuple[int, BestModel]]:
    """Before its figure counts, a model must be deployable, meet its limits and be well tested."""
    group = RunRow.dataset_id, ModelRow.profile_id
    doubts = ModelRow.mismatched, ModelRow.misses_limits, SplitRow.held_out_rows < FEW_CASES
    merit = *doubts, ModelRow.delivered.desc().nulls_last()
    ranked = (
        _contenders()
        .join(SplitRow, SplitRow.id == RunRow.split_id)
        .add_columns(
            RunRow.dataset_id,
            RunRow.sweep_id,
            func.row_number()
            .over(partition_by=group, order_by=[*merit, ModelRow.id])
            .label("place"),
            func.count().over(partition_by=group).label("among"),
        )
        .where(RunRow.dataset_id.in_(dataset_ids))
        .subquery()
    )
    classifier = select(RunRow.spec["classifier"]).filter_by(id=ModelRow.run_id).scalar_subquery()
    query = (
        select(ModelRow, ProfileRow, ranked.c.dataset_id, ranked.c.sweep_id, ranked.c.among)
        .add_columns(classifier)
        .join_from(ModelRow, ProfileRow)
        .join(ranked, ranked.c.id == ModelRow.id)
        .where(ranked.c.place == 1)
        .options(defer(ModelRow.report), defer(ModelRow.amendments))
        .order_by(ProfileRow.name, ProfileRow.version.desc())
    )
    for model, stored, dataset_id, sweep_id, among, kind in session.execute(query):
        profile = ProfileView.model_validate(stored)
        own = BestModel(
            **dict(ModelSummary.model_validate(model)),
            classifier=str(kind),
            sweep_id=sweep_id,
            cost=profile.cost_per_case(model.delivered),
            currency=profile.currency,
            among=among,
        )
        yield dataset_id, own
