import json
from datetime import timedelta

import pandas as pd
import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs

from demur.cli.main import main
from demur.datasets.datasets import get_dataset
from demur.erasure import retention
from demur.errors import InputError
from demur.files.ids import read_ids
from demur.files.spec import ReadingSpec
from demur.serving.cases import get_prediction
from demur.settings import Settings
from tests.support.data import work
from tests.support.database import add_user
from tests.support.site import token_for

REASON = "--reason", "Request 12"


@pytest.fixture(params=["on the host", "against a server"])
def command(request, admin, host, site, monkeypatch):
    monkeypatch.setattr("demur.cli.host.unwind_on_signals", lambda: None)
    monkeypatch.setattr("demur.cli.waiting.Waiter._ensure_worker", lambda _: work(admin.db))
    remote = {"DEMUR_URL": site} if request.param == "against a server" else {}

    def call(*arguments, typed="", caller=admin, status=0):
        env = host.env | remote | {"DEMUR_TOKEN": token_for(caller)}
        with capture_logs():
            done = CliRunner().invoke(main, arguments, typed, env, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.output

    return call


def test_erasing_shows_what_it_touches_and_asks(command, admin, tmp_path):
    for typed in ("n\n", ""):
        said = command("erase", "trees", "--id", "c4", *REASON, typed=typed, status=2)
        assert "1 of its 525 rows" in said
    member = add_user(admin.db, "member")
    command("erase", "trees", "--id", "c4", *REASON, "--yes", caller=member, status=2)
    command("erase", "trees", "--id", "c4", "--yes", status=2)
    assert get_prediction(admin, 5).erased is None

    assert "Model 2, of run 2" in command("erase", "trees", "--id", "c4", *REASON, typed="y\n")
    (file := tmp_path / "ids.txt").write_text("c5\nc6\nc4\n")
    done = command("erase", "trees", "--ids", str(file), *REASON, "--yes", "--json")
    command("erase", "--dataset", "1", "--rows", "2", "--rows", "7-8", *REASON, "--yes")

    assert (done["cases"], done["unknown"], done["finished"]) == (2, ["c4"], True)
    assert [each["kind"] for each in command("erasures", "--json")] == ["rows", "cases", "cases"]


def test_an_empty_list_never_means_the_whole_dataset(command, admin, tmp_path):
    (file := tmp_path / "ids.csv").write_text("id,name\n,Ann\n")
    for given in (("--rows", ""), ("--rows", " "), ("--id", ""), ("--ids", str(file))):
        command("erase", "--dataset", "1", *given, *REASON, "--yes", status=2)

    assert get_dataset(admin, 1).erased_rows is None


def test_retention_asks_before_it_removes_and_waits_for_a_hold(command, admin, monkeypatch):
    monkeypatch.setattr(retention, "timedelta", lambda _: timedelta())
    assert "250 cases" in command("retention", "trees", "--keep-days", "1", typed="n\n", status=2)
    command("hold", "trees", *REASON)
    command("retention", "trees", "--keep-days", "1", "--unkept", "phone", typed="y\n")
    assert get_prediction(admin, 1).erased is None
    assert "legal hold" in command("erase", "trees", "--id", "c4", *REASON, status=2)

    assert "already: Request 12" in command("hold", "trees", "--reason", "Matter 8", status=2)
    assert command("retention", "trees", "--unkept", "mail", "--json")["unkept"] == [
        "phone",
        "mail",
    ]

    command("hold", "trees", "--lift")
    found = command("retention", "trees", "--keep-all-columns", "--json")

    assert (found["keep_days"], found["unkept"], found["hold"]) == (1, [], None)
    assert get_prediction(admin, 1).erased == "inputs"


@pytest.mark.parametrize(
    "text",
    [
        "ann@example.org\n007\nC-12",
        "ID\r\nann@example.org\r\n\r\n007\r\nC-12\r\n",
        "Requests\n\nname;Id\nAnn;ann@example.org\nBob;007\nCy;C-12\n",
    ],
)
def test_a_list_of_ids_reads_alike_however_it_was_saved(text, tmp_path):
    (file := tmp_path / "ids").write_text(text)

    assert read_ids(file, ReadingSpec(), Settings()) == ["ann@example.org", "007", "C-12"]


def test_a_list_of_one_id_reads_and_a_table_with_no_ids_is_refused(tmp_path):
    (one := tmp_path / "one").write_text("C-12\n")
    pd.DataFrame({"name": ["Ann", "Bob"], "age": [1, 2]}).to_csv(other := tmp_path / "other")

    assert read_ids(one, ReadingSpec(), Settings()) == ["C-12"]
    with pytest.raises(InputError, match="no column `id`"):
        read_ids(other, ReadingSpec(), Settings())
