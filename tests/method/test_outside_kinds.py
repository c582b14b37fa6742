"""Another package adds a gate and a classifier through an entry point, and edits nothing here."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from demur.runs.requests import RunListing
from demur.runs.runs import list_runs
from tests.support.data import blobs
from tests.support.host import eventually, link_printed_by, postpone_mlflow
from tests.support.site import follow_link

ROOT = Path(__file__).parents[2]

LIBRARY = """
import json
from demur import Gate
from tests.method.answers import answers
from tests.method.stored import through_storage

proba, y, _ = answers(400)
gate = Gate(kind="lead", options={"steps": 3}).fit(proba, y)
loaded = Gate.from_state(through_storage(gate.to_state()))
auto = Gate(search="greedy-forward").fit(proba, y, cv=2)
same = bool((loaded.rejects(proba) == gate.rejects(proba)).all())
print(json.dumps([gate.rule_.cut, same, "lead" in auto.candidates_]))
"""


@pytest.fixture
def installed(host, tmp_path):
    """The host, with the package installed."""
    metadata = tmp_path / "packages" / "runner_up-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: runner_up\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[demur.kinds]\nrunner_up = runner_up\n")
    shutil.copy(Path(__file__).with_name("outside") / "runner_up.py", metadata.parent)
    host.env["PYTHONPATH"] = str(metadata.parent)
    return host


def python(host, *arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=ROOT, env=host.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_library_fits_saves_and_loads_the_gate_and_auto_tries_it(installed):
    assert json.loads(python(installed, "-c", LIBRARY)) == [0.5005, True, True]


@pytest.mark.slow
def test_the_contract_tests_find_the_gate(installed):
    contract = "tests/method/test_gate_contract.py"
    summary = python(installed, "-m", "pytest", contract, "-n0", "-q", "-k", "lead")
    assert re.search(r"\b14 passed", summary)


@pytest.mark.slow
def test_flags_form_and_replay_have_both_kinds_and_the_run_outlives_them(
    installed, admin, pages, tmp_path
):
    postpone_mlflow(admin.db)
    blobs(200).to_csv(table := tmp_path / "trees.csv", index=False)
    server = installed.spawn("up", "--port", 0, "--workers", 1)
    link = link_printed_by(server)
    flags = "--classifier", "centres", "--gate", "lead", "--gate-steps", 7
    installed.spawn("run", table, *flags)
    run = eventually(lambda: list_runs(admin, RunListing(status="succeeded")).items)[0]

    assert run.settings == {"classifier": "centres", "gate": "lead"}
    assert installed.json("verify", run.id)["matches"]
    with httpx.Client(base_url=link.partition("/sign-in")[0], timeout=60) as browser:
        follow_link(browser, link)
        form = browser.get("/experiments/new", params={"clone": 1}).text
    assert re.findall(r'<option value="(lead|centres)" selected', form) == ["lead", "centres"]
    assert re.search(r'Cuts to try.*?name="gate_steps"[^>]*value="7"', form, re.DOTALL)
    # This process lacks the package.
    assert "Rejects answers by the rule" in pages.get(f"/runs/{run.id}").text


@pytest.mark.parametrize("taken", ["seed", "bins"])
def test_an_option_whose_name_is_taken_is_refused_by_name(installed, taken):
    package = Path(installed.env["PYTHONPATH"], "runner_up.py")
    package.write_text(
        "from demur.kinds import ClassifierKind\n"
        f"class Own(ClassifierKind):\n    name = 'own'\n    {taken}: int = 3\n"
    )
    with pytest.raises(AssertionError, match=f"Rename the option {taken} of own"):
        python(installed, "-c", "import demur.experiment.spec")


def test_the_gate_in_the_manual_fits(installed):
    page = (ROOT / "docs/how-to/adding-kinds.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    Path(installed.env["PYTHONPATH"], "runner_up.py").write_text(example)
    program = LIBRARY.replace('"lead"', '"margin"').replace("steps", "cuts")
    assert json.loads(python(installed, "-c", program)) == [0.5005, True, True]
