"""Deploying a model under a name, and the history of the models that a name has served."""

from datetime import datetime

from sqlalchemy import RowMapping, func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.catalogue.lists import find_named, list_rows, refuse_twin
from demur.catalogue.requests import Listing
from demur.errors import ConflictError, InputError, NotFoundError
from demur.experiment.report import LimitFigures
from demur.runs.hooks import snapshot_origins
from demur.runs.tables import ModelRow, RunRow
from demur.serving.compatibility import refuse_incompatible
from demur.serving.hooks import deploying, deployment_changed
from demur.serving.jobs import MIRROR_DEPLOYMENT
from demur.serving.requests import DeploymentSpec, Period
from demur.serving.tables import DeploymentRow, SwitchKind, TallyRow, VersionRow
from demur.store.audit import Action, create, record
from demur.store.database import lock
from demur.store.queue import enqueue
from demur.store.views import CataloguedView, Page, View

Reference = int | str
"""A deployment's id, or its name in the caller's team."""

_LABELLED = TallyRow.tp + TallyRow.fn + TallyRow.fp + TallyRow.tn
_GAIN = ("net_gain", "low", "high")
_DELIVERED = ("delivered", "delivered_low", "delivered_high")
_ERROR = func.coalesce(ModelRow.amendments["accepted_error"], ModelRow.report["accepted_error"])


class UnmetLimitsError(ConflictError):
    """The model does not keep to its limits, so serving it needs explicit consent."""


class DeploymentSummary(CataloguedView):
    period: Period
    version: int
    spot_share: float
    """The share of accepted answers that is flagged for review."""
    mirrored_version: int | None
    mirror_error: str | None

    @property
    def mirrored(self) -> bool:
        """Whether registering the live version in MLflow has been attempted."""
        return self.mirrored_version == self.version or self.mirror_error is not None


class DeploymentItem(DeploymentSummary):
    """A deployment in a list. Its counts leave out cases that still wait for a worker."""

    predictions: int = 0
    rejected: int = 0
    labelled: int = 0


class Promise(View):
    """A run's held-out figure, with its 95% interval.

    All are null for a challenger whose window the labels did not cover, since a figure of the
    labelled cases says nothing of the others.
    """

    held_out: float | None = None
    low: float | None = None
    high: float | None = None


class VersionView(View):
    number: int
    live_from: datetime
    live_until: datetime | None
    cause: SwitchKind
    reason: str
    author: str | None
    """None when a policy made the switch."""
    model_id: int
    run_id: int
    model: str
    profile_id: int
    profile: str
    profile_version: int
    gate: str
    mismatched: bool
    """Whether the last replay of the model's run did not match."""
    promised: Promise
    """The run's net gain."""
    promised_delivered: Promise
    promised_error: Promise
    """The share of wrong answers among those that the run accepted."""


class DeploymentView(DeploymentSummary):
    versions: list[VersionView]
    """The live one first."""


def deploy(caller: Caller, spec: DeploymentSpec) -> DeploymentView:
    """Serve a model under a name in the model's team, in place of any that the name served."""
    with caller.writing() as session:
        model = caller.get(session, ModelRow, spec.model_id)
        lock(session, "deployments", model.team_id, spec.name)
        named = select(DeploymentRow).filter_by(team_id=model.team_id, name=spec.name)
        row = session.scalar(named.filter_by(archived_at=None))
        if row is None:
            row = _add_deployment(session, caller, model, spec)
        elif spec.period not in (None, row.period):
            raise ConflictError(
                f"The period of {row.name!r} is the {row.period}, and cannot be changed. "
                "Leave the period out, or choose another name."
            )
        _refuse_mismatched(model)
        if row.version and not spec.allow_incompatible:
            live = session.get_one(ModelRow, live_version(session, row).model_id)
            refuse_incompatible(session, row, live, model)
        reason = with_consent(model, spec.reason, allowed=spec.allow_unmet_limits)
        deploying(session, caller, row, model)
        if spec.spot_checks is not None:
            configure(session, caller, row, spot_share=spec.spot_checks)
        switch_model(session, caller, row, model, "deployed", reason)
        return describe(session, row)


def switch_model(
    session: Session,
    caller: Caller | None,
    deployment: DeploymentRow,
    model: ModelRow,
    cause: SwitchKind,
    reason: str = "",
) -> VersionRow:
    """Make a model live when the session commits, unless it is live already."""
    lock_version(session, deployment)
    if deployment.version and (live := live_version(session, deployment)).model_id == model.id:
        return live
    _refuse_mismatched(model)
    deployment.version, deployment.mirror_error = deployment.version + 1, None
    version = VersionRow(
        deployment_id=deployment.id,
        number=deployment.version,
        model_id=model.id,
        # Read under the lock, so that the history is in order of time.
        live_from=session.execute(select(func.clock_timestamp())).scalar_one(),
        cause=cause,
        reason=reason,
        author_id=caller.user_id if caller else None,
    )
    session.add(version)
    detail = {"version": version.number, "model_id": model.id, "cause": cause, "reason": reason}
    record(session, caller, Action.DEPLOYED, deployment, seals=[version], **detail)
    enqueue(session, MIRROR_DEPLOYMENT, {"deployment_id": deployment.id})
    deployment_changed(session, deployment.id)
    return version


def configure(
    session: Session, caller: Caller, deployment: DeploymentRow, **settings: object
) -> None:
    """Change and log those of these columns that differ."""
    changed = {key: value for key, value in settings.items() if getattr(deployment, key) != value}
    for key, value in changed.items():
        setattr(deployment, key, value)
    if changed:
        record(session, caller, Action.CONFIGURED, deployment, seals=(), **changed)


