"""Retraining through the pages, the API and the commands."""

from io import BytesIO
from zipfile import ZipFile

from tests.support.browsing import assert_accessible
from tests.support.data import blobs, work
from tests.support.database import add_user
from tests.support.reading_pages import words
from tests.support.site import page_client


def test_a_member_goes_from_a_policy_to_a_rollback_in_the_browser(admin, stream, page):
    timeline = f"/deployments/{stream.id}/timeline"

    page.goto(timeline)
    page.get_by_role("link", name="Set a policy").click()
    page.get_by_label("Labels needed").fill("100")
    page.get_by_role("button", name="Save the policy").click()
    stream.send(blobs(200, seed=1, classes=("ash", "birch", "cedar", "<script>x</script>")))
    page.reload()
    page.get_by_role("link", name="Decide on event 1").click()
    assert "the class '<script>x</script>'" in page.inner_text("main")
    assert_accessible(page)
    page.get_by_role("button", name="Promote the challenger").click()
    assert "Promoted as version 2 by admin" in page.inner_text("main")

    page.goto(timeline)
    page.get_by_role("button", name="Roll back").click()
    assert "live again, as version 3" in page.inner_text("main")
    page.get_by_label("Time, in UTC").fill("2100-01-01T00:00")
    page.get_by_role("button", name="Look up").click()
    assert "Version 3 was live" in page.inner_text("#live")
    assert_accessible(page)


def test_pages_show_each_state_and_each_refusal(admin, stream, app, pages):
    own, auditor = f"/deployments/{stream.id}", page_client(app, add_user(admin.db, "a", "auditor"))

    refused = pages.post(f"{own}/policy", data={"min_labels": "5", "new_labels": "777"})
    assert (refused.status_code, 'value="777"' in refused.text) == (422, True)
    assert pages.post(f"{own}/rollback").status_code == 409
    assert pages.get(f"{own}/timeline?at=soon").status_code == 422
    assert "No model was live then" in words(pages.get(f"{own}/timeline?at=2001-01-01T00:00"))

    event = pages.post(f"{own}/retrain", data={"reason": "Spring"}).location
    assert "Taking the snapshot" in words(pages.get(event))
    work(admin.db)
    assert "answered, and has 0. It will start by itself" in words(pages.get(event))

    stream.policy(min_labels=20, second_person=True)
    stream.send(300, lambda answer, row: answer.rejected)
    text = words(pages.get(event))
    assert "The accepted cases of the window have no labels." in text
    assert "needs someone else to approve" in text
    assert pages.post(f"{event}/approve").status_code == 403
    assert "do not say what the model is worth" in words(pages.get("/runs/2"))
    evidence = ZipFile(BytesIO(pages.get("/runs/2/evidence.zip").data))
    assert b"do not say what the model is worth" in evidence.read("run-2-evidence/report.html")
    assert "undefined" in words(pages.get(f"{own}/timeline"))
    for address in (event, f"{own}/timeline", f"{own}/policy"):
        seen = auditor.get(address)
        assert (seen.status_code, seen.text.count('method="post"')) == (200, 1)  # Signing out.
    declined = pages.post(f"{event}/decline", follow_redirects=True)
    assert "Turned down by admin" in words(declined)


def test_the_api_covers_the_loop(admin, stream, api):
    own = "/api/v1/deployments/trees"
    assert api.get(f"{own}/policy").status_code == 404
    assert api.put(f"{own}/policy", json={"min_labels": 100}).json["version"] == 1
    assert api.get(f"{own}/policy").json["spec"]["min_labels"] == 100
    stream.send()

    first = api.post(f"{own}/events", json={}).json["id"]
    assert api.post(f"/api/v1/events/{first}/approve", json={}).status_code == 409
    assert api.post(f"/api/v1/events/{first}/decline", json={}).json["status"] == "cancelled"
    asked = api.post(f"{own}/events", json={"reason": "Spring"})
    work(admin.db)
    event = f"/api/v1/events/{asked.json['id']}"
    assert (asked.status_code, api.get(event).json["comparison"]["cases"]) == (202, 60)
    assert api.post(f"{event}/approve", json={}).json["promoted_version"] == 2

    promoted = api.post(f"{own}/rollback", json={"version": 2}).json["versions"][1]
    assert api.get(f"{own}/live", query_string={"at": promoted["live_from"]}).json == promoted
    listed = api.get(f"{own}/events?per_page=1").json
    assert (listed["total"], listed["items"][0]["reason"]) == (2, "Spring")


def test_the_commands_cover_the_loop(stream, demur, worker_here, monkeypatch, tmp_path):
    stream.send(250)
    # The commands are not to wait for MLflow.
    monkeypatch.setattr("demur.services.serving.deployments.DeploymentView.mirrored", True)

    assert "has no policy" in demur("policy", "trees")
    assert "demur approve 1" in demur("retrain", "trees")
    assert "kept by admin" in demur("decline", "1")
    assert "Version 1 of the policy" in demur("policy", "trees", "--min-labels", "300")
    assert "labels for 300 cases" in demur("retrain", "trees")
    late = [answer.id for answer in stream.send(50, lambda answer, row: False)]
    (tmp_path / "labels.csv").write_text("id,label\n" + "".join(f"{c},ash\n" for c in late))
    labelling = "label", "trees", str(tmp_path / "labels.csv")
    assert "event 2: pending" in demur(*labelling)
    assert demur("approve", "2", "--json")["promoted_version"] == 2
    assert "event" not in demur(*labelling)
    assert "Version 3, rolled back by admin" in demur("rollback", "trees")
    assert "no earlier model" in demur("rollback", "trees", status=2)
    assert "Net gain before" in demur("timeline", "trees")
    found = demur("timeline", "trees", "--at", "2100-01-01", "--json")
    assert [version["number"] for version in found["versions"]] == [3]
