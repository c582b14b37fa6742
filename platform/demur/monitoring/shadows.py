"""A challenger in shadow: it answers the live cases too, but nobody is given its answers.

A model gives the same answer to a logged case as it would have when the case came. So the shadow
reads the log, and serving does not wait for it.
"""

from dataclasses import replace
from datetime import datetime

import pandas as pd
from pydantic import Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import ConflictError, InputError, NotFoundError
from demur.experiment.challenge import Challenge, GateDecision, Profile, compare
from demur.experiment.label_weights import Window
from demur.experiment.report import LimitFigures
from demur.experiment.snapshot import WindowLabels, uncovered
from demur.experiment.spec import ExperimentSpec
from demur.files.logged import read_inputs
from demur.method.model import Model
from demur.monitoring.requests import MOST_LABELS, ShadowSpec
from demur.monitoring.tables import ShadowRow
from demur.profiles.profiles import stored_utilities
from demur.profiles.tables import ProfileRow
from demur.runs.tables import ModelRow, RunRow
from demur.serving.compatibility import differences
from demur.serving.deployments import Reference, find_deployment, live_version, lock_version
from demur.serving.labelled import answered_between, labelled_cases
from demur.serving.live import load_serving, stored_model
from demur.serving.tables import DeploymentRow, PredictionRow
from demur.serving.unkept import is_unkept, with_whole_inputs
from demur.settings import Settings
from demur.store.audit import create
from demur.store.findings import snapshot
from demur.store.views import View
from demur.values import Spellings
from demur.wording import counted, listed

_LATEST = 1000
_FEWEST_LABELS = 10


class Agreement(View):
    """What needs no label, on the latest cases."""

    cases: int
    live_rejected: float
    shadow_rejected: float
    differing: float = Field(description="The share of cases with another answer or decision.")


class Shadow(View):
    model_id: int
    run_id: int
    version: int = Field(description="The live version that it is compared with.")
    since: datetime
    labelled: int = Field(default=0, description="The labelled cases that can stand for all.")
    agreement: Agreement | None = None
    comparison: Challenge | None = Field(default=None, description="Null while labels are few.")
    fault: str | None = Field(default=None, description="Why it cannot answer the live cases.")

    @property
    def summary(self) -> str:
        if self.fault:
            return self.fault
        if not self.agreement:
            return "No case has come for it since it went into shadow, or none has kept its inputs."
        if self.comparison is None:
            return f"In shadow, it has {counted(self.labelled, 'labelled case')}: too few to judge."
        if (lead := self.comparison.profiles[0].difference) is None:
            return f"In shadow, the labels do not cover the {self.comparison.unlabelled} cases yet."
        verdict = {"helps": "clearly better than", "hurts": "clearly worse than"}
        return (
            f"In shadow, on {self.labelled:,} labelled live cases, the challenger is "
            f"{verdict.get(lead.direction, 'not clearly different from')} version {self.version}. "
            f"Its lead in delivered utility is {lead.in_words('{:+.3f}'.format)}."
        )


def start_shadow(caller: Caller, reference: Reference, spec: ShadowSpec) -> Shadow:
    """Put a model in shadow from now on, in place of any other."""
    with caller.writing() as session:
        deployment = find_deployment(session, caller, reference)
        model = caller.get(session, ModelRow, spec.model_id)
        lock_version(session, deployment)
        _refuse_unfit(session, deployment, model)
        _set(session, caller, deployment, model.id)
    if (started := get_shadow(caller, deployment.id)) is None:
        raise ConflictError("Another model went live just now, which ended the shadow.")
    return started


def stop_shadow(caller: Caller, reference: Reference) -> None:
    with caller.writing() as session:
        lock_version(session, deployment := find_deployment(session, caller, reference))
        _set(session, caller, deployment, None)


def get_shadow(caller: Caller, reference: Reference) -> Shadow | None:
    with snapshot(caller.db) as session:
        deployment = find_deployment(session, caller, reference)
        if (row := _present(session, deployment)) is None:
            return None
        model = session.get_one(ModelRow, row.model_id)
        return in_shadow(session, caller.db.settings, deployment, model, row.created_at)


