"""Finding runs and what they produced."""

from sqlalchemy import func, select

from demur.experiment.report import Report, Verdict
from demur.services.caller import Caller
from demur.services.catalogue import list_rows
from demur.services.views import CataloguedView, Page, WorkView
from demur.specs.catalogue import Listing
from demur.specs.experiment import ExperimentSpec
from demur.store.tables.runs import ModelRow, RunRow
from demur.store.tables.searches import SearchRow


class RunSummary(WorkView):
    experiment_id: int
    dataset_id: int
    dataset: str
    split_id: int
    profile_ids: list[int]
    net_gain: float | None
    low: float | None
    high: float | None
    verdict: Verdict | None


class ModelSummary(CataloguedView):
    run_id: int
    profile_id: int
    profile: str
    gate: str
    net_gain: float
    low: float | None
    high: float | None
    verdict: Verdict


class ModelView(ModelSummary):
    report: Report
    model_blob: str
    mlflow_run_id: str | None
    model_uri: str | None
    mirror_error: str | None


class RunRecord(RunSummary):
    spec: ExperimentSpec
    versions: dict[str, str] | None


class RunView(RunRecord):
    models: list[ModelView]
    """One for each profile, in the order submitted; none until the run has succeeded."""
    evaluations: int

    @property
    def mirrored(self) -> bool:
        """Whether MLflow has been tried for every model."""
        return all(model.model_uri or model.mirror_error for model in self.models)


def get_run_summary(caller: Caller, run_id: int) -> RunSummary:
    with caller.reading() as session:
        return RunSummary.model_validate(caller.get(session, RunRow, run_id))


def get_run(caller: Caller, run_id: int) -> RunView:
    with caller.reading() as session:
        run = RunRecord.model_validate(caller.get(session, RunRow, run_id))
        models = select(ModelRow).filter_by(run_id=run_id).order_by(ModelRow.position)
        stored = select(func.sum(SearchRow.stored)).filter_by(run_id=run_id)
        return RunView(
            **dict(run),
            models=[ModelView.model_validate(model) for model in session.scalars(models)],
            evaluations=session.scalar(stored) or 0,
        )


def list_runs(caller: Caller, listing: Listing) -> Page[RunSummary]:
    return list_rows(caller, RunRow, RunSummary, listing)
