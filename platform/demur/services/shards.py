"""Sharing a large search among all workers, as one queue job for each shard.

A run that reaches such a search stores its problem, queues the shards, and gives its worker up.
The last shard queues the run again, which computes its way back to the same problem and now finds
the answers. So nothing waits on a worker, and an interrupted search loses one shard at most.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache, partial

import numpy as np
from sqlalchemy import delete, exists, func, insert, select
from sqlalchemy.orm import Session

from demur.method.monitor import Monitor
from demur.method.search.exhaustive import score_shard
from demur.method.search.problems import Arrays, Problem, problem_from_arrays
from demur.method.search.shards import Shard, ShardResult
from demur.services.work import (
    AttemptMonitor,
    Job,
    Superseded,
    finish,
    reason_for,
    show_progress,
    unfinished,
)
from demur.store.database import Database, DatabaseDownError, through_outages
from demur.store.queue import Task, enqueue
from demur.store.tables.base import UNFINISHED
from demur.store.tables.runs import RunRow
from demur.store.tables.searches import ShardRow, SharedProblem

# Below this, a search ends sooner than it could be shared or resumed.
FEWEST_SHARDS = 8
# Above this, the copies made to send a problem would multiply the memory that its run needs.
_MOST_BYTES = 2**28


class SharingMonitor(AttemptMonitor):
    def run_shards(self, problem: Problem, shards: Sequence[Shard]) -> Iterable[ShardResult]:
        if len(shards) < FEWEST_SHARDS or problem.terms.nbytes > _MOST_BYTES:
            return super().run_shards(problem, shards)
        with self.attempt.owning() as (session, run):
            known = select(SharedProblem.id).filter_by(run_id=run.id, digest=problem.digest)
            problem_id = session.scalar(known) or _share(session, run.id, problem, shards)
            if (done := _count_done(session, problem_id)) < len(shards):
                show_progress(run, self.stage, done / len(shards))
        if done < len(shards):
            raise Superseded
        return _results(self.attempt.job.db, problem_id)


def score_shared_shard(job: Job, run_id: int, problem_id: int, position: int) -> None:
    drop_shards_of_ended_run(job.db, run_id)
    with job.db.transaction() as session:
        row = session.get(ShardRow, (problem_id, position))
    if row is None or row.result is not None:
        return
    if job.hopeless:
        _fail(job.db, run_id, job.why_hopeless)
        return
    try:
        threads = Monitor(job.db.settings.threads).threads
        result = score_shard(_problem(job.db, problem_id), Shard(**row.shard), threads)
    except DatabaseDownError:
        raise
    except Exception as error:
        _fail(job.db, run_id, reason_for(error))
    else:
        through_outages()(partial(_save, job.db, run_id, row, pack(result.to_arrays())))


def drop_shards_of_ended_run(db: Database, run_id: int) -> None:
    ended = exists().where(RunRow.id == run_id, RunRow.status.not_in(UNFINISHED))
    with db.transaction() as session:
        session.execute(delete(SharedProblem).where(SharedProblem.run_id == run_id, ended))


def _share(session: Session, run_id: int, problem: Problem, shards: Sequence[Shard]) -> int:
    shared = SharedProblem(
        run_id=run_id, digest=problem.digest, shards=len(shards), content=pack(problem.to_arrays())
    )
    session.add(shared)
    session.flush()
    keys = [{"problem_id": shared.id, "position": position} for position in range(len(shards))]
    rows = [key | {"shard": asdict(shard)} for key, shard in zip(keys, shards, strict=True)]
    session.execute(insert(ShardRow), rows)
    enqueue(session, Task.SCORE_SHARD, *({"run_id": run_id, **key} for key in keys))
    return shared.id


def _save(db: Database, run_id: int, shard: ShardRow, result: bytes) -> None:
    with db.transaction() as session:
        run = session.scalar(unfinished(RunRow, run_id))
        row = session.get(ShardRow, (shard.problem_id, shard.position))
        if run is None or row is None or row.result is not None:
            return
        row.result = result
        done = _count_done(session, row.problem_id)
        total = session.scalars(select(SharedProblem.shards).filter_by(id=row.problem_id)).one()
        show_progress(run, run.stage or "Searching", done / total)
        if done == total:
            enqueue(session, Task.EXECUTE_RUN, {"run_id": run_id})


def _fail(db: Database, run_id: int, reason: str) -> None:
    with db.transaction() as session:
        if run := session.scalar(unfinished(RunRow, run_id)):
            finish(session, None, run, "failed", error=reason)
    drop_shards_of_ended_run(db, run_id)


def _count_done(session: Session, problem_id: int) -> int:
    return session.scalars(
        select(func.count(ShardRow.result)).filter_by(problem_id=problem_id)
    ).one()


def _results(db: Database, problem_id: int) -> Iterator[ShardResult]:
    with db.transaction() as session:
        packed = session.scalars(select(ShardRow.result).filter_by(problem_id=problem_id)).all()
    return (ShardResult.from_arrays(unpack(result)) for result in packed if result)


@lru_cache(maxsize=1)
def _problem(db: Database, problem_id: int) -> Problem:
    with db.transaction() as session:
        return problem_from_arrays(unpack(session.get_one(SharedProblem, problem_id).content))


def pack(arrays: Arrays) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(content: bytes) -> Arrays:
    return dict(np.load(io.BytesIO(content)))
