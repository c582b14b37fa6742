"""Retraining on an alert with spot checks as weights, and challengers in shadow."""

import numpy as np
import pytest

from demur.errors import ConflictError
from demur.monitoring import shadows
from demur.monitoring.requests import ShadowSpec
from demur.retraining import decisions, events, policies
from demur.retraining.requests import ApprovalSpec, PolicySpec, ReasonSpec
from demur.retraining.shadowing import get_event_shadow
from demur.runs.execution import load_inputs
from demur.runs.runs import get_run
from demur.runs.tables import RunRow
from demur.serving.requests import CaseFileSpec
from tests.support.data import finished_run, work
from tests.support.monitoring import Desk, claims, claims_run, nothing
from tests.support.receivers import add, deliver, http_server
from tests.support.serving import deployed


def with_complaints(cases):
    return cases["spot_check"] | cases["rejected"] | (cases["wrong"] & (cases.index % 2 == 0))


def set_policy(desk, **fields):
    policies.set_policy(desk.caller, desk.id, PolicySpec(**{"min_labels": 100} | fields))


def latest_events(desk):
    return events.list_events(desk.caller, desk.id).items


def delivered(cases):
    return np.where(cases["rejected"], 0.85 / 1.5, ~cases["wrong"]).mean()


def test_the_window_is_weighted_by_chance_and_complaints_only_teach(admin, desk):
    cases = desk.send(6000, with_complaints).set_index("id")
    decisions.retrain(admin, desk.id, ReasonSpec())
    work(admin.db)
    (event,) = latest_events(desk)
    with admin.reading() as session:
        snapshot = load_inputs(session, session.get_one(RunRow, event.run_id)).dataset.frame
    used = snapshot[["case", "weight"]].dropna().join(cases, on="case")
    parts = used[: -event.data.sealed_cases], used[-event.data.sealed_cases :]
    training, window = (part[~part["rejected"].astype(bool)] for part in parts)

    assert window["spot_check"].all()
    assert window["weight"].to_numpy() == pytest.approx(event.data.accepted.cases / len(window))
    assert window["weight"].iloc[0] == pytest.approx(10, rel=0.2)
    assert not training["spot_check"].all()
    assert np.average(training["wrong"], weights=training["weight"]) == pytest.approx(
        training["wrong"][training["spot_check"]].mean()
    )
    live = event.comparison.profiles[0].before.delivered
    assert live.low < delivered(cases) < live.high
    assert event.data.not_spot_checks > 100
    assert [why for why in event.omissions if "no spot check" not in why] == []


def test_complaints_alone_cannot_judge_a_challenger(admin, desk):
    set_policy(desk, promotion="automatic", new_labels=100)
    desk.send(4000, lambda cases: cases["wrong"] | cases["rejected"])
    (event,) = latest_events(desk)
    assert (event.status, event.comparison.unlabelled) == ("pending", "accepted")


def test_an_alert_retrains_and_does_so_again_until_it_is_mended(admin, desk):
    set_policy(desk)
    desk.send(2000, with_complaints, broken=True)
    assert (desk.open, latest_events(desk)) == (["accepted error"], [])

    with http_server() as hook:
        add(admin, hook.address, hook.secret)
        set_policy(desk, on_alert=True)
        work(admin.db)
        deliver(admin.db)
    (event,) = latest_events(desk)
    assert (event.cause, event.status) == ("alert", "pending")
    assert [(m["type"], m["link"]) for m in hook.messages] == [
        ("alert.opened", "/alerts/1"),
        ("approval.waiting", "/events/1"),
    ]

    decisions.decline(admin, event.id, ReasonSpec())
    desk.send(100, with_complaints, broken=True)
    assert len(latest_events(desk)) == 1
    desk.send(500, with_complaints, broken=True)
    assert [each.cause for each in latest_events(desk)] == ["alert", "alert"]


def test_a_challenger_knows_the_upstream_version_that_it_learned_from(admin, limited):
    set_policy(limited)
    limited.send(300)
    assert latest_events(limited) == []
    limited.send(4000, with_complaints, spec=CaseFileSpec(upstream_version="v2"))
    (event,) = latest_events(limited)
    assert (event.cause, event.data.original_rows) == ("changed upstream", 0)

    decisions.approve(admin, event.id, ApprovalSpec(allow_unmet_limits=True))
    flagged = [
        limited.send(5, spec=CaseFileSpec(upstream_version=version))["other_upstream"].all()
        for version in ("v2", "v1")
    ]
    assert flagged == [False, True]


