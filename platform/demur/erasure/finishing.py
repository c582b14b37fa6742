"""What a worker does after an erasure, outside its transaction. Each job may be repeated."""

from sqlalchemy import text

from demur.erasure.jobs import FINISH_ERASURE, LIST_ERASURE
from demur.erasure.ledger import write_entry
from demur.erasure.tables import ErasureRow
from demur.runs.mirror import replace_copy
from demur.work.attempts import Job


@LIST_ERASURE.done_by
def list_erasure(job: Job, erasure_id: int) -> None:
    """Note it outside the database, and renew the planner's statistics, which quote values."""
    write_entry(job.db, erasure_id)
    with job.db.transaction() as session:
        if session.get_one(ErasureRow, erasure_id).cases:
            session.execute(text("ANALYZE predictions (case_id, stream)"))


@FINISH_ERASURE.done_by
def replace_mlflow_copies(job: Job, erasure_id: int) -> None:
    with job.db.transaction() as session:
        model_ids = session.get_one(ErasureRow, erasure_id).rewritten_models
    for model_id in model_ids:
        replace_copy(job.db, model_id)
