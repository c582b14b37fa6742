"""Working through a queue: taking a case, then answering or skipping it, and undoing an answer.

Each step names its case, so one that is sent twice or late never touches another case.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.errors import ConflictError, InputError, NotFoundError
from demur.reviewing.queues import Review, last_review
from demur.reviewing.requests import ReviewSpec
from demur.reviewing.tables import AnswerRow, ClaimRow, SkipRow
from demur.reviewing.waiting import next_free
from demur.serving.deployments import Reference, find_deployment
from demur.serving.labelled import label_names
from demur.serving.labels import add_labels, hold_labels, latest_label, spelt, withdraw_label
from demur.serving.live import version_model
from demur.serving.tables import DeploymentRow, LabelRow, PredictionRow
from demur.store.database import lock
from demur.values import tidy
from demur.wording import quoted

LEASE = timedelta(minutes=15)
UNDO_DEPTH = 10
"""So many of a person's latest answers in a queue can be undone, one after another."""


class NewClassError(InputError):
    """The answer may be a slip, so it needs `new_class`."""


class Answered(Review):
    warnings: list[str]


def take(caller: Caller, reference: Reference) -> int | None:
    """Hold the next case, or renew the lease of the one that is held. Returns its prediction's id.

    None means that no case is free for the caller.
    """
    with _in_queue(caller, reference) as (session, deployment):
        own = ClaimRow.of(deployment.id, caller.user_id)
        labelled = latest_label(ClaimRow.prediction_id).is_not(None)
        session.execute(delete(ClaimRow).where(own, labelled))
        held = select(ClaimRow.prediction_id).where(own).order_by(ClaimRow.expires_at.desc())
        found = session.scalar(held.limit(1)) or next_free(session, deployment.id, caller.user_id)
        if found:
            _claim(session, caller, deployment, found)
        return found


def answer(caller: Caller, reference: Reference, prediction_id: int, spec: ReviewSpec) -> Answered:
    """Label a case that the caller holds. The same answer again changes nothing."""
    with _in_queue(caller, reference) as (session, deployment):
        case = _case(session, deployment, prediction_id)
        if case.case_id is None:
            raise ConflictError("That case has been erased, so nothing was saved.")
        if not tidy(spec.label):
            raise InputError("No class was given, so nothing was saved.")
        hold_labels(session, deployment.id)
        key = deployment.id, caller.user_id, case.id
        label, warnings = spelt(session, deployment, case.version, spec.label), []
        current, earlier = _label_row(session, case.id), session.get(AnswerRow, key)
        if current is None or current.label is None:
            _require_claim(session, key, label)
            if not spec.new_class:
                _require_known(session, deployment, label)
            pairs = [(case.case_id, label)]
            warnings = add_labels(session, caller, deployment, pairs, correct=False).warnings
            _release(session, key)
            _remember(session, caller, deployment, case.id)
        elif earlier is None or earlier.label_id != current.id:
            raise ConflictError(
                f"That case got a label meanwhile, so your {quoted(label)} was not saved."
            )
        elif current.label != label:
            raise ConflictError(
                f"You have already answered {quoted(current.label)} for case "
                f"{quoted(case.case_id)}, so {quoted(label)} was not saved. Undo that answer to "
                "change it."
            )
        return Answered(
            id=case.case_id,
            prediction_id=case.id,
            spot_check=not case.rejected,
            label=label,
            predicted=case.predicted if case.rejected else None,
            warnings=warnings,
        )


def skip(caller: Caller, reference: Reference, prediction_id: int) -> None:
    """Free a held case for the others, and keep it from the caller. Any other is left alone."""
    with _in_queue(caller, reference) as (session, deployment):
        key = deployment.id, caller.user_id, _case(session, deployment, prediction_id).id
        if _release(session, key):
            own = SkipRow.of(deployment.id, caller.user_id)
            labelled = latest_label(SkipRow.prediction_id).is_not(None)
            session.execute(delete(SkipRow).where(own, labelled))
            session.execute(insert(SkipRow).values(key).on_conflict_do_nothing())


def restore_skipped(caller: Caller, reference: Reference) -> None:
    """Have the cases that the caller skipped offered to them again."""
    with _in_queue(caller, reference) as (session, deployment):
        session.execute(delete(SkipRow).where(SkipRow.of(deployment.id, caller.user_id)))


