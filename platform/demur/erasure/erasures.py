"""What an erasure would touch, and what past ones did."""

from collections.abc import Mapping, Sequence
from functools import partial

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import paginate
from demur.datasets.tables import DatasetRow
from demur.erasure.finding import plan_for
from demur.erasure.holds import holds_against
from demur.erasure.jobs import FINISH_ERASURE, LIST_ERASURE
from demur.erasure.plans import Plan
from demur.erasure.requests import ErasureListing, Target
from demur.erasure.rewriting import categories_to_forget, groups_that_stay
from demur.erasure.row_numbers import as_ranges, count_in
from demur.erasure.tables import ErasureRow, Kind
from demur.runs.tables import ModelRow, RunRow
from demur.serving.tables import DeploymentRow, VersionRow
from demur.store.queue import jobs
from demur.store.tables import JobErrorRow
from demur.store.views import OwnedView, Page, View
from demur.values import as_text
from demur.wording import counted, listed, quoted

_DATASETS_SHOWN, _ROWS_SHOWN, _CELLS_SHOWN = 5, 5, 6


class DatasetRows(View):
    dataset_id: int
    name: str
    version: int
    rows: str = Field(description="The rows of its stored table, counted from 1, as in 3,10-12.")
    count: int
    of: int = Field(description="How many rows the table has.")


class Learner(View):
    """A model that was fitted to an erased row."""

    model_id: int
    run_id: int
    experiment_id: int = Field(description="Run it again for a model without the erased rows.")
    name: str
    can_run_again: bool = Field(description="False once its dataset has no row left.")
    holds_rows: bool = Field(description="Whether its file holds training rows, as old ones may.")
    live_in: dict[int, str] = Field(description="The deployments that serve it now, by id.")


class Scope(View):
    cases: int = Field(description="How many cases of the deployment's log.")
    datasets: list[DatasetRows]
    models: list[Learner] = Field(description="The models that learned from those rows.")
    unknown: list[str] = Field(default=[], description="Ids that were found nowhere. Not stored.")
    notes: list[str] = Field(default=[], description="What else to know. Not stored.")

    def sentences(self) -> list[str]:
        said = [f"{counted(self.cases, 'case')} in the log."] if self.cases else []
        for each in self.datasets:
            rows = f"{each.count:,} of its {counted(each.of, 'row')} (numbered {each.rows:.60})"
            said.append(
                f"Dataset {each.dataset_id}, {quoted(each.name)}: "
                f"{rows if each.count else 'only its uploaded file'}."
            )
        return said


class ErasurePreview(Scope):
    holds: list[str] = Field(description="The legal holds that forbid it.")
    first_rows: list[str] = Field(
        description="How the first rows that would go from each dataset begin."
    )


class ErasureSummary(OwnedView):
    kind: Kind
    reason: str
    deployment_id: int | None
    deployment: str | None
    dataset_id: int | None
    dataset: str | None
    cases: int


class Erasure(ErasureSummary, Scope):
    rewritten_models: list[int] = Field(description="Models whose files named an erased value.")
    finished: bool = Field(
        description="False until a worker has done what is outside the database."
    )
    problem: str | None = Field(description="Why its last try at that failed. It tries again.")


def preview_erasure(caller: Caller, target: Target) -> ErasurePreview:
    caller.require_administrator()
    with caller.reading() as session:
        plan = plan_for(session, caller, target)
        return ErasurePreview(
            cases=len(plan.cases),
            datasets=_datasets(session, {n: as_ranges(r.chosen) for n, r in plan.found.items()}),
            models=_learners(session, plan.learned_by()),
            unknown=plan.unknown,
            notes=[*plan.all_notes(), *_consequences(plan)],
            holds=list(holds_against(plan)),
            first_rows=_first_rows(plan),
        )


def get_erasure(caller: Caller, erasure_id: int) -> Erasure:
    with caller.reading() as session:
        row = caller.get(session, ErasureRow, erasure_id)
        own = jobs.c.task_name.in_([LIST_ERASURE.name, FINISH_ERASURE.name])
        query = select(JobErrorRow.error).outerjoin_from(
            jobs, JobErrorRow, JobErrorRow.job_id == jobs.c.id
        )
        waiting = session.scalars(
            query.where(own, jobs.c.args.contains({"erasure_id": row.id}))
        ).all()
        return Erasure(
            **dict(ErasureSummary.model_validate(row)),
            datasets=_datasets(session, {int(key): rows for key, rows in row.rows.items()}),
            models=_learners(session, row.learned_by),
            rewritten_models=row.rewritten_models,
            finished=not waiting,
            problem=next(filter(None, waiting), None),
        )


