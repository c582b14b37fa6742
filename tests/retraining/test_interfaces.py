"""Retraining through the pages, the API and the commands."""

import re
from io import BytesIO
from zipfile import ZipFile

from demur.method.utilities import DEFAULT_UTILITIES
from demur.retraining.policies import get_policy
from demur.runs.experiments import create_experiment
from demur.runs.requests import NewExperiment
from demur.runs.runs import get_run
from demur.runs.submission import run_again
from demur.serving.deployments import get_deployment
from tests.support.browsing import assert_accessible
from tests.support.data import CHEAP_REVIEW, blobs, work
from tests.support.database import add_user
from tests.support.forms import form_with
from tests.support.reading_pages import words
from tests.support.retraining import Stream
from tests.support.serving import deployed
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
    assert "rolled back" in page.inner_text("#events h2")
    shown = page.locator("#live tbody time").first.inner_text()
    page.get_by_label("Time, in UTC").fill(
        shown.removesuffix(" UTC").replace(" ", "T").removesuffix(":00")
    )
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
    assert (
        "The labels do not cover the window\N{RIGHT SINGLE QUOTATION MARK}s accepted cases." in text
    )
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
    monkeypatch.setattr("demur.serving.deployments.DeploymentView.mirrored", True)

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
    assert "Delivered utility per case" in demur("timeline", "trees")
    printed = demur("timeline", "trees")
    assert "promoted by admin, and rolled back by version 3" in printed
    shown = re.search("Version 3, .* at (.* UTC)", printed)[1]
    assert "still to come" in demur("timeline", "trees", "--at", "2100-01-01", status=2)
    found = demur("timeline", "trees", "--at", shown, "--json")
    assert [version["number"] for version in found["versions"]] == [3]


def test_pages_stay_true_without_a_cause_and_without_a_worker(admin, stream, pages):
    own = f"/deployments/{stream.id}"
    causes = ("new_class", "changed_features", "changed_upstream", "revised_profile")
    stream.policy(**dict.fromkeys(causes, False))
    assert "has no cause turned on" in words(pages.get(f"{own}/timeline"))
    stream.policy(**dict.fromkeys(causes, False), gain_floor=0)
    assert "when one of its causes arises" in words(pages.get(f"{own}/timeline"))

    stream.policy()
    stream.send()
    deployed(admin, get_run(admin, stream.retrain().run_id).models[0])

    assert "awaits approval" not in words(pages.get(own))
    assert "Version 2 went live meanwhile" in words(pages.get(f"{own}/timeline"))
    assert "Promote the challenger" not in words(pages.get("/events/1"))


def test_each_shown_second_finds_its_version_and_the_future_has_none(admin, stream, api, pages):
    [version] = get_deployment(admin, "trees").versions
    shown = {"at": f"{version.live_from:%Y-%m-%d %H:%M:%S} UTC"}

    assert api.get("/api/v1/deployments/trees/live", query_string=shown).json["number"] == 1
    assert api.get("/api/v1/audit/live", query_string=shown).json["total"] == 1
    for address in ("/api/v1/deployments/trees/live", "/api/v1/audit/live"):
        assert api.get(f"{address}?at=2100-01-01").status_code == 422
    for address in (f"/deployments/{stream.id}/timeline", "/audit/live"):
        assert "still to come" in words(pages.get(f"{address}?at=2100-01-01"))


def test_the_second_of_two_policy_forms_undoes_nothing(admin, stream, pages):
    first, second = (form_with(pages, "/deployments/1/policy", "Save the policy") for _ in "12")
    first.send(new_labels="500")

    refused = second.send(gain_floor="0.01")

    assert (refused.status_code, get_policy(admin, "trees").version) == (409, 1)
    form_with(pages, refused, "Save the policy").send()
    saved = get_policy(admin, "trees").spec
    assert (saved.new_labels, saved.gain_floor) == (500, 0.01)


def test_an_events_figures_name_their_models_and_agree_with_its_run(admin, pages):
    stream = Stream(admin, profiles=(DEFAULT_UTILITIES, CHEAP_REVIEW))
    stream.policy()
    stream.send(400, lambda answer, row: answer.rejected or row % 2)

    event = stream.retrain()

    challenger = get_run(admin, event.run_id).models[0]
    for address in ("/deployments/1/timeline", "/events/1"):
        text = words(pages.get(address))
        assert f"which is model {challenger.id} of run 2, are both scored on the window's" in text
        assert f"{challenger.report.delivered.held_out:.3f}" in text
        assert "and a different model under each other" in text


def test_only_a_split_that_holds_out_the_window_is_said_to(admin, stream, pages):
    stream.send(200)
    first = get_run(admin, stream.retrain().run_id)
    again = run_again(admin, first.experiment_id)
    clone = NewExperiment(
        dataset_id=first.dataset_id, profile_ids=first.profile_ids, spec=first.spec
    )
    cloned = create_experiment(admin, clone)
    work(admin.db)

    for run_id, how in ((again, "the latest cases held out"), (cloned, "stratified")):
        run = get_run(admin, run_id)
        for page in (f"/runs/{run.id}", f"/experiments/{run.experiment_id}"):
            assert f"Split {run.split_id}, {how}, under" in words(pages.get(page))
        assert f"labelled cases: {how}" in words(pages.get(f"/models/{run.models[0].id}/lineage"))
    assert "stratified" not in words(pages.get(f"/splits/{first.split_id}"))
