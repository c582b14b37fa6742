"""Monitoring through the commands, the API, the pages and the metrics."""

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from demur.monitoring.settings import get_monitoring
from demur.notifications.destinations import send_test
from demur.runs.runs import get_run
from tests.support.database import add_user
from tests.support.monitoring import claims, nothing
from tests.support.reading_pages import text_of
from tests.support.receivers import add, deliver, http_server, mail_server
from tests.support.serving import deployed
from tests.support.site import api_client


def test_the_commands_flag_alert_acknowledge_and_shadow(demur, worker_here, admin, tmp_path):
    cases, answers, labels = (tmp_path / f"{name}.csv" for name in ("cases", "answers", "labels"))
    deployed(admin, get_run(admin, 1).models[0], "claims")
    assert "no share" in demur("monitor", "claims", "--spot-checks", "some", status=2)
    assert demur("monitor", "claims", "--spot-checks", "10%", "--json")["spot_checks"] == 0.1
    assert demur("monitor", "claims", "--no-drift", "--json")["spot_checks"] == 0.1
    assert "has no model in shadow" in demur("shadow", "claims")
    assert "No case has come" in demur("shadow", "claims", 2)

    frame = claims(1500, 1, broken=True).rename_axis("id")
    frame.drop(columns="label").to_csv(cases)
    assert "spot checks too" in demur("predict", "claims", cases, "--output", answers)
    before = demur("status", "claims", "--json")
    assert (before["alerts"], before["accepted_error"]["realised"]) == ([], None)
    assert 0.08 < before["expected"]["accepted_error"] < 0.16

    frame[pd.read_csv(answers)["spot_check"]].to_csv(labels, columns=["label"])
    assert "Alert 1 (accepted error) is open" in demur("label", "claims", labels)
    after = demur("status", "claims", "--json")
    assert [alert["kind"] for alert in after["alerts"]] == ["accepted error"]
    assert after["accepted_error"]["low"] > 0.25
    said = demur("status", "claims")
    assert said.index("Alert 1") < said.index("Error among accepted") < said.index("net gain")
    assert "Expected from the scores alone" in said

    assert "(acknowledged)" in demur("acknowledge", 1, "--note", "On it")
    assert demur("alerts", "--json")[0]["acknowledged"]["note"] == "On it"
    assert "Challenger" in demur("shadow", "claims")
    demur("monitor", "claims", "--no-accepted-error")
    assert "no open alert" in demur("alerts", "claims")
    assert "was turned off" in demur("alerts", "claims", "--all")
    assert demur("shadow", "claims", "--stop", "--json") is None


@pytest.mark.slow
def test_a_command_with_no_worker_sends_its_alert_before_it_ends(host, admin, desk, tmp_path):
    cases = desk.send(1500, nothing, broken=True)
    cases[cases["spot_check"]].to_csv(tmp_path / "labels.csv", columns=["id", "label"])
    with mail_server() as mail:
        add(admin, mail.address)
        assert host.run("label", "claims", tmp_path / "labels.csv").returncode == 0
        assert [each["Subject"] for each in mail.messages] == ["Alert for claims: accepted error"]


def test_the_api_lists_and_acknowledges_alerts_and_changes_only_what_is_sent(api, desk):
    desk.send(1500, broken=True)
    (alert,) = api.get("/api/v1/alerts?open=true&deployment_id=1").json["items"]
    assert api.get("/api/v1/deployments/claims/status").json["alerts"] == [alert]
    assert api.get("/api/v1/alerts?open=false").json["total"] == 0
    assert (
        api.post("/api/v1/alerts/1/acknowledge", json={}).json["acknowledged"]["author"] == "admin"
    )

    changed = api.patch("/api/v1/deployments/claims/monitoring", json={"label_days": 30}).json
    assert (changed["label_days"], changed["spot_checks"]) == (30, 0.1)
    refused = api.patch("/api/v1/deployments/claims/monitoring", json={"spot_checks": 2})
    assert refused.status_code == 422

    shadow = "/api/v1/deployments/claims/shadow"
    assert api.put(shadow, json={"model_id": 2}).json["run_id"] == 2
    assert [api.delete(shadow).status_code, api.get(shadow).status_code] == [204, 404]


def test_the_metrics_give_the_figures_and_the_open_alerts(app, admin, desk):
    client = api_client(app, add_user(admin.db, "prometheus", "auditor"))

    def metrics():
        return {
            (
                s.name.removeprefix("demur_deployment_"),
                s.labels.get("estimate", s.labels.get("kind")),
            ): s.value
            for family in text_string_to_metric_families(client.get("/api/v1/metrics").text)
            for s in family.samples
            if s.labels.get("deployment") == "claims"
        }

    cases = desk.send(1500, nothing, broken=True)
    unknown = metrics()
    assert ("accepted_error", "realised") not in unknown
    assert (unknown["predictions", None], unknown["open_alerts", "accepted error"]) == (1500, 0)

    desk.label(cases[cases["spot_check"]])
    found, status = metrics(), desk.status
    assert found["accepted_error", "realised"] == status.accepted_error.realised
    assert found["delivered", "expected"] == status.expected.delivered
    assert found["spot_checks_returned", None] == cases["spot_check"].sum()
    assert found["open_alerts", "accepted error"] == 1


def test_an_old_deployments_alert_leads_the_overview_and_marks_the_list(admin, pages, desk):
    for number in range(10):
        deployed(admin, get_run(admin, 1).models[0], f"newer {number}")
    desk.send(1500, broken=True)
    assert "claims has an alert: accepted error" in text_of(pages, "#awaiting")
    assert text_of(pages, "#deployments tbody tr").startswith("claims")
    assert ">accepted error</a>" in pages.get("/deployments").text


def test_the_settings_form_refuses_a_stale_version_and_can_empty_a_field(admin, pages, desk):
    address, typed = "/deployments/1/alerts", {"spot_checks": "5%", "drift": "false"}
    pages.post(address, data=typed | {"quiet_hours": "6"})
    assert get_monitoring(admin, 1).quiet_hours == 6
    assert pages.post(address, data={"spot_checks": "1"}).status_code == 422
    stale = pages.post(address, data={"spot_checks": "1%", "seen": '{"spot_checks": 0.1}'})
    assert stale.status_code == 409
    pages.post(address, data=typed | {"quiet_hours": ""})
    found = get_monitoring(admin, 1)
    assert (found.spot_checks, found.drift, found.quiet_hours) == (0.05, False, None)


def test_a_new_destination_hears_what_stands_and_its_failure_shows(admin, api, pages, desk):
    desk.send(1500, broken=True)
    assert "Nobody is told" in pages.get("/deployments/1/alerts").text
    with http_server(down=True) as hook:
        add(admin, hook.address, hook.secret)
        deliver(admin.db)
        assert "Messages to Operations are not arriving" in text_of(pages, "#awaiting")
        assert "not all arriving" in pages.get("/deployments/1/alerts").text
        assert 'waiting{destination="Operations"} 1.0' in api.get("/api/v1/metrics").text

        hook.start()
        send_test(admin, 1)
        deliver(admin.db)
    assert [message["type"] for message in hook.messages] == ["alert.opened", "test"]
    assert "not arriving" not in text_of(pages, "#awaiting")
