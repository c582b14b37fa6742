"""Sharing a large search among all workers, as one queue job for each shard.

A run or a replay that reaches such a search stores its problem, queues the shards, and gives its
worker up. The last shard queues it again; it computes its way back to the same problem, and now
finds the answers. So nothing waits on a worker, and an interrupted search loses one shard at most.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from tempfile import TemporaryFile

import numpy as np
from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from demur.method.monitor import Monitor
from demur.method.search.problems import Problem, problem_from_arrays
from demur.method.search.shards import Shard, ShardResult
from demur.store.blobs import CHUNK_BYTES
from demur.store.database import Database, DatabaseDownError, through_outages
from demur.store.queue import enqueue, has_job
from demur.store.rows import Work, tables_of
from demur.work import attempts
from demur.work.jobs import SCORE_SHARD
from demur.work.tables import PartKind, SharedPart

# Below this, a search ends sooner than it could be shared or resumed.
FEWEST_SHARDS = 8

# Taking a job from a queue that has suddenly grown costs the square of its length. So a search
# queues this many shards, and each one that is saved queues another.
QUEUED_SHARDS = 256


@dataclass(frozen=True)
class _Search:
    """Names one search of one piece of work, so that a replay never sees its run's answers."""

    work: str
    work_id: int
    digest: str

    def add(self, session: Session, kind: PartKind, position: int, content: bytes) -> None:
        part = {"kind": kind, "position": position, "content": content}
        session.execute(insert(SharedPart), asdict(self) | part)

    def count(self, session: Session, kind: PartKind, **which: int) -> int:
        query = select(func.count(SharedPart.position)).filter_by(**asdict(self), kind=kind)
        return session.scalars(query.filter_by(**which)).one()

    def read(self, db: Database, kind: PartKind) -> Iterator[bytes]:
        query = select(SharedPart.content).filter_by(**asdict(self), kind=kind)
        query = query.order_by(SharedPart.position).execution_options(yield_per=4)
        with db.transaction() as session:
            yield from session.scalars(query)

    def owner(self, session: Session) -> Work | None:
        """The work, locked, unless it has ended."""
        return session.scalar(attempts.unfinished(tables_of(Work)[self.work], self.work_id))


class SharingMonitor(attempts.AttemptMonitor):
    def run_shards(self, problem: Problem, shards: Sequence[Shard]) -> Iterable[ShardResult]:
        if len(shards) < FEWEST_SHARDS:
            return super().run_shards(problem, shards)
        search = _Search(self.attempt.row.__tablename__, self.attempt.row.id, problem.digest)
        with self.attempt.storing() as session:
            if not search.count(session, "problem"):
                _share(session, search, problem, shards)
            row = self.attempt.own(session)
            if (done := search.count(session, "result")) < len(shards):
                attempts.show_progress(row, self.stage, done / len(shards))
        if done < len(shards):
            raise attempts.Superseded
        results = list(search.read(self.attempt.job.db, "result"))
        return (ShardResult.from_arrays(dict(np.load(io.BytesIO(each)))) for each in results)


@SCORE_SHARD.done_by
def score_shared_shard(
    job: attempts.Job, work: str, work_id: int, digest: str, shards: int, **bounds: int
) -> None:
    search = _Search(work, work_id, digest)
    shard = Shard(bounds["start"], bounds["stop"], bool(bounds["keep_best"]))
    with job.db.transaction() as session:
        wanted = search.owner(session) and not search.count(session, "result", position=shard.start)
    if wanted:
        _score(job, search, shard, shards)
    with job.db.transaction() as session:
        if not session.scalar(select(has_job(SCORE_SHARD, "todo"))):
            _problem.cache_clear()


def _share(session: Session, search: _Search, problem: Problem, shards: Sequence[Shard]) -> None:
    with TemporaryFile() as file:  # A problem may take much of the memory, so it is never copied.
        np.savez(file, allow_pickle=False, **problem.to_arrays())
        file.seek(0)
        for position, chunk in enumerate(iter(partial(file.read, CHUNK_BYTES), b"")):
            search.add(session, "problem", position, chunk)
    _queue(session, search, shards[:QUEUED_SHARDS], len(shards))


def _queue(session: Session, search: _Search, shards: Sequence[Shard], in_all: int) -> None:
    """The shards of a smaller search go first."""
    each = (asdict(search) | {"shards": in_all} | asdict(shard) for shard in shards)
    enqueue(session, SCORE_SHARD, *each, demoted_by=in_all)


@lru_cache(maxsize=1)
def _problem(db: Database, search: _Search) -> Problem:
    with TemporaryFile() as file:
        file.writelines(search.read(db, "problem"))
        file.seek(0)
        return problem_from_arrays(dict(np.load(file)))


def _score(job: attempts.Job, search: _Search, shard: Shard, shards: int) -> None:
    failure = None
    if not job.out_of_attempts:
        try:
            here = Monitor(job.db.settings.threads)
            (result,) = here.run_shards(_problem(job.db, search), [shard])
        except DatabaseDownError:
            raise
        except Exception as error:
            failure = error
        else:
            through_outages()(partial(_save, job.db, search, result, shards))
            return
    with job.db.transaction() as session:
        if row := search.owner(session):  # Otherwise it was cancelled, and took its problem along.
            reason = attempts.reason_for(failure) if failure else job.why_out_of_attempts
            attempts.finish(session, None, row, "failed", error=reason)


def _save(db: Database, search: _Search, result: ShardResult, shards: int) -> None:
    file, start = io.BytesIO(), result.shard.start
    save = np.savez_compressed if result.shard.keep_best else np.savez  # Histograms are sparse.
    save(file, allow_pickle=False, **result.to_arrays())
    with db.transaction() as session:
        row = search.owner(session)
        if row is None or search.count(session, "result", position=start):
            return
        search.add(session, "result", start, file.getvalue())
        if (later := result.shard.later(QUEUED_SHARDS)).stop <= shards * len(later):
            _queue(session, search, [later], shards)
        done = search.count(session, "result")
        attempts.show_progress(row, row.stage or "Searching", done / shards)
        if done == shards:
            attempts.queue_work(session, row)
