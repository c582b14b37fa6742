"""Limits and groups, from a run through its deployment and retraining to the record."""

import numpy as np
import pytest

from demur.audit.integrity import examine
from demur.audit.verifications import get_verification, verify_run
from demur.retraining import decisions
from demur.retraining.requests import ApprovalSpec
from demur.runs.runs import get_run
from demur.serving.cases import list_predictions
from demur.serving.deployments import UnmetLimitsError
from demur.serving.figures import get_status
from demur.serving.labels import label
from demur.serving.requests import CaseListing
from tests.audit.tampering import tamper
from tests.support.data import finished_run, work
from tests.support.forms import form_with
from tests.support.loans import MONEY, loans
from tests.support.reading_pages import csv_rows, words
from tests.support.retraining import Stream
from tests.support.serving import deployed

CONFLICT = {"profiles": [MONEY], "gate": "threshold", "max_rejected": 0.08, "max_error": 0.05}


def stream_of(admin, table=None, **spec):
    spec = {"profiles": [MONEY], "gate": "class-threshold", "by": "region"} | spec
    return Stream(admin, loans(4000) if table is None else table, **spec)


def statuses(admin):
    return {check.promise: check.status for check in get_status(admin, "trees").promises}


def test_unmet_limits_go_live_only_with_consent_which_is_recorded(admin, api, pages):
    (model,) = finished_run(admin, loans(4000), **CONFLICT).models
    assert api.post("/api/v1/deployments", json={"model_id": 1, "name": "a"}).status_code == 409
    refused = form_with(pages, "/deployments/new?model_id=1", "Deploy").send(name="trees")
    assert "The limits conflict" in words(refused)
    assert api.get("/api/v1/deployments").json["total"] == 0
    for address in ("/runs", "/models", "/compare?run=1"):
        assert "limits not met" in words(pages.get(address)), address

    form_with(pages, refused, "Deploy").send(allow_unmet_limits="true")
    assert "unmet limits were allowed" in get_status(admin, "trees").deployment.versions[0].reason
    with pytest.raises(UnmetLimitsError):
        deployed(admin, model, "another")


def test_a_deployment_says_whether_it_keeps_its_promises(admin, pages, demur, worker_here):
    stream = stream_of(admin, max_error=0.06, max_rejected=0.7)
    stream.send(loans(2000, 1), lambda answer, _: answer.rejected)
    assert statuses(admin) == {
        "delivered": "unknown",
        "max_rejected": "kept",
        "max_error": "unknown",
    }
    assert get_status(admin, "trees").keeps_promises is None

    stream.send(loans(2000, 2))
    assert get_status(admin, "trees").keeps_promises
    stream.send(loans(4000, 3).assign(label="no"))
    assert statuses(admin) == {"delivered": "broken", "max_rejected": "kept", "max_error": "broken"}
    for said in (words(pages.get("/deployments/1")), demur("status", "trees")):
        assert "It does not keep its promises." in said
        assert "clearly above the limit of 6%" in said


