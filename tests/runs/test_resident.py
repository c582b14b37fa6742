"""`demur run` beside `demur up`, which carries it out in a process that has its imports done."""

import json
import signal
import stat
import subprocess

import psutil
import pytest
from sqlalchemy import text

from demur.cli.resident import SOCKET
from tests.support.data import blobs
from tests.support.host import DEMUR, eventually


@pytest.mark.slow
def test_a_command_acts_as_it_would_by_itself(host, db, tmp_path):
    def statuses():
        with db.transaction() as session:
            return session.scalars(text("SELECT status FROM runs ORDER BY id")).all()

    def run(*arguments, **variables):
        return subprocess.run(
            [DEMUR, "run", *arguments],
            cwd=tmp_path,
            env=host.env | variables,
            capture_output=True,
            text=True,
        )

    blobs(200).to_csv(tmp_path / "trees.csv", index=False)
    blobs(3000, 30).to_csv(tmp_path / "wide.csv", index=False)
    up = host.spawn("up", "--port", "0", "--workers", "1")
    eventually((host.home / SOCKET).exists)
    [resident] = [p for p in psutil.Process(up.pid).children() if "resident" in p.cmdline()[-1]]
    assert stat.S_IMODE((host.home / SOCKET).stat().st_mode) == 0o600

    done = run("trees.csv", "--classifier", "naive-bayes", "--gate", "threshold", "--json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (0, "succeeded")
    refused = run("trees.csv", DEMUR_MAX_ROWS="50")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "DEMUR_MAX_ROWS" in refused.stderr

    slow = "--classifier", "naive-bayes", "--search", "exhaustive", "--keep-best"
    command = host.spawn("run", tmp_path / "wide.csv", *slow)
    eventually(lambda: statuses() == ["succeeded", "running"])
    assert resident.children()
    assert "numpy" not in str(psutil.Process(command.pid).memory_maps())
    command.send_signal(signal.SIGINT)
    assert (command.wait(60), statuses()) == (1, ["succeeded", "cancelled"])

    up.terminate()
    up.wait(60)
    assert "DEMUR_MAX_ROWS" in run("trees.csv", DEMUR_MAX_ROWS="50").stderr
