import shlex

import pytest
from click.testing import CliRunner

from demur.cli.main import main
from demur.cli.studies import print_report
from demur.experiment.study.spec import StudySpec
from demur.studies import studies
from tests.support.data import blobs, upload, work


@pytest.fixture
def study(admin):
    spec = StudySpec(features="x2,x0", trials=1000)
    study_id = studies.submit_file_study(admin, upload(admin, blobs(30, 3)), spec)
    work(admin.db)
    return studies.get_study(admin, study_id)


@pytest.mark.slow
def test_the_command_on_a_studys_page_repeats_it(admin, study, host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blobs(30, 3).to_csv("trees.csv", index=False)
    found = host.json(*shlex.split(studies.repeat_command(admin, study))[1:])
    assert (found["status"], found["spec"]["features"]) == ("succeeded", ["x2", "x0"])
    assert (found["id"], found["dataset_id"]) == (study.id + 1, study.dataset_id)
    assert found["sensitivity"] == study.report.model_dump()["sensitivity"]
    assert all(row["reused"] for row in found["estimators"])


def test_the_printed_report_states_the_prior(study, capsys):
    print_report(study.report)
    printed = " ".join(capsys.readouterr().out.split())
    assert study.report.summary in printed
    assert f"{study.result().calibrated.estimate:.4f}" in printed
    assert "without looking at the labels" in printed


def test_a_refusal_needs_no_database(tmp_path):
    blobs(5).to_csv(tmp_path / "trees.csv", index=False)
    home = tmp_path / "home"
    result = CliRunner(env={"DEMUR_HOME": str(home)}).invoke(
        main, ["estimate", str(tmp_path / "trees.csv")]
    )
    assert (result.exit_code, home.exists()) == (2, False)
    assert "at least 8 usable rows" in result.stderr
