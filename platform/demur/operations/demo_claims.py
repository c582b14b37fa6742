"""A deployment for the demo, whose accepted answers go wrong. Its insurance claims are synthetic.

The team's own model scores each claim. One day a new app begins to fill in a form field the other
way round, so the model is confidently wrong about claims that come by app, while its scores look
as before. Spot checks raise an alert, and the alert retrains the gate. The challenger does well in
shadow and is approved, which closes the alert. The last few cases are left for a visitor to review.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from sqlalchemy import select

from demur.accounts.caller import Caller
from demur.datasets.datasets import read_upload
from demur.datasets.tables import DatasetRow
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.operations.demo_story import answered, catch_up, dated, give_credit, take_step
from demur.operations.jobs import REPLAY_CLAIMS
from demur.profiles.requests import ProfileSpec
from demur.retraining import decisions, policies
from demur.retraining.events import list_events
from demur.retraining.requests import ApprovalSpec, PolicySpec
from demur.runs.submission import add_file_experiment
from demur.serving import labels, predictions
from demur.serving.deployments import DeploymentView
from demur.serving.requests import CaseFileSpec
from demur.store.database import lock
from demur.store.queue import enqueue
from demur.work.attempts import Job

NAME = "demo-claims"

_TITLE = "Insurance claims"
_CREDIT = "Synthetic claims, made up for this demo."
_TRAINING_ROWS = 3000
_CASES_A_DAY = 600
_BREAKS_ON = 8
_SENT_BY = (8, 10, 17, 20, 26)
"""The days after which cases are sent and labelled: calm, alert, retraining, shadow, recovery."""
_LEFT_TO_REVIEW = 120

# The snapshot keeps the latest rows only, since the earlier ones no longer hold.
_POLICY = PolicySpec(on_alert=True, max_rows=2000, window_share=0.3)


def queue_claims(caller: Caller, profile: ProfileSpec) -> None:
    """Queue the first run and the replay, unless an earlier start has."""
    with caller.writing() as session:
        lock(session, "demo")
        if session.scalar(select(DatasetRow.id).filter_by(name=_TITLE)):
            return
        content = _claims(_TRAINING_ROWS, broken_from=None).to_csv(index=False).encode()
        new = read_upload(caller.db.settings, content, "claims.csv", ReadingSpec(), _TITLE)
        spec = ExperimentSpec(gate="logistic", by=("channel",), by_in_model=True)
        run = add_file_experiment(session, caller, new, [profile], spec)
        give_credit(session, caller, run.dataset_id, _CREDIT)
        enqueue(session, REPLAY_CLAIMS, {"run_id": run.id})


@REPLAY_CLAIMS.done_by
def replay(job: Job, run_id: int) -> None:
    take_step(job, REPLAY_CLAIMS, run_id, _step, NAME, spot_checks=0.3)


def _step(job: Job, caller: Caller, deployment: DeploymentView) -> bool:
    ends = [day * _CASES_A_DAY for day in _SENT_BY]
    claims = _claims(ends[-1], broken_from=_BREAKS_ON * _CASES_A_DAY)
    stream = dated(claims, deployment, _CASES_A_DAY, "claim")
    sent, to_review = answered(caller, deployment.id, stream)
    reviewed = stream[stream["id"].isin(to_review) & (stream.index < len(stream) - _LEFT_TO_REVIEW)]
    labels.label(caller, deployment.id, zip(reviewed["id"], reviewed["label"], strict=True))
    if sent >= ends[2] and policies.get_policy(caller, deployment.id) is None:
        policies.set_policy(caller, deployment.id, _POLICY)
    if catch_up(job, caller, deployment.id):
        if sent == len(stream):
            return False
        for event in list_events(caller, deployment.id).items if sent >= ends[3] else ():
            if event.status == "pending":
                decisions.approve(caller, event.id, ApprovalSpec(reason="It held up in shadow."))
        days = stream[sent : next(end for end in ends if end > sent)].drop(columns="label")
        predictions.predict_table(caller, deployment.id, days, CaseFileSpec(time="time"))
    return True


def _claims(rows: int, broken_from: int | None) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    channel = rng.choice(["agent", "app", "post"], rows, p=[0.35, 0.3, 0.35])
    amount, years = rng.lognormal(6.5, 0.8, rows).round(), rng.poisson(5, rows)
    odds = 0.8 * (years - 5) - 1.5 * (np.log(amount) - 6.5) + rng.normal(0, 3.5, rows)
    chance = expit(odds).round(4)
    broken = (channel == "app") & (np.arange(rows) >= (broken_from or rows))
    return pd.DataFrame(
        {
            "channel": channel,
            "amount": amount,
            "years_insured": years,
            "p_deny": (1 - chance).round(4),
            "p_pay": chance,
            "label": np.where((rng.random(rows) < chance) ^ broken, "pay", "deny"),
        }
    )
