"""The built package, outside the checkout. It runs in CI, and with `pytest -m installation`."""

import json
import os
import pwd
import re
import shutil
import socket
import subprocess

import httpx
import pytest

from tests.support.host import embedded_host, eventually, link_printed_by
from tests.support.programs import from_conda_forge, new_environment, python, uv
from tests.support.site import follow_link

pytestmark = [pytest.mark.installation, pytest.mark.timeout(1200)]

CASE = {"RI": 1.52, "Na": 13, "Si": 72} | dict.fromkeys(("Mg", "Al", "K", "Ca", "Ba", "Fe"), 1)
ANSWER_BY_ONNX = """
import json, sys, numpy, onnxruntime
session, case = onnxruntime.InferenceSession("model.onnx"), json.loads(sys.argv[1])
inputs = {each.name: numpy.array([case[each.name]], float) for each in session.get_inputs()}
print(json.dumps([each.tolist()[0] for each in session.run(None, inputs)]))
"""


def package_from(source, root, folder):
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", folder, root)
        return next(folder.glob("*.whl"))
    subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", root, folder / "git"], check=True)
    return f"git+{(folder / 'git').as_uri()}"


def given_to(user, folder):
    """The options that start a process as the folder's new owner, with it as their home."""
    if user == "root" or os.geteuid():
        return {"env": dict(os.environ)}
    account = pwd.getpwnam(user)
    own = {"HOME": str(folder), "PATH": os.defpath, "UV": shutil.copy(os.environ["UV"], folder)}
    subprocess.run(["chown", "-R", user, folder], check=True)
    ids = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return ids | {"env": os.environ | own}


@pytest.mark.parametrize(
    ("source", "version", "user"), [("git", "3.11", "root"), ("wheel", "3.13", "nobody")]
)
def test_it_runs_the_demo_and_its_model_answers_elsewhere(
    source, version, user, pytestconfig, tmp_path, monkeypatch
):
    with embedded_host() as host, socket.create_server(("127.0.0.1", 0)) as probe:
        monkeypatch.chdir(folder := host.home.parent)
        host.home.mkdir()
        package = package_from(source, pytestconfig.rootpath, folder)
        # This interpreter may be in a folder that another user cannot enter.
        base = python(version) if user == "root" else from_conda_forge("python", version) / "python"
        options = given_to(user, folder)
        environment = new_environment(folder, package, interpreter=base, **options)
        options["env"] |= {
            "DEMUR_HOME": str(host.home),
            "PATH": f"{environment}/bin:{os.defpath}",
            "MLFLOW_DISABLE_TELEMETRY": "1",
        }
        link = link_printed_by(host.start(["demur", "up", "--demo", "--port", "0"], **options))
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
        host.start(serve, **options)
        served = httpx.Client(transport=httpx.HTTPTransport(retries=9), timeout=60)
        reply = served.post(
            f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": [CASE]}
        )
        assert reply.is_success, reply.text
        [answer] = reply.json()["predictions"]
        assert answer["predicted"] in "123567"

        (tmp_path / "model.onnx").write_bytes(site.get(f"{model}/model.onnx").content)
        bare = new_environment(tmp_path, "onnxruntime", "numpy") / "bin" / "python"
        said = subprocess.check_output([bare, "-c", ANSWER_BY_ONNX, json.dumps(CASE)], cwd=tmp_path)
        own = [answer["predicted"], answer["rejected"], pytest.approx(answer["score"], abs=1e-6)]
        assert json.loads(said) == own