def test_a_figure_just_past_its_promise_is_said_to_be_in_doubt(admin, db, pages, worker_here):
    answers = stream_of(admin, max_error=0.06).send(loans(2000, 1), lambda *_: False)
    assert "not known yet" in get_status(admin, "trees").promises_verdict

    accepted = [answer for answer in answers if not answer.rejected]
    cheap_errors = [a.id for a in accepted if a.predicted == "no"][: len(accepted) // 15]
    label(admin, "trees", [(a.id, "yes" if a.id in cheap_errors else a.predicted) for a in answers])
    work(db)
    assert statuses(admin) == {"delivered": "kept", "max_error": "unclear"}
    assert "It may not keep its promises" in words(pages.get("/deployments/1"))


def test_groups_follow_the_cases_however_they_are_spelt_and_corrected(admin, db):
    stream, cases = stream_of(admin), loans(900, 1)
    cases.loc[:9, "region"], cases.loc[10:29, "region"] = None, "moon"
    answers = stream.send(cases[:450])
    answers += stream.send(
        cases[450:].assign(region=cases["region"].str.upper()).rename(columns={"region": "Region"})
    )
    cases.loc[100:199, "label"] = "yes"
    label(admin, "trees", [(answer.id, "yes") for answer in answers[100:200]])
    work(db)

    status = get_status(admin, "trees")
    rejected = np.array([answer.rejected for answer in answers])
    wrong = cases["label"] != [answer.predicted for answer in answers]
    assert [(g.value, g.new, g.cases, g.small) for g in status.groups[2:]] == [
        (None, False, 10, True),
        (None, True, 20, True),
    ]
    for group in status.groups[:2]:
        own = cases["region"] == group.value
        assert (group.cases, group.labelled) == (own.sum(), own.sum())
        assert group.rejection_rate.realised == pytest.approx(rejected[own].mean())
        assert group.accepted_error.realised == pytest.approx(wrong[own & ~rejected].mean())
    assert status.accepted_error.realised == pytest.approx(wrong[~rejected].mean())
    assert "where region is 'north'" in status.group_gaps[0]

    assert examine(db, None).findings == []
    tamper(db, "UPDATE group_tallies SET fp = 0")
    assert "of 'region'" in examine(db, None).findings[0].message


def test_reviewers_find_each_reason_wherever_they_meet_a_case(admin, pages):
    answers = stream_of(admin, gate="boosted").send(loans(20, 1), lambda *_: False)
    reasons = [answer.reason for answer in answers]
    assert [bool(reason) for reason in reasons] == [answer.rejected for answer in answers]
    listed = list_predictions(admin, "trees", CaseListing()).items[::-1]
    exported = csv_rows(pages.get("/deployments/1/predictions?format=csv"))[::-1]
    assert (
        [case.reason for case in listed] == [row["reason"] or None for row in exported] == reasons
    )
    assert next(filter(None, reasons)) in words(pages.get("/deployments/1/labels"))


def test_retraining_keeps_limits_groups_and_answers_by_cost_and_replays(admin):
    table = loans(3000).assign(prediction=lambda t: np.where(t["p_yes"] > 0.5, "yes", "no"))
    stream = stream_of(admin, table, max_rejected=0.1, limits_by_group=True, own_answers=False)
    stream.policy()
    stream.send(loans(1500, 1), lambda answer, row: answer.rejected or row % 2)
    assert [c.reason for e in stream.events for c in e.causes] == []
    event = stream.retrain()

    report = get_run(admin, event.run_id).models[0].report
    assert (report.limits.max_rejected, report.limits.by_group) == (0.1, True)
    assert [group.value for group in report.groups] == ["north", "south"]
    assert "answer" in report.gate.details
    verification = verify_run(admin, event.run_id)
    work(admin.db)
    assert {c.outcome for c in get_verification(admin, verification.id).comparisons} == {"match"}


def test_a_challenger_that_keeps_a_limit_replaces_a_cheaper_model_that_breaks_it(admin):
    north, south = (table for _, table in loans(12_000).groupby("region"))
    stream = stream_of(admin, south[:2000], max_rejected=0.2, by=())
    stream.policy(promotion="automatic", max_rows=3000)
    stream.send(north)
    event = stream.retrain()
    assert event.comparison.profiles[0].verdict == "hurts"
    assert (event.status, "the live model does not" in event.note) == ("promoted", True)


def test_no_policy_promotes_a_challenger_with_unmet_limits(admin, pages):
    stream = stream_of(admin, max_error=0.06, max_rejected=0.7)
    stream.policy(promotion="automatic", evidence="estimate", max_rows=1500)
    stream.send(loans(1500, 1).assign(label=loans(1500, 2)["label"]))
    event = stream.retrain()
    assert event.status == "pending"
    with pytest.raises(UnmetLimitsError):
        decisions.approve(admin, event.id, ApprovalSpec())
    form_with(pages, f"/events/{event.id}", "Promote the challenger").send(
        allow_unmet_limits="true"
    )
    assert stream.events[0].status == "promoted"


def test_after_a_conflict_in_each_group_the_best_promise_is_what_gets_checked(admin):
    options = {"max_rejected": 0.08, "max_error": 0.02, "limits_by_group": True}
    stream = stream_of(admin, consent=True, **options)
    answers = stream.send(loans(1500, 1).assign(region="respelt", label="no"))
    assert all(answer.rejected for answer in answers)
    stream.send(loans(1500, 2).assign(label=loans(1500, 3)["label"]))
    (check,) = (c for c in get_status(admin, "trees").promises if "answers is" in c.summary)
    assert (check.status, "its best promise of" in check.summary) == ("broken", True)


def test_a_group_that_is_new_to_a_capacity_is_still_reviewed(admin):
    stream = stream_of(admin, max_rejected=0.1, limits_by_group=True)
    answers = stream.send(loans(1500, 1).assign(region="respelt"), drain=False)
    assert np.mean([answer.rejected for answer in answers]) == pytest.approx(0.1, abs=0.03)
