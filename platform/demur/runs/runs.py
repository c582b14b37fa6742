from typing import Self

from pydantic import AliasChoices, Field, JsonValue, ValidationError
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, defer

from demur.accounts.caller import Caller
from demur.catalogue.lists import Filter, get_row, list_rows
from demur.catalogue.requests import Listing
from demur.datasets.tables import DatasetRow
from demur.experiment.in_money import MoneyFigures, in_money
from demur.experiment.report import Report
from demur.experiment.spec import ExperimentSpec, StoredSpec
from demur.method.intervals import Verdict
from demur.profiles.profiles import ProfileView
from demur.profiles.tables import ProfileRow
from demur.runs.hooks import snapshot_origins
from demur.runs.tables import ExperimentRow, ModelRow, RunRow, SearchRow, SplitRow
from demur.store.rows import Json
from demur.store.views import CataloguedView, Page, View, WorkView


class Delivery(View):
    """The held-out figure by which models are compared, and what to know before trusting it."""

    delivered: float | None = Field(description="Delivered utility per case.")
    delivered_low: float | None
    delivered_high: float | None
    beats_constant: bool | None = Field(
        description="Whether the classifier is clearly better than a constant answer."
    )
    mismatched: bool = Field(
        description="Whether the run's last replay did not match. It cannot then be deployed."
    )
    misses_limits: bool = Field(description="Whether the model does not meet its run's limits.")


class RunSummary(Delivery, WorkView):
    experiment_id: int
    dataset_id: int
    dataset: str
    split_id: int
    profile_ids: list[int]
    net_gain: float | None
    low: float | None
    high: float | None
    verdict: Verdict | None
    sweep_id: int | None
    sweep_setting: int | None


class ListedRun(RunSummary):
    profile: str
    """The first profile, whose figures these are."""
    profile_version: int
    settings: dict[str, JsonValue]
    """The options that were asked for, are not the defaults, and have an effect."""
    spec: dict[str, JsonValue]
    """Every option that has an effect: as it ran or, until the run has succeeded, as asked."""


class ModelSummary(Delivery, CataloguedView):
    run_id: int
    profile_id: int
    profile: str
    profile_version: int
    gate: str
    net_gain: float
    low: float | None
    high: float | None
    verdict: Verdict


class ModelView(ModelSummary):
    report: Report = Field(validation_alias=AliasChoices("amended_report", "report"))
    model_blob: str
    training_rows_held: int = Field(
        description="The standardised training rows in its file. Only format 1 holds any."
    )
    mlflow_run_id: str | None
    model_uri: str | None
    mirror_error: str | None
    money: MoneyFigures | None = Field(
        default=None, description="The report's results in money, if its profile came from costs."
    )

    @classmethod
    def of(cls, row: ModelRow, profile: ProfileRow) -> Self:
        view, scale = cls.model_validate(row), ProfileView.model_validate(profile).scale
        return view.model_copy(update={"money": scale and in_money(view.report, scale)})


class RunRecord(RunSummary):
    spec: StoredSpec
    versions: dict[str, str] | None


class _RunInContext(RunRecord):
    others_on_same_rows: int
    """How many other runs have been scored on the same held-out rows."""
    caveat: str | None
    """Why its held-out figures are not performance, if they are not."""
    retraining_event: int | None
    """The event whose window it holds out, if its data are a deployment's labelled cases."""


class RunOutline(_RunInContext):
    """A run without its reports, which are large when there are many classes."""

    models: list[ModelSummary]


class RunView(_RunInContext):
    models: list[ModelView]
    """One for each profile, in the order submitted; none until the run has succeeded."""
    evaluations: int

    @property
    def mirrored(self) -> bool:
        """Whether copying to MLflow has been attempted for every model."""
        return all(model.model_uri or model.mirror_error for model in self.models)


def get_run_summary(caller: Caller, run_id: int) -> RunSummary:
    return get_row(caller, RunRow, RunSummary, run_id)


