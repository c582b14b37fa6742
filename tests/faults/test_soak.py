import os
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_a_short_soak_loses_and_doubles_nothing(pg_bin, pytestconfig):
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.soak", "--kills", "4", "--runs", "6"],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"DEMUR_PG_BIN": str(pg_bin)},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    assert "{'workers': 1, 'PostgreSQL': 1, 'web': 2}" in done.stdout
    assert "Acknowledged: 6 runs" in done.stdout
