import sqlalchemy as sa
from sqlalchemy.orm import Mapped, column_property, mapped_column

from demur.store import rows


def _runs_that_are(sweep_id: Mapped[int], *statuses: rows.Status) -> Mapped[int]:
    runs = sa.table("runs", sa.column("sweep_id"), sa.column("status")).alias()
    own = sa.select(sa.func.count()).where(runs.c.sweep_id == sweep_id, runs.c.status.in_(statuses))
    return column_property(own.correlate_except(runs).scalar_subquery())


class SweepRow(rows.Work):
    """Its runs do the work. Its own job waits for the last of them, and then ranks them."""

    __tablename__ = "sweeps"

    id: Mapped[rows.Id] = mapped_column(sort_order=-2)
    name: Mapped[str]
    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), index=True)
    profile_ids: Mapped[list[int]]
    spec: Mapped[rows.Json]
    plan: Mapped[rows.Json]
    runs: Mapped[int]
    result: Mapped[rows.Json | None]
    # The models that won, repeated from the result so that a query can find them.
    winner_ids: Mapped[list[int] | None]

    dataset: Mapped[str] = rows.name_in("datasets", dataset_id)
    runs_queued: Mapped[int] = _runs_that_are(id, "queued")
    runs_running: Mapped[int] = _runs_that_are(id, "running")
    runs_succeeded: Mapped[int] = _runs_that_are(id, "succeeded")
    runs_failed: Mapped[int] = _runs_that_are(id, "failed")
