import re

import pytest
from sqlalchemy import text

from demur.accounts.people import issue_link
from demur.accounts.sign_in import host_administrator
from demur.audit import integrity
from demur.audit.integrity import check_record, examine, get_head
from demur.audit.requests import CheckSpec
from demur.audit.verifications import get_verification, verify_run
from demur.catalogue.annotations import annotate
from demur.catalogue.requests import Annotation
from demur.errors import ForbiddenError, InputError
from demur.runs.submission import run_again
from demur.runs.tables import RunRow
from demur.serving.cases import list_predictions
from demur.serving.labels import label
from demur.serving.requests import CaseListing
from demur.store.rows import Sealed, tables_of
from demur.work.attempts import cancel
from tests.audit.tampering import copy_of, rewrite_chain, tamper
from tests.support.data import work

SWAP = (
    "UPDATE audit_events SET id = -id WHERE id IN (3, 4);"
    "UPDATE audit_events SET id = 7 + id WHERE id < 0"
)
SEALED_IT = r"after event \d+ sealed it"
CONSEQUENCE = (
    "Deployment 1 |The table (tallies|outcomes|users) |(User|Team) 1 was added without an event"
)
BATCH = r"Batch \d no longer matches: one or more of the {} of deployment 1 with ids from 1 to 20"


def blob(column, table):
    return f"WHERE digest = (SELECT {column} FROM {table} WHERE id = 1)"


def findings(db, head=None):
    return [finding.message for finding in examine(db, head).findings]


TAMPERING = [
    ("UPDATE audit_events SET actor = 'x' WHERE id = 2", "Event 2 was changed"),
    ("UPDATE audit_events SET at = at + '1 microsecond' WHERE id = 1", "Event 1 was changed"),
    ("DELETE FROM audit_events WHERE id = 2", "Event 2 was removed"),
    ("DELETE FROM audit_events WHERE id < 3", "Events 1 to 2 were removed"),
    (
        "UPDATE runs SET net_gain = 0.9",
        rf"Run 1 was changed {SEALED_IT}: its net_gain was 0\.\d+, and is now 0.9.$",
    ),
    ("UPDATE runs SET notes = 'Fine'", "Run 1 has 'Fine' as its notes, but the log gives ''.$"),
    ("UPDATE users SET role = 'member'", "User 1 has 'member' as its role, but the log gives 'adm"),
    (copy_of("users", name="'x'", session_key="'x'"), "User 99 was added without an event"),
    ("UPDATE runs SET status = 'queued'", f"Run 1 was set back to unfinished {SEALED_IT}"),
    ("DELETE FROM runs", f"Run 1 was removed {SEALED_IT}"),
    ("UPDATE models SET verdict = 'x' WHERE id = 2", f"Model 2 was changed {SEALED_IT}"),
    ("DELETE FROM models WHERE id = 2", f"Model 2 was removed {SEALED_IT}"),
    ("UPDATE searches SET chosen = NOT chosen WHERE id = 1", "Search 1 was changed"),
    ("UPDATE datasets SET rows = 1", "Dataset 1 was changed"),
    ("UPDATE splits SET held_out_rows = 1", "Split 1 was changed"),
    ("UPDATE profiles SET rationale = 'x' WHERE id = 1", "Profile 1 was changed"),
    ("UPDATE deployment_versions SET model_id = 2", "Deployment version 1 was changed"),
    ("UPDATE deployments SET version = 1", "Deployment 1 serves version 1, although"),
    (copy_of("runs"), "Run 99 is stored as final, but no event sealed it"),
    (copy_of("runs", status="'queued'"), "Run 99 was added without an event"),
    (copy_of("profiles", version=2), "Profile 99 is stored as final, but no event"),
    (copy_of("labels"), "Label 99 is in no sealed batch"),
    (
        "UPDATE evaluations SET tp = tp + 1 WHERE search_id = 1 AND position = 7",
        "Search 1 has had evaluations changed",
    ),
    (
        "DELETE FROM evaluations WHERE search_id = 1 AND position = 14",
        "Search 1 has had evaluations removed: it stored 15, and now has 14",
    ),
    (
        "INSERT INTO evaluations VALUES (1, 1, 15, 1, 0, 0, 0, 1, '\\x01')",
        "Search 1 has had evaluations added: it stored 15, and now has 16",
    ),
    (
        "INSERT INTO evaluations VALUES (1, 99, 0, 1, 0, 0, 0, 1, '\\x01')",
        "Search 99 is not stored, yet has evaluations",
    ),
    (
        f"UPDATE blob_chunks SET content = content || '\\x00' {blob('model_blob', 'models')}",
        "Model 1 has had its file changed",
    ),
    (
        f"DELETE FROM blob_chunks {blob('file_blob', 'datasets')}",
        "Dataset 1 has had its uploaded file removed",
    ),
    ("UPDATE predictions SET rejected = NOT rejected WHERE id = 3", BATCH.format("predictions")),
    ("DELETE FROM predictions WHERE id = 20", BATCH.format("predictions")),
    ("UPDATE labels SET label = 'x' WHERE id = 3", BATCH.format("labels")),
    ("UPDATE tallies SET gain = gain + 0.01", "Deployment 1 shows figures that do not follow"),
    ("DELETE FROM tallies", "Deployment 1 shows figures that do not follow"),
    ("UPDATE outcomes SET label = 'x' WHERE prediction_id = 3", "Deployment 1 shows figures"),
    ("UPDATE runs SET finished_at = 'infinity'", "Run 1 was changed"),
    ("UPDATE models SET report = repeat('9', 5000)::json WHERE id = 1", "Model 1 was changed"),
    ("UPDATE audit_events SET at = 'infinity' WHERE id = 2", "Event 2 was changed"),
    ("UPDATE audit_events SET seals = '[1]', detail = '\"\\ud800\"' WHERE id = 2", "Event 2 was"),
    ("UPDATE evaluations SET subset = '' WHERE search_id = 1", "Search 1 has had evaluations ch"),
]


