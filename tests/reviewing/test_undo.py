"""An undone answer leaves no label, in any list, figure or check."""

import pytest
from sqlalchemy import text

from demur.audit.integrity import check_record
from demur.audit.requests import CheckSpec
from demur.errors import ConflictError
from demur.reviewing import reviews
from demur.reviewing.queues import get_queue
from demur.serving.cases import every_prediction, get_prediction
from demur.serving.labels import label
from demur.serving.requests import CaseListing
from demur.serving.settling import count_again, settle
from demur.serving.tables import DeploymentRow
from demur.work.attempts import Job
from tests.reviewing.cases import answer, labels, take
from tests.support.reading_pages import words


def derived(db):
    with db.transaction() as session:
        tables = ("outcomes", "unlabelled", "tallies", "group_tallies")
        return [set(session.execute(text(f"SELECT * FROM {table}"))) for table in tables]


def answered(caller, count):
    return [answer(caller, take(caller)) for _ in range(count)]


@pytest.mark.parametrize("counted", [True, False])
def test_undoing_leaves_everything_as_it_was_before_the_answer(db, admin, first, counted):
    def listed(**filters):
        return [case.id for case in every_prediction(admin, 1, CaseListing(**filters))]

    before, waiting, every = derived(db), get_queue(first, 1).waiting, listed()
    (case,) = answered(first, 1)
    if counted:
        settle(Job(db), 1)
        assert all(now != was for now, was in zip(derived(db), before, strict=True))
    reviews.undo(first, 1, case.prediction_id)

    for _ in ("before a worker settles it", "and after"):
        assert get_queue(first, 1).waiting == waiting
        assert listed(unlabelled=True) == listed(labelled=False, version=1) == every
        assert listed(labelled=True) == listed(outcome="tp") == listed(outcome="fp") == []
        assert check_record(admin, CheckSpec()).findings == []
        settle(Job(db), 1)
    assert derived(db) == before
    with db.transaction() as session:
        count_again(session, session.get_one(DeploymentRow, 1))
    assert derived(db) == before


def test_the_case_comes_back_and_its_history_shows_the_withdrawal(db, admin, pages, first, second):
    (case,) = answered(first, 1)
    following = take(first)
    for _ in ("sent", "twice"):
        reviews.undo(first, 1, case.prediction_id)

    assert take(first).id == case.id
    assert take(second).id not in (case.id, following.id)
    page = words(pages.get(f"/predictions/{case.prediction_id}"))
    assert all(said in page for said in ("No label", "ash withdrawn", "Save the label"))
    answer(first, case, "birch")
    assert take(first).id == following.id
    settle(Job(db), 1)
    record = get_prediction(admin, case.prediction_id)
    assert [each.label for each in record.labels] == ["birch", None, "ash"]
    assert record.outcome == ("tp" if record.predicted == "birch" else "fp")
    assert labels(admin) == {case.id: "birch"}
    assert check_record(admin, CheckSpec()).findings == []


def test_only_ones_own_latest_answers_are_undone_latest_first(admin, first, second):
    oldest, *recent = answered(first, reviews.UNDO_DEPTH + 1)
    for caller, case in ((second, recent[-1]), (first, recent[-2])):
        with pytest.raises(ConflictError, match="Only your own latest answer"):
            reviews.undo(caller, 1, case.prediction_id)

    for case in reversed(recent):
        reviews.undo(first, 1, case.prediction_id)
    with pytest.raises(ConflictError, match="Only your own latest answer"):
        reviews.undo(first, 1, oldest.prediction_id)
    assert labels(admin) == {oldest.id: "ash"}
    assert [case.id for case in answered(first, len(recent))] == [case.id for case in recent]


def test_a_label_that_was_corrected_since_stays(admin, first):
    (case,) = answered(first, 1)
    label(admin, 1, [(case.id, "cedar")])

    with pytest.raises(ConflictError, match="corrected since"):
        reviews.undo(first, 1, case.prediction_id)
    assert (labels(admin), get_queue(first, 1).last) == ({case.id: "cedar"}, None)
