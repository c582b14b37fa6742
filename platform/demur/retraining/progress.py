"""The two jobs that move an event along. Each works from what is stored, so either may repeat.

A review is short: it looks for causes, and for what the open event needs next. Advancing is long:
it takes the snapshot or makes the comparison, and saves it only if the event has not moved since.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.datasets.datasets import NewDataset, add_dataset
from demur.experiment.challenge import Challenge, judge
from demur.experiment.snapshot import SnapshotData
from demur.files.logged import preview_snapshot
from demur.notifications.messages import notify
from demur.retraining import ledger
from demur.retraining.announcing import about_challenger, about_stuck_shadow
from demur.retraining.causes import corrected_classes, find_causes
from demur.retraining.comparing import compare_models, store_comparison
from demur.retraining.hooks import queue_review
from demur.retraining.jobs import ADVANCE_EVENT, REVIEW_DEPLOYMENT
from demur.retraining.policies import latest_policy, policy_of, spec_of
from demur.retraining.second_person import binds
from demur.retraining.shadowing import labels_due, shadow_of
from demur.retraining.snapshots import TooEarlyError, take_snapshot
from demur.retraining.state import DeploymentState
from demur.retraining.tables import EventRow, PolicyRow
from demur.runs.submission import add_experiment
from demur.runs.tables import RunRow
from demur.serving.tables import DeploymentRow, OutcomeRow
from demur.store.audit import Action, record
from demur.store.database import Database, DatabaseDownError
from demur.store.erasing import hold_off_erasure, latest_erasure
from demur.store.queue import enqueue
from demur.wording import listed
from demur.work.attempts import Job, Superseded, reason_for

_LONGEST_SHADOW = timedelta(days=30)
_TOLD = "told of the shadow"


@REVIEW_DEPLOYMENT.done_by
def review(job: Job, deployment_id: int) -> None:
    with job.db.transaction() as session:
        deployment = ledger.hold(session, deployment_id)
        event = ledger.open_event(session, deployment_id)
        if event and (ledger.end_if_outdated(session, deployment, event) or _lost(session, event)):
            event = None
        now = DeploymentState(session, job.db.settings, deployment)
        if event and event.data and (gone := corrected_classes(now, event)):
            note = f"Its challenger learns {listed(gone)}, which labels no longer name."
            ledger.end_event(session, None, event, "withdrawn", note)
            event = None
        if event and _waits_for_shadow(session, event) and _follow_shadow(now, event):
            return
        policy = latest_policy(session, deployment_id)
        if policy and deployment.archived_at is None and _takes_causes(event, policy):
            event = _answer_causes(now, policy, event)
        if event and _can_advance(session, deployment, event):
            event.tried = None
            enqueue(session, ADVANCE_EVENT, {"event_id": event.id})


@ADVANCE_EVENT.done_by
def advance(job: Job, event_id: int) -> None:
    with job.db.transaction() as session:
        event = session.get_one(EventRow, event_id)
        deployment = session.get_one(DeploymentRow, event.deployment_id)
        if not _can_advance(session, deployment, event):
            return
    step = _start if event.status == "waiting" else _compare
    with suppress(Superseded):
        try:
            if not job.out_of_attempts:
                step(job.db, event)
                return
            reason = job.why_out_of_attempts
        except DatabaseDownError:
            raise
        except Exception as error:
            reason = reason_for(error)
        with _unmoved(job.db, event) as (session, _, event):
            ledger.end_event(session, None, event, "failed", reason)


def _takes_causes(event: EventRow | None, policy: PolicyRow) -> bool:
    """Causes that arise after a snapshot are left until its event has ended.

    An automatic policy must not stall on a result that it could not judge.
    """
    if event is None or event.status == "waiting":
        return True
    return event.status == "pending" and spec_of(policy).promotion == "automatic"


def _answer_causes(
    now: DeploymentState, policy: PolicyRow, event: EventRow | None
) -> EventRow | None:
    """Open an event for new causes, or withdraw one whose causes have passed. Returns any open."""
    session, causes = now.session, find_causes(now, policy)
    if event and event.status == "pending":
        if not causes.new:
            return event
        note = "Nobody had decided when a new cause arose."
        ledger.end_event(session, None, event, "superseded", note)
        queue_review(session, now.deployment.id)
        return None
    if causes.new:
        return ledger.add_causes(session, None, policy.author_id, now.deployment, causes.new)
    if event and not causes.standing(ledger.causes_of(session, event.id)):
        note = "Its cause has passed, or the policy no longer watches for it."
        ledger.end_event(session, None, event, "withdrawn", note)
        return None
    return event


def _lost(session: Session, event: EventRow) -> bool:
    """End an event whose run has ended without a model, and say whether it has."""
    run = session.get(RunRow, event.run_id) if event.run_id else None
    if run and run.status == "failed":
        ledger.end_event(session, None, event, "failed", f"Run {run.id} failed. {run.error}")
    elif run and run.status == "cancelled":
        note = f"Run {run.id} was cancelled. {run.error or ''}".strip()
        ledger.end_event(session, None, event, "cancelled", note)
    return event.ended_at is not None


def _can_advance(session: Session, deployment: DeploymentRow, event: EventRow) -> bool:
    if event.status == "waiting":
        return event.tried != _circumstances(session, deployment, event)
    return (
        event.status == "training" and session.get_one(RunRow, event.run_id).status == "succeeded"
    )


def _circumstances(session: Session, deployment: DeploymentRow, event: EventRow) -> str:
    """What must change before it is worth trying again to start."""
    latest = select(func.max(OutcomeRow.label_id)).where(OutcomeRow.deployment_id == deployment.id)
    policy, causes = latest_policy(session, deployment.id), ledger.causes_of(session, event.id)
    told = f"{session.scalar(latest)} {deployment.version} {policy and policy.id} {len(causes)}"
    return " ".join([told, *(deployment.unkept or ())])


@contextmanager
def _unmoved(db: Database, seen: EventRow) -> Iterator[tuple[Session, DeploymentRow, EventRow]]:
    """A transaction that holds the event, provided that it is still as it was seen."""
    with db.transaction() as session:
        deployment = ledger.hold(session, seen.deployment_id)
        event = session.get_one(EventRow, seen.id)
        if event.status != seen.status:
            raise Superseded
        if not ledger.end_if_outdated(session, deployment, event):
            yield session, deployment, event
            if event.ended_at is not None:
                queue_review(session, deployment.id)
            return
    raise Superseded


def _start(db: Database, seen: EventRow) -> None:
    try:
        with db.transaction() as session:
            # The labels, their tallies and the weights must all be of one instant.
            session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            now = DeploymentState(
                session, db.settings, session.get_one(DeploymentRow, seen.deployment_id)
            )
            tried, erased = _circumstances(session, now.deployment, seen), latest_erasure(session)
            policy = latest_policy(session, seen.deployment_id)
            causes = ledger.causes_of(session, seen.id)
            standing = find_causes(now, policy).standing(causes)
            taken = take_snapshot(now, spec_of(policy), causes, standing)
            profiles, origin = now.profiles, now.origin
    except TooEarlyError as lack:
        with _unmoved(db, seen) as (_, _, event):
            event.note, event.tried = str(lack), tried
        return

    snapshot, name = taken.snapshot, f"{now.deployment.name[:170]}: labelled cases"
    new = NewDataset(name, snapshot.dataset, preview_snapshot(snapshot.dataset, name, db.settings))
    with _unmoved(db, seen) as (session, deployment, event):
        hold_off_erasure(session)
        if deployment.version != now.deployment.version or latest_erasure(session) != erased:
            queue_review(session, deployment.id)
            return
        actor = f"Demur, for {event.author}"
        caller = Caller(db, event.author_id, actor, "member", {}, event.team_id)
        stored = add_dataset(session, caller, new)
        title = f"{deployment.name[:170]}: retraining {event.id}"
        run = add_experiment(
            session,
            caller,
            title,
            stored,
            new.dataset,
            profiles,
            snapshot.spec,
            latest=snapshot.held_out,
        )
        if taken.data.unlabelled:
            run.tags = ["biased window"]
            record(session, None, Action.ANNOTATED, run, tags=run.tags, notes="")
        event.status, event.note, event.tried = "training", "", None
        event.labelled, event.version = taken.labelled, deployment.version
        event.policy_id, event.origin_run_id = policy.id if policy else None, origin.id
        event.dataset_id, event.run_id = stored.id, run.id
        event.data = taken.data.model_dump(mode="json")
        record(
            session,
            None,
            Action.SUBMITTED,
            event,
            dataset_id=stored.id,
            run_id=run.id,
            origin_run_id=origin.id,
            policy_id=event.policy_id,
            version=event.version,
            labelled=event.labelled,
            data=event.data,
        )


def _compare(db: Database, seen: EventRow) -> None:
    with db.transaction() as session:
        challenger_id, comparison = compare_models(session, seen)
    with _unmoved(db, seen) as (session, deployment, event):
        event.challenger_id = challenger_id
        better = store_comparison(session, event, comparison)
        if _is_automatic(session, event) and better is not None and not labels_due(session, event):
            _decide(session, deployment, event, better, event.note)
            return
        event.status = "pending"
        if not _waits_for_shadow(session, event):
            notify(session, about_challenger(deployment, event))


def _is_automatic(session: Session, event: EventRow) -> bool:
    return policy_of(session, event).promotion == "automatic" and not binds(session, event)


def _waits_for_shadow(session: Session, event: EventRow) -> bool:
    """Whether the policy will decide by itself, once the shadow has the labels."""
    if event.status != "pending" or Challenge.model_validate(event.comparison).challenger_misses:
        return False
    return _is_automatic(session, event) and labels_due(session, event) > 0


def _follow_shadow(now: DeploymentState, event: EventRow) -> bool:
    """Decide, or wait for labels. False if the shadow is stuck, which people are told once."""
    session = now.session
    if (shadow := shadow_of(session, now.settings, event)) is None:
        return False
    enough = shadow.labelled >= labels_due(session, event)
    if enough and shadow.comparison:
        stale = SnapshotData.model_validate(event.data).stale
        better, why = judge(shadow.comparison, policy_of(session, event).evidence, stale=stale)
        if better is not None:
            _decide(session, now.deployment, event, better, f"{shadow.summary} {why}")
            queue_review(session, now.deployment.id)
            return True
    overdue = datetime.now(UTC) - shadow.since > _LONGEST_SHADOW
    if not (shadow.fault or overdue or (enough and shadow.comparison)):
        return True
    if event.tried != _TOLD:
        event.tried = _TOLD
        notify(session, about_stuck_shadow(now.deployment, event, shadow.summary))
    return False


def _decide(
    session: Session, deployment: DeploymentRow, event: EventRow, better: bool, why: str
) -> None:
    if better:
        ledger.promote(session, None, deployment, event, why)
    else:
        ledger.end_event(session, None, event, "kept", why)
