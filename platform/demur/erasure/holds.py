"""Legal holds, which stop both erasure and expiry."""

from collections.abc import Iterator

from sqlalchemy import select, union

from demur.accounts.caller import Caller
from demur.datasets.tables import DatasetRow
from demur.erasure.jobs import EXPIRE_INPUTS
from demur.erasure.plans import Plan
from demur.erasure.requests import HoldSpec
from demur.errors import ConflictError
from demur.retraining.tables import EventRow
from demur.runs.tables import ModelRow, RunRow
from demur.serving.deployments import Reference, get_deployment
from demur.serving.tables import DeploymentRow, VersionRow
from demur.store.audit import Action, record
from demur.store.erasing import hold_off_erasure
from demur.store.queue import enqueue
from demur.store.views import View
from demur.wording import quoted


class Hold(View):
    hold: str | None
    """The reason for the legal hold, or null if there is none."""


def hold_deployment(caller: Caller, reference: Reference, spec: HoldSpec) -> Hold:
    """Hold its cases, its snapshots and the datasets of its models."""
    return _set(caller, DeploymentRow, get_deployment(caller, reference).id, spec)


def release_deployment(caller: Caller, reference: Reference) -> Hold:
    return _set(caller, DeploymentRow, get_deployment(caller, reference).id, None)


def hold_dataset(caller: Caller, dataset_id: int, spec: HoldSpec) -> Hold:
    return _set(caller, DatasetRow, dataset_id, spec)


def release_dataset(caller: Caller, dataset_id: int) -> Hold:
    return _set(caller, DatasetRow, dataset_id, None)


def holds_against(plan: Plan) -> Iterator[str]:
    """A sentence for each hold that covers something that the plan would erase."""
    served = select(VersionRow.deployment_id).join(ModelRow).join(RunRow)
    using = union(
        served.where(RunRow.dataset_id.in_(plan.found)),
        select(EventRow.deployment_id).where(EventRow.dataset_id.in_(plan.found)),
    )
    named = DeploymentRow.id == (plan.deployment.id if plan.deployment else 0)
    held = select(DeploymentRow).where(DeploymentRow.hold.is_not(None))
    deployments = plan.session.scalars(held.where(named | DeploymentRow.id.in_(using)))
    for row in (*deployments, *(rows.stored for rows in plan.found.values())):
        if row.hold:
            name = f"{row.noun} {row.id}, {quoted(row.name)},"
            yield f"The {name} is under a legal hold: {row.hold.rstrip('.')}."


def _set(
    caller: Caller, table: type[DeploymentRow | DatasetRow], row_id: int, spec: HoldSpec | None
) -> Hold:
    caller.require_administrator()
    with caller.writing() as session:
        hold_off_erasure(session)
        row = caller.get(session, table, row_id, lock=True)
        assert isinstance(row, DeploymentRow | DatasetRow)
        reason = spec.reason if spec else None
        if row.hold and reason and row.hold not in reason:  # Lifting one would lift the other.
            raise ConflictError(
                f"It is under a legal hold already: {row.hold.rstrip('.')}. To add a matter, "
                "give a reason that includes that one."
            )
        if row.hold != reason:
            row.hold = reason
            record(session, caller, Action.CONFIGURED, row, hold=reason)
        if isinstance(row, DeploymentRow) and row.keep_days and not reason:
            enqueue(session, EXPIRE_INPUTS, {"deployment_id": row.id})
        return Hold(hold=reason)
