"""Who gets which case, and what becomes of an answer."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import text

from demur.catalogue.annotations import annotate
from demur.catalogue.requests import Annotation, PageNumber
from demur.errors import ConflictError, InputError, NotFoundError
from demur.reviewing import reviews
from demur.reviewing.queues import get_queue, list_queues
from demur.runs.runs import get_run
from demur.serving.cases import get_prediction
from demur.serving.labels import label
from demur.serving.predictions import predict
from demur.serving.settling import settle
from demur.serving.tables import DeploymentRow
from demur.work.attempts import Job
from tests.reviewing.cases import answer, due, in_wards, labels, take
from tests.support.data import blobs
from tests.support.database import add_user
from tests.support.serving import deployed, fresh_cases


def leases_run_out(db):
    with db.transaction() as session:
        session.execute(text("UPDATE review_claims SET expires_at = now() - interval '1 second'"))


def send_singly(admin, count, deployment=1):
    specs, _ = fresh_cases(count, 500, in_wards(blobs(count, seed=2)))
    return [predict(admin, deployment, spec) for spec in specs]


def test_spot_checks_come_first_then_falling_scores_whether_settled_or_not(db, admin, first):
    send_singly(admin, 30)
    label(admin, 1, [(case.id, "ash") for case in due(admin)[3:-3:2]])
    expected = due(admin)
    assert {case.rejected for case in expected} == {False, True}

    for done, wanted in enumerate(expected):
        reviews.take(first, 1)
        queue, rejected = get_queue(first, 1), sum(case.rejected for case in expected[done:])
        assert queue.case.id == wanted.id
        assert (queue.waiting.rejected, queue.waiting.total) == (rejected, len(expected) - done)
        answer(first, queue.case)
        if done == len(expected) - 5:
            settle(Job(db), 1)

    assert (take(first), get_queue(first, 1).waiting.total) == (None, 0)


def test_people_who_work_at_once_never_get_one_case(db, admin):
    people = [add_user(db, f"reviewer {number}", "reviewer") for number in range(4)]
    expected, start = sorted(case.id for case in due(admin)), Barrier(len(people))

    def review(person):
        start.wait()
        done = []
        while case := take(person):
            done.append(answer(person, case).id)
            if len(done) % 8 == 0:
                settle(Job(db), 1)
        return done

    with ThreadPoolExecutor(len(people)) as pool:
        shares = list(pool.map(review, people))

    assert all(shares)
    assert sorted(case for share in shares for case in share) == expected == sorted(labels(admin))


def test_looking_claims_nothing_and_two_tabs_hold_one_case(admin, first, second):
    assert get_queue(first, 1).case is None
    with ThreadPoolExecutor() as pool:
        held = set(pool.map(lambda _: take(first).id, range(4)))

    assert [*held, take(second).id] == [case.id for case in due(admin)[:2]]
    assert get_queue(second, 1).held_by_others == 1


def test_a_late_answer_counts_unless_the_case_has_gone_to_someone_else(db, admin, first, second):
    early = take(first)
    leases_run_out(db)
    assert get_queue(first, 1).case is None
    answer(first, early)

    late = take(first)
    leases_run_out(db)
    assert take(second).id == late.id
    with pytest.raises(ConflictError, match="You do not hold that case"):
        answer(first, late)
    answer(second, late, "birch")
    assert labels(admin) == {early.id: "ash", late.id: "birch"}


def test_an_answer_never_replaces_a_label(admin, first):
    case = take(first)
    label(admin, 1, [(case.id, "cedar")])

    with pytest.raises(ConflictError, match="got a label meanwhile, so your 'ash' was not saved"):
        answer(first, case)
    assert labels(admin) == {case.id: "cedar"}
    assert take(first).id != case.id


def test_an_answer_is_spelt_as_the_model_does_and_is_safe_to_repeat(admin, first):
    case = take(first)
    with pytest.raises(InputError, match="No class"):
        answer(first, case, " ")
    given = answer(first, case, " Birch ")

    assert (given.label, given.warnings) == ("birch", [])
    assert answer(first, case, "BIRCH") == given
    with pytest.raises(ConflictError, match="already answered 'birch'"):
        answer(first, case, "ash")
    history = get_prediction(admin, case.prediction_id).labels
    assert [(each.label, each.author) for each in history] == [("birch", "first")]
    with pytest.raises(InputError, match="confirm that it is a new class"):
        answer(first, take(first), "oak")
    assert "lacks these classes" in answer(first, take(first), "oak", new_class=True).warnings[0]


def test_a_skip_holds_for_one_person_until_they_bring_the_case_back(first, second):
    skipped = take(first)
    reviews.skip(first, 1, skipped.prediction_id)
    following = take(first)
    reviews.skip(first, 1, skipped.prediction_id)

    assert take(first).id == following.id != skipped.id
    assert take(second).id == skipped.id
    reviews.skip(second, 1, skipped.prediction_id)
    answer(first, following)
    assert get_queue(first, 1).skipped == 1
    reviews.restore_skipped(first, 1)
    assert take(first).id == skipped.id != take(second).id


def test_the_list_has_the_deployments_with_cases_waiting(admin, first):
    def listed():
        return {q.name: q.waiting.total for q in list_queues(first, PageNumber()).items}

    deployed(admin, get_run(admin, 1).models[0], "new", spot_checks=1)
    assert listed() == {"trees": len(due(admin))}
    send_singly(admin, 3, "new")
    assert listed() == {"new": 3, "trees": len(due(admin))}
    with pytest.raises(NotFoundError, match="'trees' has no prediction"):
        answer(first, take(first, "new"))
    annotate(admin, DeploymentRow, 1, Annotation(archived=True))
    assert listed() == {"new": 3}