def get_run(caller: Caller, run_id: int) -> RunView:
    with caller.reading() as session:
        run = _in_context(session, caller, run_id)
        models = select(ModelRow, ProfileRow).filter_by(run_id=run_id).join(ProfileRow)
        stored = select(func.sum(SearchRow.stored)).filter_by(run_id=run_id)
        return RunView(
            **dict(run),
            models=[
                ModelView.of(*rows) for rows in session.execute(models.order_by(ModelRow.position))
            ],
            evaluations=session.scalar(stored) or 0,
        )


def get_run_outline(caller: Caller, run_id: int) -> RunOutline:
    with caller.reading() as session:
        run = _in_context(session, caller, run_id)
        query = select(ModelRow).filter_by(run_id=run_id).order_by(ModelRow.position)
        models = session.scalars(query.options(defer(ModelRow.report)))
        return RunOutline(**dict(run), models=[ModelSummary.model_validate(m) for m in models])


def list_runs(caller: Caller, listing: Listing) -> Page[ListedRun]:
    page = list_rows(
        caller, RunRow, RunSummary, listing, same_rows_as_split=_same_rows_as, **by_setting(RunRow)
    )
    query = (
        select(RunRow.id, RunRow.spec.label("ran"), ExperimentRow.spec)
        .add_columns(ProfileRow.name, ProfileRow.version)
        .join_from(RunRow, ExperimentRow)
        .join(ProfileRow, ProfileRow.id == ExperimentRow.profile_ids[1])  # Counted from 1.
        .where(RunRow.id.in_([run.id for run in page.items]))
    )
    with caller.reading() as session:
        asked = {
            row.id: {
                "profile": row.name,
                "profile_version": row.version,
                **_options(row.spec, row.ran),
            }
            for row in session.execute(query)
        }
    items = [ListedRun.model_validate(dict(run) | asked[run.id]) for run in page.items]
    return Page(items=items, total=page.total, page=page.page, per_page=page.per_page)


def _options(spec: Json, as_run: Json) -> dict[str, JsonValue]:
    try:
        asked, ran = map(ExperimentSpec.stored, (spec, as_run))
    except ValidationError:  # One damaged experiment must not close the list to the others.
        return {"settings": {"damaged": True}, "spec": {}}
    unused = ran.unused_options()
    return {
        "settings": asked.model_dump(mode="json", exclude=unused, exclude_defaults=True),
        "spec": ran.model_dump(mode="json", exclude=unused),
    }


def _in_context(session: Session, caller: Caller, run_id: int) -> _RunInContext:
    run = RunRecord.model_validate(caller.get(session, RunRow, run_id))
    # Archived runs count too: they were looked at all the same.
    others = caller.sees(RunRow), RunRow.id != run.id, RunRow.status == "succeeded"
    file = select(DatasetRow.file_name).filter_by(id=run.dataset_id).scalar_subquery()
    query = select(func.count(RunRow.id), file).where(*others, _same_rows_as(run.split_id))
    count, uploaded = session.execute(query).one()
    origin = None if uploaded else snapshot_origins(session, run.dataset_id).get(run.dataset_id)
    caveat = (
        f"Its labels do not cover the latest cases that the live model {origin.unlabelled}. "
        "Its figures do not say what the model is worth on all cases."
        if origin and origin.unlabelled
        else None
    )
    return _RunInContext(
        **dict(run),
        others_on_same_rows=count,
        caveat=caveat,
        retraining_event=origin.event_id if origin and origin.run_id == run.id else None,
    )


def _same_rows_as(split_id: int) -> ColumnElement[bool]:
    rows = select(SplitRow.held_out_hash).filter_by(id=split_id).correlate(None).scalar_subquery()
    return RunRow.split_id.in_(select(SplitRow.id).filter_by(held_out_hash=rows))


def by_setting(table: type[ExperimentRow | RunRow]) -> dict[str, Filter]:
    """The special filters that experiments and runs share."""
    return {
        "profile_id": lambda profile_id: table.profile_ids.any_() == profile_id,
        "protocol": lambda protocol: table.spec["protocol"].as_string() == protocol,
    }