def with_consent(model: ModelRow, reason: str, *, allowed: bool) -> str:
    """The reason to record for serving a model. One that misses its limits needs consent."""
    limits = LimitFigures.model_validate(model.report.get("limits", {}))
    if limits.met:
        return reason
    if not allowed:
        raise UnmetLimitsError(
            f"The model of run {model.run_id} does not meet its limits. {limits.summary} Run it "
            "with other limits, or consent with --allow-unmet-limits or the same "
            "option of the form or the API."
        )
    return f"{reason} (Its unmet limits were allowed.)".strip()


def lock_version(session: Session, deployment: DeploymentRow) -> None:
    """Refresh the row, and keep its live version until the transaction ends. Serving goes on."""
    session.flush()
    session.refresh(deployment, with_for_update={"of": DeploymentRow, "key_share": True})


def live_version(session: Session, deployment: DeploymentRow) -> VersionRow:
    live = select(VersionRow).filter_by(deployment_id=deployment.id, number=deployment.version)
    return session.scalars(live).one()


def find_deployment(session: Session, caller: Caller, reference: Reference) -> DeploymentRow:
    if isinstance(reference, int):
        return caller.get(session, DeploymentRow, reference)
    if "\0" in reference:
        raise NotFoundError(f"There is no deployment named {reference!r}.")
    return find_named(session, caller, DeploymentRow, reference.strip())


def model_of_run(caller: Caller, run_id: int, profile: str | None = None) -> int:
    """The id of a run's model for the profile of this name or id, or else for its first."""
    with caller.reading() as session:
        run = caller.get(session, RunRow, run_id)
        query = select(ModelRow.id, ModelRow.profile, ModelRow.profile_id).filter_by(run_id=run_id)
        models = session.execute(query.order_by(ModelRow.position)).all()
    if not models:
        raise ConflictError(f"Run {run_id} has no model, since its status is {run.status}.")
    for model_id, name, profile_id in models:
        if profile in (None, name, str(profile_id)):
            return model_id
    names = ", ".join(repr(model.profile) for model in models)
    raise InputError(f"Run {run_id} has no profile {profile!r}. Its profiles are {names}.")


def get_deployment(caller: Caller, reference: Reference) -> DeploymentView:
    with caller.reading() as session:
        return describe(session, find_deployment(session, caller, reference))


def list_deployments(caller: Caller, listing: Listing) -> Page[DeploymentItem]:
    page = list_rows(caller, DeploymentRow, DeploymentItem, listing)
    counts = {
        "predictions": TallyRow.predictions,
        "rejected": TallyRow.rejected,
        "labelled": _LABELLED,
    }
    query = select(TallyRow.deployment_id, *map(func.sum, counts.values()))
    query = query.where(TallyRow.deployment_id.in_([item.id for item in page.items]))
    with caller.reading() as session:
        rows = session.execute(query.group_by(TallyRow.deployment_id))
        totals = {key: dict(zip(counts, map(int, sums), strict=True)) for key, *sums in rows}
    items = [item.model_copy(update=totals.get(item.id)) for item in page.items]
    return page.model_copy(update={"items": items})


def count_labelled(session: Session, deployment_id: int) -> int:
    total = select(func.sum(_LABELLED)).where(TallyRow.deployment_id == deployment_id)
    return int(session.scalar(total) or 0)


def describe(session: Session, deployment: DeploymentRow) -> DeploymentView:
    summary = DeploymentSummary.model_validate(deployment)
    named = ("run_id", "profile_id", "profile", "profile_version", "gate", "mismatched")
    of_model = (getattr(ModelRow, name).label(name) for name in (*named, *_GAIN, *_DELIVERED))
    rows = (
        session.execute(
            select(*VersionRow.__table__.c, VersionRow.author.label("author"))
            .add_columns(*of_model, ModelRow.name.label("model"))
            .add_columns(RunRow.dataset_id, _ERROR.label("error"))
            .add_columns(
                func.lead(VersionRow.live_from).over(order_by=VersionRow.number).label("live_until")
            )
            .join_from(VersionRow, ModelRow)
            .join(RunRow, RunRow.id == ModelRow.run_id)
            .where(VersionRow.deployment_id == summary.id, VersionRow.number <= summary.version)
            .order_by(VersionRow.number.desc())
        )
        .mappings()
        .all()
    )
    origins = snapshot_origins(session, *(row["dataset_id"] for row in rows))

    def promises(row: RowMapping) -> dict[str, Promise]:
        figures = {
            "promised": [row[name] for name in _GAIN],
            "promised_delivered": [row[name] for name in _DELIVERED],
            "promised_error": [(row["error"] or {}).get(name) for name in Promise.model_fields],
        }
        if (origin := origins.get(row["dataset_id"])) and origin.unlabelled:
            return dict.fromkeys(figures, Promise())
        return {name: Promise(held_out=v, low=a, high=b) for name, (v, a, b) in figures.items()}

    versions = [VersionView(**row, **promises(row)) for row in rows]
    return DeploymentView(**dict(summary), versions=versions)


def _refuse_mismatched(model: ModelRow) -> None:
    if model.mismatched:
        raise ConflictError(
            f"Run {model.run_id} did not match its last replay, so its model cannot go live. Run "
            "the experiment again, or restore what was changed and verify the run again."
        )


def _add_deployment(
    session: Session, caller: Caller, model: ModelRow, spec: DeploymentSpec
) -> DeploymentRow:
    refuse_twin(session, DeploymentRow, model.team_id, spec.name)
    row = DeploymentRow(
        team_id=model.team_id,
        author_id=caller.user_id,
        name=spec.name,
        period=spec.period or "day",
        version=0,
    )
    create(session, caller, row, name=row.name)
    return row
