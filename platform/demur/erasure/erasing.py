"""Carrying an erasure out. All that is in the database goes in one transaction, or nothing does."""

from collections.abc import Sequence

from sqlalchemy import delete, func, select

from demur.accounts.caller import Caller
from demur.accounts.tables import SentForm
from demur.datasets.uploads import discard_holding
from demur.erasure.erasures import Erasure, cancelled_work, get_erasure
from demur.erasure.finding import plan_for
from demur.erasure.holds import holds_against
from demur.erasure.jobs import FINISH_ERASURE, LIST_ERASURE
from demur.erasure.plans import Plan
from demur.erasure.requests import ErasureSpec
from demur.erasure.rewriting import Rewriting
from demur.erasure.row_numbers import as_ranges
from demur.erasure.tables import ErasureRow
from demur.errors import ConflictError
from demur.reviewing.tables import AnswerRow, ClaimRow
from demur.runs.hooks import run_job_ended
from demur.runs.tables import RunRow
from demur.serving.erasing import erase_parts, parts_digest
from demur.serving.tables import Part
from demur.store.audit import create
from demur.store.database import among
from demur.store.erasing import begin_erasure
from demur.store.queue import enqueue
from demur.work.attempts import finish


def erase(caller: Caller, spec: ErasureSpec) -> Erasure:
    caller.require_administrator()
    with caller.writing() as session:
        begin_erasure(session)
        plan = plan_for(session, caller, spec)
        refuse_if_held(plan)
        notes = [*plan.all_notes(), *cancelled_work(plan)]
        row = carry_out(plan, caller, spec.reason, spec.telling_ids)
    return get_erasure(caller, row.id).model_copy(update={"unknown": plan.unknown, "notes": notes})


def refuse_if_held(plan: Plan) -> None:
    if holds := " ".join(holds_against(plan)):
        raise ConflictError(f"{holds} Nothing was erased. An administrator can lift a hold.")


def carry_out(
    plan: Plan, caller: Caller | None, reason: str, ids: Sequence[str] = ()
) -> ErasureRow:
    """Erase what a plan has found, within `begin_erasure`. An expiry has no caller."""
    session, deployment, is_expiry = plan.session, plan.deployment, plan.kind == "expiry"
    erasure_id = session.scalars(select(func.nextval("erasures_id_seq"))).one()
    for work in plan.unfinished_work():
        finish(
            session, caller, work, "cancelled", error=f"Erasure {erasure_id} took some of its rows."
        )
        if isinstance(work, RunRow):
            run_job_ended(session, work.id)
    (rewriting := Rewriting(plan, caller, erasure_id)).carry_out()
    if deployment:  # Last, since the counting of its new cases waits for this.
        parts: list[Part] = ["inputs"] if is_expiry else ["inputs", "id"]
        erase_parts(session, deployment, erasure_id, plan.cases, parts)
        for table in (ClaimRow,) if is_expiry else (ClaimRow, AnswerRow):
            own = delete(table).filter_by(deployment_id=deployment.id)
            session.execute(own.where(among(table.prediction_id, plan.cases)))
    row = ErasureRow(
        id=erasure_id,
        team_id=plan.team_id,
        author_id=caller.user_id if caller else deployment and deployment.author_id,
        kind=plan.kind,
        reason=reason,
        deployment_id=deployment and deployment.id,
        dataset_id=plan.dataset and plan.dataset.id,
        cases=len(plan.cases),
        parts_digest=parts_digest(session, erasure_id),
        rows={str(key): as_ranges(rows.chosen) for key, rows in sorted(plan.found.items())},
        learned_by=[] if is_expiry else plan.learned_by(),
        rewritten_models=rewriting.models,
    )
    create(session, caller, row, kind=row.kind, reason=reason, cases=row.cases)
    if caller:
        # The pages that are kept for a reload are encrypted, so any of them may show the data.
        session.execute(delete(SentForm).where(SentForm.response.is_not(None)))
        discard_holding(caller.db.settings, rewriting.dropped, ids)
        enqueue(session, LIST_ERASURE, {"erasure_id": erasure_id})
    if rewriting.models:
        enqueue(session, FINISH_ERASURE, {"erasure_id": erasure_id})
    return row
