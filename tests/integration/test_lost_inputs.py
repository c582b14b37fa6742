"""Monitoring and retraining draw no conclusion from inputs that the log does not hold."""

import pytest

from demur.erasure.requests import RetentionChange
from demur.erasure.retention import set_retention
from demur.monitoring import alerts, shadows
from demur.monitoring.requests import AlertListing, ShadowSpec
from demur.monitoring.watching import watch
from demur.retraining import decisions, events, policies, progress
from demur.retraining.requests import PolicySpec, ReasonSpec
from demur.serving.predictions import predict_table
from demur.serving.requests import CaseFileSpec
from demur.work.attempts import Job
from tests.erasure.people import erase
from tests.support.data import blobs, finished_run, work
from tests.support.monitoring import Desk, nothing

QUICK = {"gate": "threshold", "folds": 3, "classifier": "logistic"}


@pytest.fixture
def desk(admin):
    return Desk(admin, finished_run(admin, blobs(1500), **QUICK), share=0.5)


def keep_all_but(desk, *names):
    set_retention(desk.caller, desk.id, RetentionChange(unkept=list(names)))
    watch(Job(desk.db), desk.id)


def test_cases_from_while_a_column_was_not_kept_are_left_out_afterwards(admin, desk):
    other = finished_run(admin, blobs(1500, seed=9), name="other", **QUICK).models[0]
    shadows.start_shadow(admin, desk.id, ShadowSpec(model_id=other.id))
    policies.set_policy(admin, desk.id, PolicySpec(min_labels=100))
    desk.send(blobs(400, seed=1), lambda cases: ~nothing(cases))
    before = shadows.get_shadow(admin, desk.id)

    keep_all_but(desk, "X0", "x1")
    lacking = desk.send(blobs(600, seed=2), lambda cases: ~nothing(cases))
    keep_all_but(desk)

    assert shadows.get_shadow(admin, desk.id) == before
    assert (desk.open, desk.status.drift.cases) == ([], 400)
    event = decisions.retrain(admin, desk.id, ReasonSpec())
    work(desk.db)
    event = events.get_event(admin, event.id)
    assert [cause.kind for cause in event.causes] == ["person"]
    assert (event.data.erased, event.data.training_cases + event.data.sealed_cases) == (600, 400)
    retried = lacking[["id", "x0", "x1", "x2", "x3"]]
    assert len(predict_table(admin, desk.id, retried, CaseFileSpec()).answers) == 600


def test_a_drift_alert_stays_while_no_inputs_are_left_and_closes_truthfully(admin, desk):
    def moved(seed):
        return desk.send(blobs(400, seed=seed).eval("x3 = x3 + 1.5"), nothing)

    erase(admin, deployment=desk.id, ids=list(moved(1)["id"]))
    watch(Job(desk.db), desk.id)
    assert (desk.open, desk.status.drift) == (["drift"], None)

    keep_all_but(desk, "x3")
    desk.send(blobs(400, seed=2), nothing)
    [alert] = alerts.list_alerts(admin, AlertListing()).items
    assert alert.closed.note.startswith("What is kept of the latest cases")


def test_erased_spot_checks_are_not_missing(admin, desk):
    cases = desk.send(blobs(200, seed=1), lambda cases: cases.index >= 100)
    erase(admin, deployment=desk.id, ids=list(cases["id"][:100]))

    desk.age(24 * 8)

    assert "missing spot checks" not in desk.open


def test_an_erasure_says_which_retraining_it_cancelled(admin, desk):
    policies.set_policy(admin, desk.id, PolicySpec(min_labels=100))
    desk.send(blobs(300, seed=1), lambda cases: ~nothing(cases))
    event = decisions.retrain(admin, desk.id, ReasonSpec())
    progress.advance(Job(desk.db), event.id)

    done = erase(admin, deployment=desk.id, ids=["c5"])
    work(desk.db)

    assert done.notes == ["Unfinished work on these datasets is cancelled: run 2."]
    assert events.get_event(admin, event.id).note == (
        "Run 2 was cancelled. Erasure 1 took some of its rows."
    )
