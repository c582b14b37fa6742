import json
import os
import subprocess
import sys
from importlib import resources

import mlflow
import pandas as pd
import pytest
from click.testing import CliRunner

from demur.accounts.sign_in import host_administrator
from demur.cli.main import main
from demur.method.splits import Role
from demur.runs.execution import load_inputs
from demur.runs.runs import get_run
from demur.runs.tables import RunRow
from demur.store.embedded import EmbeddedServer
from tests.support.data import blobs
from tests.support.host import embedded_host

GLASS = resources.files("demur.files") / "sample_data" / "glass.data"

PREDICT = """
import sys, mlflow.pyfunc, pandas
cases = pandas.read_csv(sys.argv[2])
print(mlflow.pyfunc.load_model(sys.argv[1]).predict(cases[cases.columns[::-1]]).to_csv())
"""


@pytest.fixture(scope="module")
def first_use(tmp_path_factory):
    """`demur run` in an empty home, on a table with integers, text and gaps among its features."""
    table = blobs(classes=("007", "UNKNOWN", "null"))
    table["x0"] = (table["x0"] * 10).round().astype(int)
    table["x1"] = table["x1"].gt(0).map({True: "high", False: "low"}).mask(table.index % 9 == 0)
    file = tmp_path_factory.mktemp("tables") / "trees.csv"
    table.to_csv(file, index=False)
    with embedded_host() as host:
        profiles = "--utilities", "tp=1,fn=0.6,fp=0,tn=0.9", "--utilities", "tp=1,fn=0,fp=0,tn=1"
        yield host, table, host.json("run", file, *profiles, "--gate", "bayes", "--bins", "4,8")


def test_it_reports_each_profile_and_stops_what_it_started(first_use):
    host, _, result = first_use
    counts, gain = result["counts"], result["net_gain"]

    assert (result["status"], sum(counts.values())) == ("succeeded", 80)
    assert gain["held_out"] == pytest.approx((0.9 * counts["tn"] - 0.4 * counts["fn"]) / 80)
    assert gain["low"] < gain["held_out"] < gain["high"]
    assert result["baselines"]["ceiling"] == pytest.approx(0.9 * (counts["tn"] + counts["fp"]) / 80)
    assert result["results"][0].items() <= result.items()
    assert result["results"][1]["model_uri"] != result["model_uri"]
    assert not EmbeddedServer(host.settings).is_running()


def test_the_model_in_mlflow_gives_the_held_out_counts_in_a_new_process(first_use, tmp_path):
    host, table, result = first_use
    with EmbeddedServer(host.settings).borrowed(), host.connect() as db:
        with db.transaction() as session:
            split = load_inputs(session, session.get_one(RunRow, result["id"])).split
        client = mlflow.MlflowClient(db.sibling("mlflow"))
        experiment = client.get_experiment_by_name("Default/trees").experiment_id
        [logged] = client.search_runs([experiment], "tags.`demur.model` = '1'")
    held_out = table.iloc[split.rows(Role.HELD_OUT)]
    held_out.drop(columns="label").to_csv(tmp_path / "cases.csv", index=False)

    with (tmp_path / "answers.csv").open("w") as output:
        command = [sys.executable, "-c", PREDICT, result["model_uri"], tmp_path / "cases.csv"]
        subprocess.run(command, stdout=output, check=True, cwd=tmp_path)

    answers = pd.read_csv(tmp_path / "answers.csv", dtype={"predicted": str}, keep_default_na=False)
    right, rejected = answers["predicted"] == held_out["label"].to_numpy(), answers["rejected"]
    cells = right & ~rejected, right & rejected, ~right & ~rejected, ~right & rejected
    assert [cell.sum() for cell in cells] == list(result["counts"].values())
    assert logged.data.metrics["net_gain"] == result["net_gain"]["held_out"]
    assert logged.data.params["protocol"] == "held-out"
    assert [path for path in (host.home / "mlflow").rglob("*") if "pkl" in path.name] == []


@pytest.mark.installation
def test_a_backup_carries_everything_to_an_empty_home(first_use, pg_bin, tmp_path):
    source, _, result = first_use
    file = tmp_path / "backup.tar"
    head = source.json("backup", file)["audit_head"]
    assert file.stat().st_mode & 0o077 == 0
    assert "overwrites nothing" in source.run("restore", file).stderr

    with embedded_host(pg_bin) as host, EmbeddedServer(host.settings).borrowed():
        (tmp_path / "cut.tar").write_bytes(file.read_bytes()[:100_000])
        assert "not a complete backup" in host.run("restore", tmp_path / "cut.tar").stderr
        host.json("restore", file)

        assert host.run("verify", result["id"]).returncode == 0
        assert host.run("audit", "verify", "--head", head).returncode == 0
        with host.connect() as db:
            [model, _] = get_run(host_administrator(db), result["id"]).models
            client = mlflow.MlflowClient(db.sibling("mlflow"))
            [output] = client.get_run(model.mlflow_run_id).outputs.model_outputs
            assert client.get_logged_model(output.model_id).artifact_location == model.model_uri
        assert model.model_uri.startswith(host.home.as_uri())
        assert mlflow.pyfunc.load_model(model.model_uri).predict(first_use[1]).shape == (400, 4)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (GLASS.read_text(), ["--label", "colour"], "colour"),
        ("a,label\n1,x\n2,x\n", [], "one class"),
        ("", [], "empty"),
        (GLASS.read_text(), ["--utilities", "tp=1.5,fn=0,fp=0,tn=1"], "from 0 to 1"),
        (GLASS.read_text(), ["--folds", "1"], "folds"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_its_cause_before_anything_starts(tmp_path, content, flags, cause):
    (tmp_path / "table.csv").write_text(content)
    command = ["run", str(tmp_path / "table.csv"), *flags]
    done = CliRunner().invoke(main, command, env={"DEMUR_HOME": str(tmp_path / "home")})

    assert (done.exit_code, done.stdout) == (2, "")
    assert cause in done.stderr
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import demur; demur.Gate", ["flask", "sqlalchemy", "mlflow"]),
        ("main(['--help'], standalone_mode=False)", ["mlflow", "numba", "numpy"]),
        (f"main(['inspect', {str(GLASS)!r}], standalone_mode=False)", ["mlflow", "numba"]),
    ],
    ids=["library", "help", "inspect"],
)
def test_light_uses_load_no_heavy_library(code, unwanted):
    report = "print(json.dumps(list(sys.modules)))"
    script = f"import json, sys; from demur.cli.main import main; {code}; {report}"
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ, text=True)

    assert set(unwanted) & set(json.loads(printed.splitlines()[-1])) == set()
