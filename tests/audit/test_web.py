import csv
import io
import json
import re
import struct
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

import pytest
from markupsafe import escape
from playwright.sync_api import expect

from demur.audit.word_search import SUBJECTS
from demur.serving.predictions import predict
from demur_web.audit.pages import subject_url
from tests.audit.tampering import HOSTILE, rewrite_chain, tamper
from tests.support.browsing import assert_accessible
from tests.support.data import work
from tests.support.database import add_user, counted_queries
from tests.support.serving import fresh_cases
from tests.support.site import api_client, open_page, page_client, sign_in

DOCS = Path(__file__).parents[2] / "docs" / "reference" / "audit.md"


def events(client, **filters):
    found = client.get("/api/v1/audit/events", query_string={"per_page": 1000} | filters)
    return [(each["action"], each["subject"], each["subject_id"]) for each in found.json["items"]]


def test_the_log_is_searched_by_who_what_subject_and_date(db, api):
    tamper(db, "UPDATE audit_events SET at = '2020-02-29 23:59:59+00' WHERE id = 1")
    first, succeeded = ("created", "teams", 1), ("succeeded", "runs", 1)
    deployed = ("deployed", "deployments", 1)

    assert events(api, subject="runs", subject_id=1) == [succeeded, ("submitted", "runs", 1)]
    assert events(api, subject="models", subject_id=2) == [("summarised", "models", 2), succeeded]
    assert events(api, action="deployed") == [deployed] * 2
    assert events(api, actor="demu", subject="runs") == [succeeded]
    assert events(api, q="<SCRIPT> succeeded") == [succeeded]
    assert events(api, q="%") == []
    assert events(api, since="2020-02-29", until="2020-02-29") == [first]
    assert events(api, until="2020-02-28") == []
    assert events(api, since="2020-03-01", until="9999-12-31") == events(api)[:-1]
    assert events(api, sort="id", per_page=1, page=2) == [("created", "users", 1)]


def test_a_member_sees_only_their_teams(db, app, outsider):
    own, other = api_client(app, add_user(db, "own@example.org")), api_client(app, outsider)
    replay = own.post("/api/v1/runs/1/verifications").json["id"]
    now = {"at": datetime.now(UTC).isoformat()}

    assert {"runs", "datasets"} <= {subject for _, subject, _ in events(own)} - {"users"}
    assert events(own, subject="users") == events(other) == events(other, team=1) == []
    assert other.get("/api/v1/audit/events.jsonl").text == ""
    assert other.get("/api/v1/audit/live", query_string=now).json["total"] == 0
    assert other.get("/api/v1/verifications").json["total"] == 0
    paths = "predictions/1/lineage", "models/1/lineage", "runs/1/evidence.zip"
    for path in (*paths, f"verifications/{replay}"):
        statuses = [client.get(f"/api/v1/{path}").status_code for client in (own, other)]
        assert statuses == [200, 404]
    assert own.get("/api/v1/audit/head").status_code == 403
    assert own.post("/api/v1/audit/checks", json={}).status_code == 403


def test_the_logs_page_links_its_subjects_in_a_fixed_number_of_queries(db, app, pages):
    with counted_queries(db) as few:
        pages.get("/audit?per_page=1")
    with counted_queries(db) as many:
        page = pages.get("/audit").text

    assert len(few) == len(many)
    assert ('href="/runs/1"' in page, escape(HOSTILE) in page, HOSTILE in page) == (
        True,
        True,
        False,
    )
    with app.test_request_context():
        assert all(subject_url(each, 1, {"deployment_id": 1, "study_id": 1}) for each in SUBJECTS)
    refused = pages.get("/audit?since=soon&actor=somebody")
    assert (refused.status_code, 'value="somebody"' in refused.text) == (422, True)
    rows = list(csv.DictReader(io.StringIO(pages.get("/audit?format=csv&per_page=1").text)))
    assert [int(row["id"]) for row in rows] == list(range(1, len(rows) + 1))
    assert {row["subject_name"] for row in rows if row["subject"] == "runs"} == {f"'{HOSTILE}"}


def test_the_documented_script_recomputes_the_head_hash(api, tmp_path, monkeypatch, capsys):
    script = re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    lines = api.get("/api/v1/audit/events.jsonl").data
    monkeypatch.chdir(tmp_path)
    Path("audit-events.jsonl").write_bytes(lines)

    exec(script, {})

    assert capsys.readouterr().out.split()[-1] == api.get("/api/v1/audit/head").json["head"]
    Path("audit-events.jsonl").write_bytes(lines.replace(b"Default", b"Another", 1))
    with pytest.raises(AssertionError, match="broken at 2"):
        exec(script, {})


def test_an_auditor_has_the_record_checked(db, app, auditor):
    api, pages = api_client(app, auditor), page_client(app, auditor)
    queued = api.post(
        "/api/v1/audit/checks", json={"head": api.get("/api/v1/audit/head").json["head"]}
    )
    assert (queued.status_code, "data-refresh" in pages.get("/audit/check").text) == (202, True)
    work(db)
    result = api.get(f"/api/v1/audit/checks/{queued.json['id']}").json["result"]
    assert (result["intact"], result["kept_head_event"]) == (True, result["events"] - 1)

    tamper(db, "UPDATE datasets SET rows = 1")
    assert pages.post("/audit/check", data={"head": "nonsense"}).status_code == 422
    address = pages.post("/audit/check").location
    work(db)
    assert "1 finding<" in (page := pages.get(address).text)
    assert "Dataset 1 was changed" in page