@pytest.mark.parametrize(("statement", "told"), TAMPERING, ids=[s[:45] for s, _ in TAMPERING])
def test_each_kind_of_tampering_gives_a_finding_that_names_it(db, statement, told):
    tamper(db, statement)

    message, *consequences = findings(db)
    assert re.match(told, message), message
    assert all(re.match(CONSEQUENCE, other) for other in consequences), consequences


def test_reordered_events_are_named_with_their_true_places(db):
    tamper(db, SWAP)

    assert findings(db)[:2] == [
        "Event 3 is out of order: it was recorded as event 4.",
        "Event 4 is out of order: it was recorded as event 3.",
    ]


def test_an_event_with_a_recomputed_hash_breaks_the_next_link(db):
    with db.transaction() as session:
        kept = session.execute(text("SELECT hash, previous_hash FROM audit_events WHERE id = 3"))
        own, previous = kept.one()
    tamper(db, "UPDATE audit_events SET actor = 'x' WHERE id = 2")
    rewrite_chain(db)
    tamper(db, f"UPDATE audit_events SET hash = '{own}', previous_hash = '{previous}' WHERE id = 3")

    assert findings(db)[0].startswith("Event 3 does not follow the event before it")


def test_damaged_tables_do_not_stop_the_rest_of_the_check(db):
    tamper(
        db,
        "DROP TABLE blob_chunks; ALTER TABLE splits DROP COLUMN name; UPDATE labels SET label = '';"
        "UPDATE searches SET summary = '7'; UPDATE audit_events SET seals = '{\"\\u0000\": 1}' "
        "WHERE id = 1; ALTER TABLE runs DROP CONSTRAINT runs_pkey CASCADE;" + copy_of("runs", id=1),
    )

    told = " ".join(findings(db))
    for part in ("could not be checked", "Split 1 was", "Event 1 was", "Search 1", "the labels"):
        assert part in told


def test_ordinary_work_leaves_the_record_intact(db, admin):
    kept = get_head(admin)
    annotate(admin, RunRow, 1, Annotation(tags=["é"], notes="1e-7 \U0001f333", archived=True))
    cancel(admin, RunRow, run_again(admin, 1))
    run_again(admin, 1)
    label(admin, "trees", [("c0", "corrected")])

    result = check_record(admin, CheckSpec(head=f" {kept.head.upper()}\n"))

    assert (result.findings, result.kept_head_event) == ([], kept.events)
    assert (result.events, result.head) == tuple(dict(get_head(admin)).values())
    tamper(db, "DELETE FROM runs WHERE id = 3")
    assert findings(db) == ["Run 3 was removed before it ended."]


def test_an_installation_with_one_of_everything_is_intact(server, world_template, tmp_path):
    with server.database(tmp_path, world_template) as db:
        admin = host_administrator(db)
        label(
            admin,
            1,
            [(case.id, "=1+1") for case in list_predictions(admin, 1, CaseListing()).items],
        )
        retrained = verify_run(admin, 2)
        work(db)

        assert findings(db) == []
        assert get_verification(admin, retrained.id).matches


def test_only_a_kept_head_shows_a_cut_tail(db, admin):
    issue_link(admin, admin.user_id)
    kept = get_head(admin)
    tamper(db, f"DELETE FROM audit_events WHERE id = {kept.events}")

    assert findings(db) == []
    assert [finding.kind for finding in examine(db, kept.head).findings] == ["cut"]


def test_only_a_kept_head_shows_a_rewritten_chain(db, admin):
    kept = get_head(admin)
    tamper(db, "UPDATE runs SET net_gain = 0.9")
    rewrite_chain(db)

    assert findings(db) == []
    assert "the chain was rewritten" in findings(db, kept.head)[0]


def test_it_reads_one_snapshot_while_others_write(db, admin):
    before = get_head(admin)
    pulses = []

    def write_meanwhile():
        pulses.append(None)
        if len(pulses) in (2, 3):
            cancel(admin, RunRow, run_again(admin, 1))
            tamper(db, "UPDATE labels SET label = 'x'")

    result = examine(db, None, write_meanwhile)

    assert (result.findings, result.head) == ([], before.head)
    assert get_head(admin).events == before.events + 4


def test_findings_past_the_limit_are_counted(db, monkeypatch):
    monkeypatch.setattr(integrity, "MOST_FINDINGS", 1)
    tamper(db, "UPDATE profiles SET rationale = 'x'; UPDATE datasets SET rows = 1")

    result = examine(db, None)

    assert (len(result.findings), result.more_findings) == (1, 2)


def test_every_table_that_triggers_guard_is_checked(db):
    guards = (
        "SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgfoid = 'refuse_change'::regproc"
    )
    with db.transaction() as session:
        guarded = set(session.scalars(text(guards)))

    by_hash = {
        "audit_events",
        "blob_chunks",
        "erased_parts",
        "evaluations",
        "labels",
        "predictions",
    }
    assert guarded == {*tables_of(Sealed), *by_hash}


def test_refusals(outsider):
    with pytest.raises(ForbiddenError, match="auditors"):
        check_record(outsider, CheckSpec())
    with pytest.raises(InputError, match="64 hexadecimal digits"):
        CheckSpec.parse({"head": "abc"})


def test_totals_are_checked_after_another_finding(db):
    tamper(db, "UPDATE datasets SET rows = 1; UPDATE tallies SET tp = tp + 1")

    assert [finding.subject for finding in examine(db, None).findings] == [
        "datasets",
        "deployments",
    ]