def list_erasures(caller: Caller, listing: ErasureListing) -> Page[ErasureSummary]:
    query = select(ErasureRow).where(caller.sees(ErasureRow))
    query = query.where((ErasureRow.kind == "expiry") == listing.expiry)
    if listing.deployment_id:
        query = query.filter_by(deployment_id=listing.deployment_id)
    with caller.reading() as session:
        views = partial(map, lambda found: ErasureSummary.model_validate(found[0]))
        return paginate(session, query.order_by(ErasureRow.id.desc()), listing, views)


def erasure_behind(caller: Caller, model_id: int) -> int | None:
    """The latest erasure of rows that this model learned from, if there is one."""
    learned = func.array_position(ErasureRow.learned_by, model_id).is_not(None)
    with caller.reading() as session:
        query = select(func.max(ErasureRow.id)).where(caller.sees(ErasureRow), learned)
        return session.scalar(query)


def _datasets(session: Session, rows: Mapping[int, str]) -> list[DatasetRows]:
    query = select(DatasetRow.id, DatasetRow.name, DatasetRow.version, DatasetRow.rows)
    return [
        DatasetRows(
            dataset_id=key,
            name=name,
            version=version,
            rows=rows[key],
            count=count_in(rows[key]),
            of=of,
        )
        for key, name, version, of in session.execute(
            query.where(DatasetRow.id.in_(rows)).order_by(DatasetRow.id)
        )
    ]


def _learners(session: Session, model_ids: Sequence[int]) -> list[Learner]:
    live = (
        select(VersionRow.model_id, DeploymentRow.id, DeploymentRow.name)
        .join_from(VersionRow, DeploymentRow)
        .where(VersionRow.number == DeploymentRow.version, DeploymentRow.archived_at.is_(None))
    )
    served = session.execute(live.where(VersionRow.model_id.in_(model_ids))).all()
    has_rows = DatasetRow.erased_rows.is_distinct_from(DatasetRow.rows)
    about = ModelRow.name, ModelRow.training_rows_held, has_rows
    query = select(ModelRow.id, RunRow.id, RunRow.experiment_id, *about)
    query = query.join_from(ModelRow, RunRow).join(DatasetRow, DatasetRow.id == RunRow.dataset_id)
    return [
        Learner(
            model_id=model_id,
            run_id=run_id,
            experiment_id=experiment_id,
            name=name,
            can_run_again=rows_left,
            holds_rows=bool(held),
            live_in={key: title for model, key, title in served if model == model_id},
        )
        for model_id, run_id, experiment_id, name, held, rows_left in session.execute(
            query.where(ModelRow.id.in_(model_ids)).order_by(ModelRow.id)
        )
    ]


def _consequences(plan: Plan) -> list[str]:
    told = []
    if files := [str(key) for key, rows in sorted(plan.found.items()) if rows.stored.file_blob]:
        told.append(
            f"The uploaded file goes as a whole for dataset {', '.join(files)}. Any other rows "
            "stay in the stored table."
        )
    columns = {name for rows in plan.found.values() for name in categories_to_forget(plan, rows)}
    if columns:
        told.append(
            f"Only these rows have some categories of {listed(sorted(columns))}. Models lose "
            "their names, and will take them for new ones."
        )
    if columns := {name for rows in plan.found.values() for name in groups_that_stay(plan, rows)}:
        told.append(
            f"Only these rows are in some groups of {listed(sorted(columns))}. Runs report by "
            "those groups, so their names stay."
        )
    return [*told, *cancelled_work(plan)]


def cancelled_work(plan: Plan) -> list[str]:
    names = ", ".join(f"{each.noun} {each.id}" for each in plan.unfinished_work()[:20])
    return [f"Unfinished work on these datasets is cancelled: {names}."] if names else []


def _first_rows(plan: Plan) -> list[str]:
    """So that whoever named rows can see that they are the right ones, the named dataset first."""
    if plan.kind != "rows":
        return []
    found = sorted(plan.found.values(), key=lambda rows: rows.stored is not plan.dataset)
    told = []
    for rows in found[:_DATASETS_SHOWN]:
        names = list(dict.fromkeys([*rows.table.names("identifier"), *rows.table.frame]))
        shown = rows.table.frame.loc[rows.chosen, names[:_CELLS_SHOWN]].head(_ROWS_SHOWN)
        where = "" if rows.stored is plan.dataset else f" of dataset {rows.stored.id}"
        told += [
            f"Row {row + 1}{where}: "
            + ", ".join(f"{n} {as_text(c):.40}" for n, c in zip(shown, cells, strict=True))
            for row, *cells in shown.itertuples()
        ]
    return told
