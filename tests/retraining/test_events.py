"""An event's snapshot, its decision, and all the ways in which it can end."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from itertools import count, pairwise

import numpy as np
import pytest
import sqlalchemy as sa

from demur.errors import ConflictError, ForbiddenError, NotFoundError
from demur.method.splits import Role
from demur.retraining import decisions, events, policies, progress
from demur.retraining.requests import ApprovalSpec, PolicySpec, RollbackSpec
from demur.retraining.tables import CauseRow, EventRow, PolicyRow
from demur.runs.execution import execute_run
from demur.runs.runs import get_run
from demur.runs.submission import run_again
from demur.runs.tables import RunRow
from demur.serving.deployments import get_deployment
from demur.store import chain
from demur.store.tables import AuditEvent
from demur.work import attempts as works
from demur.work.attempts import Job
from tests.support.data import blobs, finished_run, work
from tests.support.database import add_user
from tests.support.retraining import Stream
from tests.support.serving import deployed, loaded

WHY = ApprovalSpec(reason="Because.")


@pytest.fixture
def stream(stream):
    stream.policy()
    return stream


def started(stream):
    """An event whose run is queued, and has not been executed."""
    event = decisions.retrain(stream.caller, stream.id, WHY)
    progress.advance(Job(stream.db), event.id)
    return events.get_event(stream.caller, event.id)


def cases_by_role(stream, event):
    inputs = stream.inputs(event)
    frame = inputs.dataset.frame
    return [frame.iloc[inputs.split.rows(role)] for role in (Role.TRAINING, Role.HELD_OUT)]


def test_the_latest_window_is_sealed_and_weighted_by_coverage(admin, stream):
    answers = stream.send(600, lambda answer, row: answer.rejected or row % 4 == 0)

    event = stream.retrain()

    training, window = cases_by_role(stream, event)
    rejected = {answer.id: answer.rejected for answer in answers}
    first, last = (int(case[1:]) for case in window["case"].iloc[[0, -1]])
    assert max(int(case[1:]) for case in training["case"].dropna()) < first
    assert training["weight"][training["case"].isna()].tolist() == [1] * 400
    stood_for = window.groupby(window["case"].map(rejected))["weight"].sum()
    rejections = sum(answer.rejected for answer in answers[first : last + 1])
    assert stood_for.tolist() == pytest.approx([last + 1 - first - rejections, rejections])
    assert (event.data.rejected.cases, event.data.rejected.labelled) == (rejections, rejections)

    # The same figures, row by row, from the logged answers and from the challenger's own run.
    logged = [answers[int(case[1:])] for case in window["case"]]
    worth = [
        [[0, 1], [0.85, 0.35]][answer.rejected][answer.predicted == truth]
        for answer, truth in zip(logged, window["label"], strict=True)
    ]
    own, report = event.comparison.profiles[0], get_run(admin, event.run_id).models[0].report
    assert own.before.utility == pytest.approx(np.average(worth, weights=window["weight"]))
    assert own.after.utility == pytest.approx(report.expected_utility.with_gate)
    assert own.after.net_gain.value == pytest.approx(report.net_gain.held_out)


def test_no_model_has_trained_on_the_window_after_any_switch(admin, stream):
    stream.send(blobs())  # The very rows of the deployed run.
    assert "has 0. Another 400 repeat earlier rows" in stream.retrain().note

    stream.send(150, lambda answer, row: answer.rejected or row % 3)
    decisions.approve(admin, stream.events[0].id, WHY)
    decisions.roll_back(admin, "trees", RollbackSpec())
    assert "that version 3 answered, and has 0" in stream.retrain().note

    deployed(admin, get_run(admin, stream.events[0].run_id).models[0])
    fresh = stream.send(100)

    event = stream.events[1]
    training, window = cases_by_role(stream, event)
    assert (event.version, event.data.repeats, event.data.original_rows) == (4, 400, 400)
    assert window["case"].tolist() == [answer.id for answer in fresh[60:]]
    assert training["weight"].iloc[-60:].tolist() == [1] * 60
    assert training["weight"].iloc[400:-60].max() > 1


def test_nothing_is_promoted_automatically_while_a_verdict_has_no_labels(admin, stream):
    stream.policy(promotion="automatic", evidence="estimate", min_labels=30, new_labels=30)

    stream.send(300, lambda answer, row: answer.rejected)

    [event] = stream.events
    assert (event.status, event.comparison.unlabelled) == ("pending", "accepted")
    assert event.comparison.profiles[0].difference is None
    assert get_deployment(admin, "trees").version == 1
    stream.send(400)
    earlier, later = stream.events
    assert (earlier.status, later.comparison.unlabelled) == ("superseded", None)
    assert later.status in ("promoted", "kept")

    # A gain measured on rejected cases alone is no promise of what all cases will bring.
    run = get_run(admin, event.run_id)
    assert run.tags == ["biased window"]
    assert "do not cover the latest cases that the live model accepted" in run.caveat
    assert get_run(admin, run_again(admin, run.experiment_id)).caveat == run.caveat
    assert get_run(admin, later.run_id).caveat is stream.run.caveat is None
    versions = deployed(admin, run.models[0]).versions
    assert set(dict(versions[0].promised).values()) == {None}
    assert versions[-1].promised.held_out == stream.run.models[0].report.net_gain.held_out


def test_groups_streams_and_times_of_the_first_run_carry_over(admin):
    frame = blobs().assign(plot=np.arange(400) // 8 * 1.5, day=np.arange(400)[::-1] / 2)
    stream = Stream(admin, frame, group_column="plot", time_column="day", vote_window=3)
    stream.policy(max_rows=250)
    stream.send(blobs(150, seed=9).assign(plot=[f"p{row // 5}" for row in range(150)]))

    event = stream.retrain()

    inputs = stream.inputs(event)
    assert (event.status, inputs.dataset.features) == ("pending", ["x0", "x1", "x2", "x3"])
    assert inputs.dataset.frame["x0"][:100].tolist() == frame["x0"][99::-1].tolist()
    assert inputs.dataset.frame["plot"].iloc[-1] == "p29"
    assert loaded(admin.db, get_run(admin, event.run_id).models[0]).voting.window == 3


def test_who_may_decide(admin, stream):
    author, peer = (add_user(admin.db, name) for name in ("author", "peer"))
    auditor, outsider = add_user(admin.db, "a", "auditor"), add_user(admin.db, "o", team="Other")
    stream.policy(second_person=True)
    stream.send()
    event = stream.retrain(author)
    challenger = get_run(admin, event.run_id).models[0]
    with pytest.raises(ForbiddenError, match="needs a second person too"):
        policies.set_policy(author, stream.id, PolicySpec())
    policies.set_policy(admin, stream.id, PolicySpec())  # Too late for this event.
    for caller in (author, peer):
        with pytest.raises(ForbiddenError, match="did not call for that event to approve it"):
            deployed(caller, challenger)

    refusals = [(author, ForbiddenError), (auditor, ForbiddenError), (outsider, NotFoundError)]
    for caller, refusal in refusals:
        with pytest.raises(refusal):
            decisions.approve(caller, event.id, WHY)
    with pytest.raises(ConflictError, match="still pending"):
        stream.retrain()
    assert events.list_events(outsider).total == 0

    done = decisions.approve(peer, event.id, WHY)
    assert (done.status, done.author, done.decider) == ("promoted", "author", "peer")
    assert get_deployment(admin, "trees").versions[0].author == "peer"
    with pytest.raises(ConflictError, match="already ended"):
        decisions.decline(peer, event.id, WHY)
    decisions.roll_back(author, "trees", RollbackSpec())
    assert deployed(author, challenger).version == 4


def test_ten_at_once_make_one_event_one_promotion_and_ten_policies(admin, stream):
    def ten(call):
        def attempt(number):
            with suppress(ConflictError):
                return call(number)

        with ThreadPoolExecutor(10) as pool:
            return list(filter(None, pool.map(attempt, range(10))))

    made = ten(lambda n: policies.set_policy(admin, "trees", PolicySpec(min_labels=20 + n)))
    assert sorted(policy.version for policy in made) == list(range(2, 12))
    stream.send()
    [event_id] = {event.id for event in ten(lambda _: decisions.retrain(admin, "trees", WHY))}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: progress.advance(Job(admin.db), event_id), range(3)))
    work(admin.db)

    assert len(ten(lambda _: decisions.approve(admin, event_id, WHY))) == 1
    assert len(ten(lambda _: decisions.roll_back(admin, "trees", RollbackSpec(version=2)))) == 1
    assert (len(stream.events[0].causes), stream.events[0].run_id) == (1, stream.run.id + 1)


def test_an_event_says_how_it_ended(admin, stream):
    stream.send()

    def ending():
        work(admin.db)
        event = stream.events[-1]
        return event.status, get_run(admin, event.run_id).status, event.note

    event = started(stream)
    works.cancel(admin, RunRow, event.run_id)
    assert ending() == ("cancelled", "cancelled", f"Run {event.run_id} was cancelled.")

    decisions.decline(admin, started(stream).id, WHY)
    assert ending() == ("cancelled", "cancelled", "Because.")

    out_of_attempts = Job(admin.db, interruptions=5)
    execute_run(out_of_attempts, (event := started(stream)).run_id)
    assert ending() == (
        "failed",
        "failed",
        f"Run {event.run_id} failed. {out_of_attempts.why_out_of_attempts}",
    )

    execute_run(Job(admin.db), (event := started(stream)).run_id)
    other = get_run(admin, event.run_id).models[0]
    progress.advance(out_of_attempts, event.id)
    assert ending() == ("failed", "succeeded", out_of_attempts.why_out_of_attempts)

    event = stream.retrain()
    deployed(admin, other)
    with pytest.raises(ConflictError, match="Version 2 went live meanwhile"):
        decisions.approve(admin, event.id, WHY)
    assert ending()[0] == "superseded"

    stream.send()
    started(stream)
    decisions.roll_back(admin, "trees", RollbackSpec())
    assert ending()[:2] == ("superseded", "cancelled")
    assert [v.cause for v in get_deployment(admin, "trees").versions].count("promoted") == 0


def test_a_spec_that_cannot_run_on_the_snapshot_fails_the_event_and_stores_nothing(admin):
    stream = Stream(admin, withhold=("cedar",), class_priors=("ash=1,birch=1",))
    stream.policy()

    stream.send()

    [event] = stream.events
    assert (event.status, event.dataset_id) == ("failed", None)
    assert event.note == "The given prior needs a share above 0 for 'cedar'."


def test_rollback_walks_back_and_each_moment_has_its_model(admin, stream):
    with pytest.raises(ConflictError, match="no earlier model"):
        decisions.roll_back(admin, "trees", RollbackSpec())
    first = stream.run.models[0].id
    second, third = (
        deployed(admin, finished_run(admin, gate="none", folds=2, seed=seed).models[0])
        .versions[0]
        .model_id
        for seed in (1, 2)
    )

    decisions.roll_back(admin, "trees", RollbackSpec())
    versions = decisions.roll_back(admin, "trees", RollbackSpec()).versions[::-1]

    assert [version.model_id for version in versions] == [first, second, third, second, first]
    instant = timedelta(microseconds=1)
    for earlier, later in pairwise(versions):
        assert events.live_at(admin, "trees", later.live_from) == later
        assert events.live_at(admin, "trees", later.live_from - instant) == earlier
    with pytest.raises(NotFoundError, match="No model was live then"):
        events.live_at(admin, "trees", versions[0].live_from - instant)


class Killed(BaseException):
    pass


def killed_at_every_commit(db, job):
    """Run a job that dies at its first commit, then at its second, and so on; then once more."""
    for fatal in count():
        commits = count()

        def die(session, fatal=fatal, commits=commits):
            if next(commits) == fatal:
                raise Killed

        sa.event.listen(sa.orm.Session, "before_commit", die)
        try:
            with suppress(Killed):
                job(Job(db))
                break
        finally:
            sa.event.remove(sa.orm.Session, "before_commit", die)
    job(Job(db))


def test_killed_and_repeated_jobs_leave_one_sealed_record(admin):
    stream, db = Stream(admin, withhold=("cedar",)), admin.db
    stream.send(400)
    stream.policy(promotion="automatic", evidence="estimate")

    killed_at_every_commit(db, lambda job: progress.review(job, stream.id))
    [event] = stream.events
    killed_at_every_commit(db, lambda job: progress.advance(job, event.id))
    execute_run(Job(db), stream.events[0].run_id)
    killed_at_every_commit(db, lambda job: progress.advance(job, event.id))
    work(db)

    with db.transaction() as session:
        log = session.scalars(sa.select(AuditEvent).order_by(AuditEvent.id)).all()
        own = [entry.action for entry in log if entry.subject == "retraining_events"]
        assert own == ["triggered", "submitted", "compared", "promoted"]
        assert [entry.subject for entry in log].count("datasets") == 2
        seals = {key: digest for entry in log for key, digest in entry.seals.items()}
        for row in (EventRow, CauseRow, PolicyRow):
            [stored] = chain.fingerprints(session, row.__table__, sa.true()).items()
            assert stored in seals.items()
    assert get_deployment(admin, "trees").version == 2
    for change in (sa.update(EventRow).values(note=""), sa.delete(CauseRow), sa.delete(PolicyRow)):
        with pytest.raises(sa.exc.DBAPIError, match="retraining_"), db.transaction() as session:
            session.execute(change)
