from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from demur.audit.integrity import examine
from demur.audit.log import list_events
from demur.audit.requests import EventListing
from demur.catalogue.annotations import annotate
from demur.catalogue.requests import Annotation
from demur.monitoring import alerts
from demur.monitoring.hooks import watch_all
from demur.monitoring.requests import AcknowledgementSpec, AlertListing, MonitoringSpec
from demur.monitoring.settings import get_monitoring, set_monitoring
from demur.monitoring.watching import watch
from demur.runs.runs import get_run
from demur.serving.requests import CaseFileSpec
from demur.serving.tables import DeploymentRow
from demur.work.attempts import Job
from tests.support.data import work
from tests.support.database import add_user
from tests.support.monitoring import claims, nothing
from tests.support.receivers import add, deliver, http_server
from tests.support.serving import deployed


def history(admin):
    return alerts.list_alerts(admin, AlertListing()).items


def test_an_error_alert_opens_once_is_acknowledged_and_closes_by_itself(admin, desk):
    start = datetime(2026, 3, 1, tzinfo=UTC)

    def day(number, **changes):
        times = pd.date_range(start + timedelta(number), periods=2000, freq="40s")
        desk.send(claims(2000, number, **changes).assign(at=times), spec=CaseFileSpec(time="at"))

    with http_server() as hook:
        add(admin, hook.address, hook.secret)
        day(1), day(2)
        assert desk.open == []

        day(3, broken=True), day(4, broken=True)
        (alert,) = desk.status.alerts
        assert alert.kind == "accepted error"
        assert abs(alert.since - start - timedelta(3)) < timedelta(hours=6)
        assert "spot checks were wrong" in alert.summary
        assert desk.status.keeps_promises is False

        colleague = add_user(admin.db, "colleague")
        alerts.acknowledge(colleague, alert.id, AcknowledgementSpec(note="Looking into it."))
        again = alerts.acknowledge(admin, alert.id, AcknowledgementSpec(note="So am I."))
        assert (again.acknowledged.author, again.acknowledged.note) == (
            "colleague",
            "Looking into it.",
        )
        assert desk.open == ["accepted error"]

        day(5), day(6), day(7)
        assert [(each.id, each.status) for each in history(admin)] == [(alert.id, "closed")]
        day(8, broken=True)
        assert [each.status for each in history(admin)] == ["open", "closed"]
        deliver(admin.db)

    assert [(m["type"], m["data"]["id"]) for m in hook.messages] == [
        ("alert.opened", 1),
        ("alert.closed", 1),
        ("alert.opened", 2),
    ]
    logged = list_events(admin, EventListing(subject="alerts", subject_id=1)).items
    assert [event.action for event in logged] == ["closed", "acknowledged", "opened"]
    assert examine(admin.db, None).findings == []


@pytest.mark.parametrize(
    ("labelled", "words"),
    [
        (lambda cases: ~cases["spot_check"] | True, "wrong"),
        (lambda cases: cases.index % 3 == 0, "taken not to have been chosen"),
        (lambda cases: cases["wrong"], "At least"),
    ],
    ids=["every label", "random labels", "complaints"],
)
def test_a_team_that_ignores_spot_checks_is_told_too(admin, desk, labelled, words):
    set_monitoring(admin, desk.id, MonitoringSpec(spot_checks=0.02))
    desk.send(2000, labelled)
    assert desk.open == []
    desk.send(1000, labelled, broken=True)
    assert words in desk.status.alerts[0].summary


def test_labels_that_come_long_after_their_cases_still_count(desk):
    broken = desk.send(1500, nothing, broken=True)
    desk.send(8000, nothing)
    desk.label(broken[broken["spot_check"]])
    assert desk.open == ["accepted error"]


def test_only_labels_of_later_answers_close_an_error_alert(desk):
    cases = desk.send(2000, lambda cases: cases["wrong"] & ~cases["spot_check"], broken=True)
    (alert,) = desk.status.alerts
    cases = desk.send(7000, nothing, broken=True)
    desk.label(cases[cases["wrong"] & ~cases["spot_check"]][-1:])
    assert desk.status.alerts == [alert]

    mended = claims(3000)
    desk.send(mended.assign(label=mended["p_pay"].gt(0.5).map({True: "pay", False: "deny"})))
    assert desk.open == []


def test_fewer_complaints_close_an_error_alert_once_labels_are_due(admin, desk):
    def complaints(cases):
        return cases["wrong"] & (cases.index % 5 > 0)

    set_monitoring(admin, desk.id, MonitoringSpec(missing_spot_checks=False, quiet_hours=1000))
    desk.send(2000, complaints, broken=True)
    desk.send(7000, complaints)
    assert desk.open == ["accepted error"]
    desk.age(8 * 24)
    assert desk.open == []


