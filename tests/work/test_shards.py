"""Large searches through the real queue, with shards made tiny."""

import pytest
from sqlalchemy import func, select

from demur.audit.verifications import execute_verification, get_verification, verify_run
from demur.method.search import shards as planning
from demur.runs.runs import get_run
from demur.runs.searches import list_searches
from demur.store.queue import jobs
from demur.work import shards
from demur.work.attempts import Job
from demur.work.jobs import SCORE_SHARD
from demur.work.tables import SharedPart
from tests.support.data import blobs, finished_run, submit, work


@pytest.fixture
def scored(monkeypatch):
    """Each shard's job, in order. A search of 11 features has 8, and one of 12 has 16."""
    monkeypatch.setattr(planning, "SHARD_WORK", 1)
    monkeypatch.setattr(planning, "MIN_SHARD_SUBSETS", 2**8)
    monkeypatch.setattr(shards, "CHUNK_BYTES", 1000)
    seen = []

    def score(job, **arguments):
        seen.append((arguments["work"], arguments["work_id"]))
        shards.score_shared_shard(job, **arguments)

    monkeypatch.setattr(SCORE_SHARD, "service", score)
    return seen


def parts(db):
    with db.transaction() as session:
        return session.scalars(select(SharedPart.kind)).all()


def test_a_replay_scores_its_own_shards_after_those_of_a_smaller_search(admin, scored, monkeypatch):
    with monkeypatch.context() as unshared:
        unshared.setattr(shards, "FEWEST_SHARDS", 100)
        wide = finished_run(admin, blobs(100, features=12), gate="threshold").id
    replay = verify_run(admin, wide).id
    execute_verification(Job(admin.db), replay)
    assert parts(admin.db).count("problem") > 1
    narrower = submit(admin, blobs(100, features=11), gate="threshold")

    work(admin.db)

    assert scored == [("runs", narrower)] * 8 + [("verifications", replay)] * 16
    result = get_verification(admin, replay)
    assert (result.matches, result.evaluations) == (True, 2**12 - 1)
    assert get_run(admin, narrower).finished_at < result.finished_at
    assert (parts(admin.db), shards._problem.cache_info().currsize) == ([], 0)


def test_a_search_keeps_only_a_few_of_its_shards_in_the_queue(admin, scored, monkeypatch):
    waiting, score = [], SCORE_SHARD.service

    def count_and_score(job, **arguments):
        with job.db.transaction() as session:
            waiting.append(
                session.scalar(select(func.count(jobs.c.id)).filter_by(task_name="score_shard"))
            )
        score(job, **arguments)
        score(job, **arguments)  # A job that runs twice queues nothing more.

    monkeypatch.setattr(shards, "QUEUED_SHARDS", 3)
    monkeypatch.setattr(SCORE_SHARD, "service", count_and_score)
    run = finished_run(admin, blobs(100, features=11), gate="threshold")

    assert waiting == [3, 3, 3, 3, 3, 3, 2, 1]
    assert list_searches(admin, run.id)[0].evaluated == 2**11 - 1


def test_a_shard_that_fails_ends_its_run_and_the_other_shards(admin, scored, monkeypatch):
    tried = []
    monkeypatch.setattr(shards, "problem_from_arrays", lambda _: tried.append(1) or 1 / 0)
    run_id = submit(admin, blobs(100, features=11), gate="threshold")

    work(admin.db)

    run = get_run(admin, run_id)
    assert (run.status, "ZeroDivisionError" in run.error) == ("failed", True)
    assert (len(scored), tried, parts(admin.db)) == (8, [1], [])
