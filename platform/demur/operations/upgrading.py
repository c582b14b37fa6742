"""What an upgrade works out from the stored record, once the tables are in place.

It changes no sealed row. Each figure that it adds is sealed by an event of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

import structlog
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from demur.experiment.performance import measure, score_bands
from demur.retraining.comparing import compare_models, store_comparison
from demur.retraining.tables import EventRow
from demur.runs.execution import RunInputs, load_inputs
from demur.runs.models import scored_rows, scoring_model
from demur.runs.tables import ModelRow, RunRow, ValuationRow
from demur.runs.valuations import new_valuation
from demur.serving.settling import count_again
from demur.serving.tables import DeploymentRow, VersionRow
from demur.store.audit import Action, record

log = structlog.get_logger()


def complete_record(session: Session) -> None:
    """Value each model that lacks a valuation, with its cases and any approval that waits on it."""
    unvalued = ModelRow.delivered.is_(None)
    serving_them = select(VersionRow.deployment_id).join(ModelRow).where(unvalued)
    deployments = session.scalars(
        select(DeploymentRow).where(DeploymentRow.id.in_(serving_them))
    ).all()
    models = select(ModelRow.run_id, ModelRow.id).where(unvalued).order_by(ModelRow.run_id)
    for run_id, own in groupby(session.execute(models).all(), lambda row: row.run_id):
        valuations = []
        with _unless_damaged(session, run=run_id):
            inputs = load_inputs(session, session.get_one(RunRow, run_id))
            rows = [session.get_one(ModelRow, row.id) for row in own]
            valuations = [(row, _valuation(session, row, inputs)) for row in rows]
        for row, valuation in valuations:
            session.add(valuation)
            record(session, None, Action.VALUED, row, seals=[valuation])
    for deployment in deployments:
        with _unless_damaged(session, deployment=deployment.id):
            count_again(session, deployment)
    by_expected_utility = EventRow.comparison["measure"].is_(None)
    for event in session.scalars(
        select(EventRow).filter_by(status="pending").where(by_expected_utility)
    ).all():
        with _unless_damaged(session, retraining_event=event.id):
            store_comparison(session, event, compare_models(session, event)[1])


def _valuation(session: Session, row: ModelRow, inputs: RunInputs) -> ValuationRow:
    model, scored = scoring_model(session, row), scored_rows(session, row, inputs)
    performance = measure(model, scored, inputs.dataset, inputs.split, inputs.spec)
    bands = score_bands(model, scored, inputs.dataset, inputs.spec)
    return new_valuation(row, model, performance, bands)


@contextmanager
def _unless_damaged(session: Session, **what: int) -> Iterator[None]:
    """One damaged run must not keep the rest from opening. The next upgrade tries it again."""
    try:
        with session.begin_nested():
            yield
    except OperationalError:
        raise
    except Exception as error:
        log.warning("too damaged to value; run `demur audit verify`", **what, error=repr(error))
