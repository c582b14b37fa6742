"""The built package, outside the checkout. It runs in CI, and with `pytest -m installation`."""

import os
import re
import socket
import subprocess

import httpx
import pytest

from tests.support.host import embedded_host, eventually, link_printed_by
from tests.support.programs import python
from tests.support.site import follow_link

pytestmark = [pytest.mark.installation, pytest.mark.timeout(1200)]


def uv(*arguments):
    subprocess.run([os.environ["UV"], "--quiet", *map(str, arguments)], check=True)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_the_demo_and_mlflow_serves_its_model(
    source, version, pytestconfig, tmp_path, monkeypatch
):
    root, environment = pytestconfig.rootpath, tmp_path / "environment"
    monkeypatch.chdir(tmp_path)
    package = f"git+{root.as_uri()}"
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, root)
        [package] = tmp_path.glob("*.whl")
    uv("venv", "--python", python(version), environment)
    uv("pip", "install", "--python", environment, package)

    with embedded_host() as host, socket.create_server(("127.0.0.1", 0)) as probe:
        env = host.env | {
            "PATH": f"{environment}/bin:{os.defpath}",
            "MLFLOW_DISABLE_TELEMETRY": "1",
        }
        link = link_printed_by(host.start(["demur", "up", "--demo", "--port", "0"], env))
        site = httpx.Client(
            base_url=link.partition("/sign-in")[0], follow_redirects=True, timeout=60
        )
        follow_link(site, link)
        # Run 1 is on the glass data, but another run may finish first and get model 1.
        model = eventually(lambda: re.search(r"/models/\d+", site.get("/runs/1").text), 600)[0]
        uri = eventually(lambda: re.search(r"file://[^<\s\"&]+", site.get(model).text), 600)[0]
        timelines = [f"/deployments/{number}/timeline" for number in (1, 2)]
        eventually(lambda: any("promoted" in site.get(each).text for each in timelines), 600)
        assert "net gain" in site.get("/runs/1").text
        assert site.get("/assets/vega.js").is_success

        port = probe.getsockname()[1]
        probe.close()
        serve = ["mlflow", "models", "serve", "-m", uri, "-p", str(port), "--env-manager", "local"]
        host.start(serve, env)
        served = httpx.Client(transport=httpx.HTTPTransport(retries=9), timeout=60)
        case = {"RI": 1.52, "Na": 13, "Si": 72} | dict.fromkeys(
            ("Mg", "Al", "K", "Ca", "Ba", "Fe"), 1
        )
        answer = served.post(
            f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": [case]}
        )
        assert answer.is_success, answer.text
        assert answer.json()["predictions"][0]["predicted"] in "123567"