def in_shadow(
    session: Session,
    settings: Settings,
    deployment: DeploymentRow,
    challenger: ModelRow,
    since: datetime,
    profile: ProfileRow | None = None,
    wanted: int = 0,
) -> Shadow:
    """Compare the challenger with the live version, on the cases that have come since a time.

    They are valued under the live model's profile, unless another is given. The comparison reaches
    back far enough to hold the labels that are `wanted`, if they have come.
    """
    row, live = PredictionRow, session.get_one(ModelRow, live_version(session, deployment).model_id)
    found = Shadow(
        model_id=challenger.id, run_id=challenger.run_id, version=deployment.version, since=since
    )
    own = row.deployment_id == deployment.id, row.version == deployment.version
    model = _reading_the_log(session, challenger, live)
    names = [column.name for column in model.inputs]
    if lost := [name for name in names if is_unkept(name, deployment.unkept or [])]:
        return found.model_copy(update={"fault": f"It reads {listed(lost)}, which is not kept."})
    which = (
        *own,
        with_whole_inputs(session, deployment, names),
        row.created_at > since,
        *_of_its_upstream(session, deployment, challenger),
    )

    def answers(cases: pd.DataFrame) -> pd.DataFrame:
        return model.decide(read_inputs(cases["inputs"].tolist(), model.inputs, settings).frame)

    latest = select(row.inputs, row.answer).where(*which).order_by(row.id.desc()).limit(_LATEST)
    recent = pd.DataFrame(session.execute(latest).all(), columns=["inputs", "answer"])
    if recent.empty:
        return found
    try:
        agreement = _agreement(recent["answer"], answers(recent)["answer"])
        cases, unlabelled = _weighted(session, wanted, *which)
        found = found.model_copy(update={"agreement": agreement, "labelled": len(cases)})
        if len(cases) < _FEWEST_LABELS:
            return found
        decided = answers(cases)
    except InputError as error:
        return found.model_copy(update={"fault": f"It cannot answer the live cases. {error}"})
    profile = profile or session.get_one(ProfileRow, live.profile_id)
    spelt = Spellings(stored_model(session, live.model_blob).classes)
    decided = decided.assign(**{c: spelt.respell(decided[c]) for c in ("predicted", "answer")})
    comparison = compare(
        cases,
        decided,
        cases["label"],
        cases["weight"].to_numpy(),
        [Profile(profile.id, profile.name, stored_utilities(profile.utilities))],
        unlabelled,
        LimitFigures.model_validate(challenger.report.get("limits", {})),
    )
    return found.model_copy(update={"comparison": comparison})


def _weighted(
    session: Session, wanted: int, *which: ColumnElement[bool]
) -> tuple[pd.DataFrame, GateDecision | None]:
    """The labelled cases that can stand for all, and any decision that they do not cover."""
    most = MOST_LABELS
    while True:
        if (cases := labelled_cases(session, most, *which)).empty:
            return cases, None
        window = Window.of(cases, answered := answered_between(session, cases, *which))
        if len(cases) < most or (window.weights > 0).sum() >= wanted:
            break
        most *= 2
    cases = cases.assign(weight=window.weights)[window.weights > 0].reset_index(drop=True)
    return cases, uncovered(*WindowLabels.of(cases, answered, window.widest_gaps))


def _of_its_upstream(
    session: Session, deployment: DeploymentRow, challenger: ModelRow
) -> list[ColumnElement[bool]]:
    """The cases of the upstream version that the challenger was fitted to, if its run names one."""
    spec = ExperimentSpec.stored(session.get_one(RunRow, challenger.run_id).spec)
    if not (fitted := spec.upstream_version):
        return []
    # A case that names no version is taken to be of the live model's.
    usual = load_serving(session, deployment, deployment.version).upstream or fitted
    return [func.coalesce(PredictionRow.upstream_version, usual) == fitted]


def _agreement(live: pd.Series, shadow: pd.Series) -> Agreement:
    return Agreement(
        cases=len(live),
        live_rejected=live.isna().mean(),
        shadow_rejected=shadow.isna().mean(),
        differing=(live.fillna("") != shadow.fillna("")).mean(),
    )


def _reading_the_log(session: Session, challenger: ModelRow, live: ModelRow) -> Model:
    """Scores are logged as probabilities if the live model reads them, and otherwise as sent."""
    model, read = (
        stored_model(session, challenger.model_blob),
        stored_model(session, live.model_blob),
    )
    converted = set(read.outputs.scores if read.outputs else ())
    as_sent = model.outputs is not None and converted.isdisjoint(model.outputs.scores)
    return replace(model, as_written=True) if as_sent else model


def _refuse_unfit(session: Session, deployment: DeploymentRow, model: ModelRow) -> None:
    if model.team_id != deployment.team_id:
        raise NotFoundError(f"The team of {deployment.name!r} has no model {model.id}.")
    live = session.get_one(ModelRow, live_version(session, deployment).model_id)
    faults = {
        f"{deployment.name!r} is archived": deployment.archived_at,
        "it is the live model": live.id == model.id,
        "it votes, and so needs each stream's cases as they come": (
            stored_model(session, model.model_blob).voting
        ),
    }
    fault = next((fault for fault, holds in faults.items() if holds), None)
    if fault := fault or differences(session, deployment, live, model, in_reading=True):
        raise ConflictError(f"The model of run {model.run_id} cannot run in shadow: {fault}.")


def _present(session: Session, deployment: DeploymentRow) -> ShadowRow | None:
    own = select(ShadowRow).filter_by(deployment_id=deployment.id, version=deployment.version)
    row = session.scalar(own.order_by(ShadowRow.id.desc()).limit(1))
    return row if row and row.model_id else None


def _set(session: Session, caller: Caller, deployment: DeploymentRow, model_id: int | None) -> None:
    present = _present(session, deployment)
    if (present.model_id if present else None) != model_id:
        told = {"deployment_id": deployment.id, "version": deployment.version, "model_id": model_id}
        row = ShadowRow(team_id=deployment.team_id, author_id=caller.user_id, **told)
        create(session, caller, row, **told)