def test_complaints_that_come_late_raise_nothing(desk):
    desk.send(300)
    cases = desk.send(15_000, nothing)
    wrong = cases[cases["wrong"]]
    desk.label(pd.concat([wrong[wrong.index < 8000], wrong[-1:]]))
    assert history(desk.caller) == []


def test_with_spot_checks_off_labels_are_random_however_many_are_wrong(admin, desk):
    set_monitoring(admin, desk.id, MonitoringSpec(spot_checks=0))
    frame = claims(3000)
    upside_down = frame.assign(label=frame["label"].map({"pay": "deny", "deny": "pay"}))
    desk.send(upside_down, lambda cases: cases.index % 30 == 0)
    assert (desk.open, desk.status.keeps_promises) == (["accepted error"], None)


def test_mistaken_labels_close_their_alerts_once_corrected(desk):
    cases = desk.send(1000, nothing)
    checks = cases[cases["spot_check"]]
    desk.label(checks.assign(label=checks["label"].replace("pay", "paid")))
    assert sorted(desk.open) == ["accepted error", "new class"]
    desk.label(checks)
    assert desk.open == []


def test_the_limit_comes_before_the_promise_and_capacity_is_watched(limited):
    def worse(rows, share):
        frame = claims(rows, limited.sent)
        return frame.assign(label=frame["label"].mask(frame.index % share == 0, "deny"))

    limited.send(worse(5000, 6))
    assert (
        limited.status.accepted_error.low
        > limited.status.deployment.versions[0].promised_error.high - 0.01
    )
    assert limited.open == []

    limited.send(1500, nothing, spread=0.8)
    (alert,) = (each for each in limited.status.alerts if each.kind == "capacity")
    assert "against the limit of 5%" in alert.summary
    limited.send(2000, nothing)
    assert limited.open == []
    limited.send(3000, broken=True)
    assert "against its limit of 25%" in limited.status.alerts[0].summary


def test_a_switch_a_setting_and_archiving_each_close_an_alert(admin, desk):
    cases = desk.send(1500, broken=True)
    desk.label(cases[:1].assign(label="refer"))
    desk.label(cases[1:2].assign(label="defer"))
    assert desk.open == ["accepted error", "new class", "new class"]

    deployed(admin, get_run(admin, 2).models[0], "claims")
    work(admin.db)
    assert desk.open == ["new class", "new class"]

    set_monitoring(admin, desk.id, MonitoringSpec(new_class=False))
    work(admin.db)
    assert (desk.open, get_monitoring(admin, desk.id).spot_checks) == ([], 0.1)

    desk.send(5000, broken=True)
    annotate(admin, DeploymentRow, desk.id, Annotation(archived=True))
    work(admin.db)
    assert [alert.closed.note for alert in history(admin)] == [
        "The deployment was archived.",
        *["This kind of alert was turned off."] * 2,
        "Version 2 has replaced the one that it was about.",
    ]
    assert examine(admin.db, None).findings == []


def test_workers_that_look_at_once_open_one_alert(admin, desk):
    desk.send(200, nothing)
    set_monitoring(admin, desk.id, MonitoringSpec(quiet_hours=1e-9))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(watch, [Job(admin.db)] * 4, [desk.id] * 4))
    assert [alert.kind for alert in history(admin)] == ["no cases"]


def test_the_periodic_look_notices_a_silence(admin, desk):
    desk.send(20, nothing)
    set_monitoring(admin, desk.id, MonitoringSpec(quiet_hours=2))
    desk.age(1.9999)
    work(admin.db)
    with admin.db.transaction() as session:
        session.connection().exec_driver_sql("SELECT pg_sleep(0.4)")
    watch_all(Job(admin.db), 0)
    work(admin.db)
    assert desk.open == ["no cases"]


def test_spot_checks_and_labels_that_do_not_come(desk):
    desk.send(500)
    waiting = desk.send(500, nothing)
    desk.age(6 * 24)
    assert desk.open == []

    desk.age(36)
    assert sorted(desk.open) == ["missing spot checks", "no labels"]
    assert "over 7 days old" in desk.status.alerts[0].summary
    desk.label(waiting[waiting["spot_check"]])
    assert desk.open == []


def test_a_pause_is_judged_by_the_deployments_own_rhythm(admin, desk):
    set_monitoring(admin, desk.id, MonitoringSpec(spot_checks=0))
    desk.send(1, nothing)
    desk.age(7 * 24)
    assert desk.open == []
    desk.age(30 * 24)
    assert desk.open == ["no cases"]

    for _ in range(26):
        desk.send(1, nothing)
        desk.age(8)
    desk.age(7)
    assert desk.open == []
    desk.age(4)
    assert desk.status.alerts[0].summary == "No case has come for 19 hours."
    assert len(history(admin)) == 2