def test_a_shadow_is_compared_on_the_same_labels_and_serves_nothing(admin, desk):
    mended = finished_run(admin, claims(3000, 99, broken=True), name="mended", gate="boosted")
    desk.send(500, broken=True)
    started = shadows.start_shadow(admin, desk.id, ShadowSpec(model_id=mended.models[0].id))
    assert started.summary == (
        "No case has come for it since it went into shadow, or none has kept its inputs."
    )

    cases = desk.send(4000, nothing, broken=True)
    unlabelled = shadows.get_shadow(admin, desk.id)
    assert (unlabelled.comparison, set(cases["version"])) == (None, {1})
    assert unlabelled.agreement.live_rejected == cases["rejected"][-1000:].mean()
    assert unlabelled.agreement.shadow_rejected > 0.3

    desk.label(cases[with_complaints(cases)])
    shadow = shadows.get_shadow(admin, desk.id)
    own = shadow.comparison.profiles[0]
    assert shadow.labelled == (cases["spot_check"] | cases["rejected"]).sum()
    assert own.before.delivered.low < delivered(cases) < own.before.delivered.high
    assert "clearly better than version 1" in shadow.summary

    deployed(admin, mended.models[0], "claims")
    assert shadows.get_shadow(admin, desk.id) is None


def test_a_model_that_cannot_read_the_cases_is_refused_as_a_shadow(admin, desk):
    other = finished_run(admin, gate="none").models[0]
    for model_id, words in ((other.id, "callers do not send"), (1, "it is the live model")):
        with pytest.raises(ConflictError, match=words):
            shadows.start_shadow(admin, desk.id, ShadowSpec(model_id=model_id))
    shadows.start_shadow(admin, desk.id, ShadowSpec(model_id=get_run(admin, 2).models[0].id))
    shadows.stop_shadow(admin, desk.id)
    assert shadows.get_shadow(admin, desk.id) is None


@pytest.mark.parametrize("promotion", ["approval", "automatic"])
def test_a_policy_can_make_promotion_wait_for_the_shadow(admin, promotion):
    desk = Desk(admin, claims_run(admin, gate="boosted"), share=0.2)
    set_policy(desk, on_alert=True, shadow_labels=300, promotion=promotion)
    desk.send(8000, broken=True, labelled=with_complaints)
    (event,) = latest_events(desk)
    desk.send(200, with_complaints, broken=True)
    with pytest.raises(ConflictError, match="shadow on 300 labelled cases first"):
        decisions.approve(admin, event.id, ApprovalSpec())
    assert 0 < get_event_shadow(admin, event.id).labelled < 300

    desk.send(2000, with_complaints, broken=True)
    if promotion == "approval":
        decisions.approve(admin, event.id, ApprovalSpec())
        work(admin.db)
    (event,) = latest_events(desk)
    assert (event.status, desk.open) == ("promoted", [])
    assert "the challenger is clearly better than version 1" in event.note


def test_a_shadow_is_compared_on_its_own_upstream_version(admin, limited):
    newer = finished_run(admin, claims(1000), gate="threshold", upstream_version="v2")
    shadows.start_shadow(admin, limited.id, ShadowSpec(model_id=newer.models[0].id))
    limited.send(100)
    limited.send(100, spec=CaseFileSpec(upstream_version="v1"))
    limited.send(70, spec=CaseFileSpec(upstream_version="v2"))
    assert shadows.get_shadow(admin, limited.id).agreement.cases == 70


@pytest.mark.slow
def test_labels_that_cannot_count_do_not_keep_a_shadow_from_its_due(admin, desk):
    def most(cases):
        return cases["spot_check"] | (~cases["rejected"] & (cases.index % 4 > 0))

    set_policy(desk, shadow_labels=1000)
    desk.send(3000, with_complaints)
    decisions.retrain(admin, desk.id, ReasonSpec())
    work(admin.db)
    desk.send(16_000, most)
    assert get_event_shadow(admin, 1).labelled >= 1000


def test_people_are_told_once_of_a_shadow_that_cannot_decide(admin, desk):
    set_policy(desk, shadow_labels=50, promotion="automatic")
    desk.send(3000, with_complaints)
    with http_server() as hook:
        add(admin, hook.address, hook.secret)
        decisions.retrain(admin, desk.id, ReasonSpec())
        work(admin.db)
        for _ in range(2):
            desk.send(2000, lambda cases: cases["rejected"])
        deliver(admin.db)
    (message,) = hook.messages
    assert "cannot decide event 1 by its shadow" in message["text"]
    assert latest_events(desk)[0].status == "pending"
