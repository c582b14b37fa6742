"""A replay's large search, which keeps each finished shard and gives way to waiting runs.

A run's search is shared among workers instead: see `demur.services.shards`.
"""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Text, cast, delete, exists, func, select

from demur.method.search.problems import Problem
from demur.method.search.shards import Shard, ShardResult
from demur.services.shards import FEWEST_SHARDS, pack, unpack
from demur.services.work import AttemptMonitor, Interrupted
from demur.store.database import Database
from demur.store.queue import Task, jobs
from demur.store.tables.base import UNFINISHED
from demur.store.tables.verifications import ReplayedShard, VerificationRow

_MORE_URGENT = [
    task.job_name
    for task in Task
    if task.lane == Task.VERIFY_RUN.lane and task.priority > Task.VERIFY_RUN.priority
]


class YieldingMonitor(AttemptMonitor):
    def run_shards(self, problem: Problem, shards: Sequence[Shard]) -> Iterable[ShardResult]:
        if len(shards) < FEWEST_SHARDS:
            return super().run_shards(problem, shards)
        return self._resume(problem, shards)

    def _resume(self, problem: Problem, shards: Sequence[Shard]) -> Iterator[ShardResult]:
        """It gives way only after a new shard, so that it ends however busy the queue is."""
        db, search = self.attempt.job.db, (self.attempt.row.id, problem.digest)
        for shard in shards:
            with db.transaction() as session:
                kept = session.get(ReplayedShard, (*search, shard.start))
            if kept:
                yield ShardResult.from_arrays(unpack(kept.result))
                continue
            (result,) = super().run_shards(problem, [shard])
            with self.attempt.owning() as (session, _):
                key = {"verification_id": search[0], "problem": search[1], "start": shard.start}
                session.add(ReplayedShard(**key, result=pack(result.to_arrays())))
            if _others_wait(db):
                raise Interrupted
            yield result


def drop_shards_of_ended_replay(db: Database, verification_id: int) -> None:
    own = VerificationRow.id == verification_id
    ended = exists().where(own, VerificationRow.status.not_in(UNFINISHED))
    with db.transaction() as session:
        session.execute(
            delete(ReplayedShard).filter_by(verification_id=verification_id).where(ended)
        )


def _others_wait(db: Database) -> bool:
    due = func.coalesce(jobs.c.scheduled_at, func.now()) <= func.now()
    waiting = exists().where(
        cast(jobs.c.status, Text) == "todo", jobs.c.task_name.in_(_MORE_URGENT), due
    )
    with db.transaction() as session:
        return bool(session.scalar(select(waiting)))
