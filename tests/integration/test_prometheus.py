"""A real Prometheus scrapes the real web server, configured as the docs say."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from demur.runs.execution import execute_run
from demur.work.attempts import Job
from tests.integration.ports import free_port
from tests.support.data import submit
from tests.support.database import add_user
from tests.support.host import eventually
from tests.support.programs import program
from tests.support.site import token_for

DOCS = Path(__file__).parents[2] / "docs" / "how-to" / "operations.md"


@pytest.mark.installation
def test_prometheus_reads_the_queue_and_the_requests_of_all_processes(host, admin, tmp_path):
    prometheus, promtool = program("prometheus"), program("promtool", "prometheus")
    token = token_for(add_user(admin.db, "prometheus", "auditor"))
    site, own = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    config = re.search("```yaml\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    config = "global: {scrape_interval: 1s}\n" + config.replace("127.0.0.1:8000", site)
    (tmp_path / "prometheus.yml").write_text(config)
    (tmp_path / "demur-token").write_text(token + "\n")
    execute_run(Job(admin.db, interruptions=9), submit(admin))

    def get(address, **options):
        with suppress(requests.ConnectionError):
            return requests.get(f"http://{address}", timeout=30, **options)
        return None

    def values(query):
        found = get(f"{own}/api/v1/query", params={"query": query})
        return [float(each["value"][1]) for each in found.json()["data"]["result"]] if found else []

    host.spawn("serve", "--port", site.partition(":")[2])
    eventually(lambda: get(f"{site}/readyz"))
    for _ in range(20):
        assert get(f"{site}/api/v1/me").status_code == 401
    options = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    host.start([prometheus, *options, f"--web.listen-address={own}"], os.environ)

    eventually(lambda: values("up") == [1])
    assert values('demur_jobs{task="execute_run", state="waiting"}') == [1]
    assert values('demur_jobs{task="mirror_run", state="failed"}') == [0]
    assert values('demur_failed_work{kind="runs"}') == [1]
    assert values("demur_workers") == [0]
    assert values('demur_http_request_seconds_count{status="401"}') == [20]
    text = get(f"{site}/api/v1/metrics", headers={"Authorization": f"Bearer {token}"}).content
    linted = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True)
    assert linted.returncode == 0, linted.stderr
