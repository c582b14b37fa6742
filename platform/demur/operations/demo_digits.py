"""A deployment for the demo: handwritten digits, replayed to a model that has never seen a 6."""

from functools import cache

import pandas as pd
from sqlalchemy import select

from demur.accounts.caller import Caller
from demur.datasets.datasets import read_upload
from demur.datasets.tables import DatasetRow
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.method.utilities import Utilities
from demur.operations.demo_story import answered, catch_up, dated, give_credit, take_step
from demur.operations.jobs import REPLAY_DEMO
from demur.profiles.profiles import add_profile
from demur.profiles.requests import ProfileSpec, UtilitiesSpec
from demur.retraining import policies, progress
from demur.retraining.requests import PolicySpec
from demur.runs.submission import add_file_experiment
from demur.serving import labels, predictions
from demur.serving.deployments import DeploymentView
from demur.serving.requests import CaseFileSpec
from demur.store.database import lock
from demur.store.queue import enqueue
from demur.work.attempts import Job

NAME = "demo-digits"

_TITLE = "Handwritten digits"
_CREDIT = "By E. Alpaydin and C. Kaynak. From the UCI Machine Learning Repository."
_TRAINING_ROWS = 447
_CASES_A_DAY = 90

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


def queue_digits(caller: Caller, other_profile: ProfileSpec) -> None:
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


@REPLAY_DEMO.done_by
def replay(job: Job, run_id: int) -> None:
    # Its story labels most cases at random, so it needs no spot checks.
    take_step(job, REPLAY_DEMO, run_id, _step, NAME, spot_checks=0)


def _step(job: Job, caller: Caller, deployment: DeploymentView) -> bool:
    """Label the last day's rejected cases and most of its others, then send the next day's."""
    if policies.get_policy(caller, deployment.id) is None:
        policies.set_policy(caller, deployment.id, _AUTOMATIC)
    stream = dated(_digits()[_TRAINING_ROWS:], deployment, _CASES_A_DAY, "letter")
    sent, to_review = answered(caller, deployment.id, stream)
    day = stream[max(sent - _CASES_A_DAY, 0) : sent]
    day = day[day["id"].isin(to_review) | (day.index % 4 > 0)]
    labels.label(caller, deployment.id, zip(day["id"], day["digit"], strict=True))
    if not catch_up(job, caller, deployment.id):
        return True
    if sent < len(stream):
        day = stream[sent : sent + _CASES_A_DAY].drop(columns="digit")
        predictions.predict_table(caller, deployment.id, day, CaseFileSpec(time="time"))
        return True
    # The last event is left for the visitor to decide.
    policies.set_policy(caller, deployment.id, _SUPERVISED)
    with caller.writing() as session:
        add_profile(session, caller.in_team(deployment.team_id), _REVISED, reuse=True)
    progress.review(job, deployment.id)
    return False


@cache
def _digits() -> pd.DataFrame:
    from sklearn.datasets import load_digits  # Slow to import, and only needed here.

    data = load_digits(as_frame=True)
    frame: pd.DataFrame = data.data.assign(digit=data.target.astype("str"))
    return frame