def undo(caller: Caller, reference: Reference, prediction_id: int) -> None:
    """Withdraw the caller's latest answer, and give them its case again.

    An answer never replaces a label, so the case is left with none.
    """
    with _in_queue(caller, reference) as (session, deployment):
        case = _case(session, deployment, prediction_id)
        hold_labels(session, deployment.id)
        key = deployment.id, caller.user_id, case.id
        current, given = _label_row(session, case.id), session.get(AnswerRow, key)
        if current and current.label is None and session.get(ClaimRow, key):
            return  # It is undone already.
        if given and current and current.id != given.label_id:
            raise ConflictError("That case's label has been corrected since, so it stays.")
        last = last_review(session, deployment.id, caller.user_id)
        if last is None or last.prediction_id != case.id:
            raise ConflictError(
                "Only your own latest answer can be undone, within an hour. To change another "
                "label, a member of the team corrects it on the case's page."
            )
        withdraw_label(session, caller, deployment.id, case.id)
        session.delete(given)
        _claim(session, caller, deployment, case.id)


@contextmanager
def _in_queue(caller: Caller, reference: Reference) -> Iterator[tuple[Session, DeploymentRow]]:
    """A transaction in which nobody else takes or frees any of the deployment's cases."""
    caller.refuse_auditor()
    with caller.db.transaction() as session:
        deployment = find_deployment(session, caller, reference)
        lock(session, "reviews", deployment.id)
        yield session, deployment


def _case(session: Session, deployment: DeploymentRow, prediction_id: int) -> PredictionRow:
    case = session.get(PredictionRow, prediction_id)
    if case is None or case.deployment_id != deployment.id:
        raise NotFoundError(f"{deployment.name!r} has no prediction {prediction_id}.")
    return case


def _label_row(session: Session, prediction_id: int) -> LabelRow | None:
    history = select(LabelRow).filter_by(prediction_id=prediction_id)
    return session.scalar(history.order_by(LabelRow.id.desc()).limit(1))


def _claim(session: Session, caller: Caller, deployment: DeploymentRow, prediction_id: int) -> None:
    lease = {"user_id": caller.user_id, "expires_at": func.clock_timestamp() + LEASE}
    claim = insert(ClaimRow).values(
        deployment_id=deployment.id, prediction_id=prediction_id, **lease
    )
    session.execute(claim.on_conflict_do_update(index_elements=["prediction_id"], set_=lease))


def _require_claim(session: Session, key: tuple[int, int, int], label: str) -> None:
    if session.get(ClaimRow, key) is None:
        raise ConflictError(
            f"You do not hold that case, so your {quoted(label)} was not saved. A case goes to "
            f"someone else when you skip it, or leave it for {LEASE.seconds // 60} minutes."
        )


def _require_known(session: Session, deployment: DeploymentRow, label: str) -> None:
    known = version_model(session, deployment.id, deployment.version).classes
    if label not in known and label not in label_names(session, deployment.id):
        raise NewClassError(
            f"The model has no class {quoted(label)}, so nothing was saved. Correct it, or confirm "
            "that it is a new class."
        )


def _release(session: Session, key: tuple[int, int, int]) -> bool:
    """End a claim, and say whether there was one."""
    if claim := session.get(ClaimRow, key):
        session.delete(claim)
    return claim is not None


def _remember(
    session: Session, caller: Caller, deployment: DeploymentRow, prediction_id: int
) -> None:
    """Note the case's new label as the caller's latest answer, and forget their oldest."""
    own = AnswerRow.of(deployment.id, caller.user_id)
    latest = select(AnswerRow.label_id).where(own).order_by(AnswerRow.label_id.desc())
    forgotten = AnswerRow.label_id.in_(latest.offset(UNDO_DEPTH - 1).correlate(None))
    session.execute(
        delete(AnswerRow).where(own, forgotten | (AnswerRow.prediction_id == prediction_id))
    )
    label_id = select(func.max(LabelRow.id)).filter_by(prediction_id=prediction_id)
    key = deployment.id, caller.user_id, prediction_id
    session.execute(insert(AnswerRow).values((*key, label_id.scalar_subquery())))