def test_lineage_leads_from_a_prediction_to_its_file(db, admin, api, pages, run):
    lineage = api.get("/api/v1/predictions/3/lineage").json
    steps = {step["subject"]: step for step in lineage["steps"]}

    order = "predictions deployments models runs profiles splits datasets"
    assert (list(steps), lineage["findings"]) == (order.split(), [])
    assert all(step["sealed_by"] for step in steps.values())
    assert steps["models"]["hashes"]["Model file"] == run.models[0].model_blob
    file = api.get("/api/v1/datasets/1/file").data
    assert steps["datasets"]["hashes"]["File as uploaded"] == sha256(file).hexdigest()

    fresh = predict(admin, "trees", fresh_cases(1, start=50)[0][0]).prediction_id
    answer, _, model, *_ = api.get(f"/api/v1/predictions/{fresh}/lineage").json["steps"]
    assert (answer["sealed_by"], model["subject_id"]) == (None, run.models[1].id)

    tamper(db, "UPDATE predictions SET score = 9 WHERE id = 3; UPDATE splits SET name = 'x'")
    page = pages.get("/predictions/3/lineage").text
    assert ("no longer matches" in page, "Split 1 was changed" in page) == (True, True)


def test_what_was_live_at_each_time(api):
    second, first = api.get("/api/v1/deployments/1").json["versions"]

    def live(version, microseconds):
        at = datetime.fromisoformat(version["live_from"]) + timedelta(microseconds=microseconds)
        found = api.get("/api/v1/audit/live", query_string={"at": at.isoformat()}).json
        return [each["model_id"] for each in found["items"]]

    assert [live(first, -1), live(first, 0), live(second, -1), live(second, 0)] == [
        [],
        [1],
        [1],
        [2],
    ]


def test_the_evidence_can_be_checked_without_demur(db, api, run):
    api.post("/api/v1/runs/1/verifications")
    work(db)
    with ZipFile(io.BytesIO(api.get("/api/v1/runs/1/evidence.zip").data)) as archive:
        files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}

    def digest(content):
        return sha256(content).hexdigest()

    def table(name):
        return list(csv.DictReader(io.StringIO(files[name].decode())))

    del files["SHA256SUMS.sig"]
    sums = [line.split("  ") for line in files.pop("SHA256SUMS").decode().splitlines()]
    assert {name: listed for listed, name in sums} == {n: digest(c) for n, c in files.items()}
    report, facts = files["report.html"].decode(), json.loads(files["run.json"])
    assert not re.search(r"<script|\b(src|href)=|url\(|https?:", report)
    assert (escape(HOSTILE) in report, "matched its last replay" in report) == (True, True)

    lines = files["audit/events.jsonl"].splitlines()
    assert list(map(digest, lines)) == [event["hash"] for event in facts["events"]]
    seals = {seal for line in lines for seal in json.loads(line)["seals"].values()}
    assert set(map(digest, files["audit/rows.jsonl"].splitlines())) < seals
    for name in ("data/upload.csv", "data/table.parquet", "split/assignment.bin"):
        assert digest(files[name]).encode() in files["audit/rows.jsonl"]
    assert digest(files["models/2/model.demur"]) == run.models[1].model_blob

    verdicts = table("models/1/verdicts.csv")
    caught = [
        row for row in verdicts if row["rejected"] == "true" and row["predicted"] != row["actual"]
    ]
    assert len(caught) == run.models[0].report.counts.tn
    assert {row["actual"][0] for row in verdicts} == {"'", "<"}

    rows = table("searches/1.csv")
    packed = b"".join(bytes.fromhex(row["subset"]) for row in rows)
    for name, kind in zip(("size", "tp", "fn", "fp", "tn", "score"), "hiiiid", strict=True):
        packed += struct.pack(f">{len(rows)}{kind}", *(json.loads(row[name]) for row in rows))
    assert digest(packed) == facts["searches"][0]["evaluations_hash"]


def test_a_run_that_failed_its_replay_says_so_above_its_figures(db, pages):
    assert "Do not rely" not in pages.get("/runs/1").text
    tamper(db, "UPDATE runs SET net_gain = 0.5 WHERE id = 1")
    pages.post("/runs/1/verifications")
    work(db)
    above, _ = pages.get("/runs/1").text.split('id="answer"')
    assert "Do not rely on these figures" in above


@pytest.mark.slow
def test_an_auditor_goes_from_a_past_date_to_a_verified_run(db, browser, site, auditor):
    tamper(db, "UPDATE deployment_versions SET live_from = '2020-01-01' WHERE number = 1")
    rewrite_chain(db)
    with open_page(browser, site) as page:
        sign_in(page, auditor)
        page.get_by_role("link", name="Audit", exact=True).click()
        page.set_viewport_size({"width": 390, "height": 800})
        log = page.get_by_role("region", name="Events")
        assert log.evaluate("log => log.scrollWidth == log.clientWidth")
        assert_accessible(page)
        page.get_by_label("Time, in UTC").fill("2020-03-01T09:30:15")
        page.get_by_role("button", name="Show what was live").click()
        assert_accessible(page)
        page.get_by_role("link", name="Trace model 1").click()
        expect(page.get_by_role("heading", name="Dataset 1")).to_contain_text(HOSTILE)
        assert_accessible(page)
        page.get_by_role("button", name="Verify its run").click()
        expect(page.get_by_role("heading", name="Waiting for a worker")).to_be_visible()
        work(db)
        expect(page.get_by_role("heading", name="Run 1 matches its replay")).to_be_visible()
        assert_accessible(page)
        page.get_by_role("link", name="Open the run").click()
        expect(page.locator("#audit .badge")).to_have_text("verified")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the evidence").click()
        assert download.value.suggested_filename == "run-1-evidence.zip"
