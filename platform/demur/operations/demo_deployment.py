"""The demo's deployment: handwritten digits, replayed to a model that has never seen a 6.

A chain of jobs sends one day's cases at a time through the ordinary services. Each job works out
its day from what is stored, so the replay goes on after any interruption, and repeats nothing.
"""

import time
from datetime import timedelta
from functools import cache

import pandas as pd
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.accounts.sign_in import host_administrator
from demur.datasets.datasets import read_upload
from demur.datasets.tables import DatasetRow
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.method.utilities import Utilities
from demur.operations.jobs import REPLAY_DEMO
from demur.profiles.profiles import add_profile
from demur.profiles.requests import ProfileSpec, UtilitiesSpec
from demur.retraining import policies, progress
from demur.retraining.events import list_events
from demur.retraining.requests import PolicySpec
from demur.runs.runs import get_run_summary
from demur.runs.submission import add_file_experiment
from demur.serving import labels, predictions
from demur.serving.deployments import DeploymentView, deploy, get_deployment, model_of_run
from demur.serving.requests import CaseFileSpec, DeploymentSpec
from demur.serving.settling import settle
from demur.serving.tables import DeploymentRow, PredictionRow
from demur.store.audit import Action, record
from demur.store.database import lock
from demur.store.queue import enqueue, has_job
from demur.work.attempts import Job

NAME = "demo-digits"

_TITLE = "Handwritten digits"
_CREDIT = "By E. Alpaydin and C. Kaynak. From the UCI Machine Learning Repository."
_TRAINING_ROWS = 447
_CASES_A_DAY = 90
_PAUSE_SECONDS = 0.3

_PROFILE = ProfileSpec(
    name="Sorting post",
    utilities=UtilitiesSpec.of(Utilities(tp=1, fn=0.5, fp=0, tn=0.5)),
    rationale="Reading a rejected digit by hand costs half as much as a misdelivery.",
)
_REVISED = ProfileSpec(
    name=_PROFILE.name,
    utilities=UtilitiesSpec.of(Utilities(tp=1, fn=0.7, fp=0, tn=0.7)),
    rationale="A new coding desk has made reading by hand cheaper.",
)
# The windows are too small for a lead to be clear every time, so any lead promotes.
_AUTOMATIC = PolicySpec(
    promotion="automatic", evidence="estimate", new_labels=400, min_labels=300, window_share=0.6
)
_SUPERVISED = PolicySpec(promotion="approval", window_share=0.6)


def queue_deployment(caller: Caller, other_profile: ProfileSpec) -> None:
    """Queue the first run and the replay, unless an earlier start has."""
    with caller.writing() as session:
        lock(session, "demo")
        if session.scalar(select(DatasetRow.id).filter_by(name=_TITLE)):
            return
        content = _digits()[:_TRAINING_ROWS].to_csv(index=False).encode()
        reading = ReadingSpec(label="digit")
        new = read_upload(caller.db.settings, content, "digits.csv", reading, _TITLE)
        spec = ExperimentSpec.parse({"withhold": "6", "gate": "logistic", "bins": 8})
        run = add_file_experiment(session, caller, new, [_PROFILE, other_profile], spec)
        give_credit(session, caller, run.dataset_id, _CREDIT)
        enqueue(session, REPLAY_DEMO, {"run_id": run.id})


def give_credit(session: Session, caller: Caller, dataset_id: int, credit: str) -> None:
    dataset = session.get_one(DatasetRow, dataset_id)
    dataset.notes = credit
    record(session, caller, Action.ANNOTATED, dataset, tags=[], notes=credit)


@REPLAY_DEMO.done_by
def replay(job: Job, run_id: int) -> None:
    """Take one step, and queue the next."""
    with job.db.transaction() as session:
        lock(session, "demo replay")
        if not _step(job, host_administrator(job.db), run_id):
            return
        # A job that was killed after queuing the next is run again, and must not fork the chain.
        if not session.scalar(select(has_job(REPLAY_DEMO, "todo"))):
            enqueue(session, REPLAY_DEMO, {"run_id": run_id})


def _step(job: Job, caller: Caller, run_id: int) -> bool:
    """Take one step of the replay, and return whether there is more to do."""
    run = get_run_summary(caller, run_id)
    if not run.finished:
        time.sleep(_PAUSE_SECONDS)
        return True
    deployment = _deployment(caller, run.team_id, run_id) if run.status == "succeeded" else None
    if deployment is None:
        return False
    if policies.get_policy(caller, deployment.id) is None:
        policies.set_policy(caller, deployment.id, _AUTOMATIC)

    stream = _stream(deployment)
    sent = _label_answered_cases(caller, deployment.id, stream)
    settle(job, deployment.id)
    progress.review(job, deployment.id)
    if not all(event.at_rest for event in list_events(caller, deployment.id).items):
        time.sleep(_PAUSE_SECONDS)
    elif sent < len(stream):
        day = stream[sent : sent + _CASES_A_DAY].drop(columns="digit")
        predictions.predict_table(caller, deployment.id, day, CaseFileSpec(time="time"))
    else:
        # The last event is left for the visitor to decide.
        policies.set_policy(caller, deployment.id, _SUPERVISED)
        with caller.writing() as session:
            add_profile(session, caller.in_team(run.team_id), _REVISED, reuse=True)
        progress.review(job, deployment.id)
        return False
    return True


def _deployment(caller: Caller, team_id: int, run_id: int) -> DeploymentView | None:
    """The demo's own deployment; None if someone has archived it, or had taken its name."""
    with caller.reading() as session:
        found = session.scalar(select(DeploymentRow.id).filter_by(team_id=team_id, name=NAME))
    if found is None:
        return deploy(caller, DeploymentSpec(model_id=model_of_run(caller, run_id), name=NAME))
    deployment = get_deployment(caller, found)
    own = deployment.versions[-1].run_id == run_id and deployment.archived_at is None
    return deployment if own else None


def _label_answered_cases(caller: Caller, deployment_id: int, stream: pd.DataFrame) -> int:
    """Label the last day's rejected cases, and most of its others. Returns the cases sent."""
    with caller.reading() as session:
        replayed = (
            PredictionRow.deployment_id == deployment_id,
            PredictionRow.case_id.in_(stream["id"].tolist()),
        )
        sent = session.scalars(select(func.count()).where(*replayed)).one()
        rejected = select(PredictionRow.case_id).where(*replayed, PredictionRow.rejected)
        checked = set(session.scalars(rejected))
    day = stream[max(sent - _CASES_A_DAY, 0) : sent]
    day = day[day["id"].isin(checked) | (day.index % 4 > 0)]
    labels.label(caller, deployment_id, zip(day["id"], day["digit"], strict=True))
    return sent


def _stream(deployment: DeploymentView) -> pd.DataFrame:
    """The rows that the first run did not get, dated over the days before the deployment."""
    rows = _digits()[_TRAINING_ROWS:].reset_index(drop=True)
    days = len(rows) // _CASES_A_DAY
    start = deployment.created_at.replace(hour=0, minute=0, second=0, microsecond=0)
    times = [start + timedelta(days=row / _CASES_A_DAY - days) for row in rows.index]
    return rows.assign(
        id=[f"letter-{row + 1}" for row in rows.index],
        time=[moment.isoformat(timespec="seconds") for moment in times],
    )


@cache
def _digits() -> pd.DataFrame:
    from sklearn.datasets import load_digits  # Slow to import, and only needed here.

    data = load_digits(as_frame=True)
    frame: pd.DataFrame = data.data.assign(digit=data.target.astype("str"))
    return frame
