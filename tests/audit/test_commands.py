import json

import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs

from demur.cli import host
from demur.cli.main import main
from tests.audit.tampering import tamper
from tests.support.data import work


@pytest.fixture
def demur(db, monkeypatch):
    """Runs a command in this process, with its worker here too, since starting one is slow."""

    def work_quietly(_):
        with capture_logs():
            work(db)

    monkeypatch.setattr(host.Waiter, "_ensure_worker", work_quietly)
    monkeypatch.setattr(host, "unwind_on_signals", lambda: None)
    runner = CliRunner(env={"DEMUR_DATABASE_URL": db.url, "DEMUR_HOME": str(db.settings.home)})
    return lambda *arguments: runner.invoke(main, arguments, catch_exceptions=False)


def test_audit_verify_and_the_head_hash(db, demur):
    head = demur("audit", "head").stdout.strip()
    intact = demur("audit", "verify", "--head", head)
    assert (intact.exit_code, "is intact" in intact.stdout, head in intact.stdout) == (
        0,
        True,
        True,
    )
    assert json.loads(demur("audit", "head", "--json").stdout)["head"] == head
    assert demur("audit", "verify", "--head", "f" * 64).exit_code == 1
    assert demur("audit", "verify", "--head", "f").exit_code == 2

    tamper(db, "UPDATE audit_events SET actor = 'x' WHERE id = 2")
    assert "Event 2 was changed" in demur("audit", "verify").stdout
    changed = demur("audit", "verify", "--json")
    result = json.loads(changed.stdout)
    assert (changed.exit_code, result["intact"], result["findings"][0]["subject_id"]) == (
        1,
        False,
        2,
    )


def test_verify(db, demur):
    matching = demur("verify", "1", "--json")
    assert (matching.exit_code, json.loads(matching.stdout)["matches"]) == (0, True)
    assert demur("verify", "99").exit_code == 2

    tamper(db, "UPDATE runs SET net_gain = 0.9")
    changed = demur("verify", "1")
    assert (changed.exit_code, "Run 1 does NOT match" in changed.stdout) == (1, True)
