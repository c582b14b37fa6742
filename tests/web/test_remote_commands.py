"""The command line against a server on loopback, beside the same commands on its host."""

import json
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs
from werkzeug.exceptions import BadGateway

from demur.accounts import tokens
from demur.accounts.requests import TokenSpec
from demur.audit.log import list_events
from demur.audit.requests import EventListing
from demur.catalogue.requests import Listing
from demur.cli.main import main
from demur.cli.waiting import Waiter
from demur.datasets.datasets import list_datasets
from demur.runs.runs import get_run
from tests.serving.conftest import db, run, run_template  # noqa: F401
from tests.support.data import blobs, finished_run, work
from tests.support.database import add_user
from tests.support.site import token_for

QUICK = ("--classifier", "naive-bayes", "--bins", 8, "--gate", "threshold", "--folds", 3)


@pytest.fixture
def cli(admin, host, site, tmp_path, monkeypatch):
    """`here` calls a command on the host, and `there` from a laptop that has no database."""
    monkeypatch.setattr("demur.cli.host.unwind_on_signals", lambda: None)
    monkeypatch.setattr("demur.cli.waiting._REMOTE_POLL_SECONDS", 0.01)
    monkeypatch.setattr("demur.runs.runs.RunView.mirrored", True)
    monkeypatch.setattr("demur.serving.deployments.DeploymentSummary.mirrored", True)
    monkeypatch.chdir(tmp_path)
    laptop, ann = tmp_path / "laptop", add_user(admin.db, "ann")
    own = {"DEMUR_HOME": str(laptop), "DEMUR_URL": site, "DEMUR_TOKEN": token_for(ann)}

    def call(env, arguments, status, given=None):
        with capture_logs():
            words = list(map(str, arguments))
            done = CliRunner().invoke(main, words, given, env, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return (
            json.loads(done.stdout) if "--json" in words else done.stderr if status else done.stdout
        )

    def here(*arguments, status=0, **env):
        return call(host.env | env, arguments, status)

    def there(*arguments, status=0, by=None, given=None, **env):
        token = {"DEMUR_TOKEN": token_for(by)} if by else {}
        return call(own | token | env, arguments, status, given)

    yield SimpleNamespace(here=here, there=there, ann=ann, env=own)
    assert not laptop.exists()


@pytest.fixture
def working(admin, monkeypatch):
    """The queue is worked off in this process whenever a command waits."""
    monkeypatch.setattr(Waiter, "_ensure_worker", lambda _: work(admin.db))


def write_cases(rows, start=0):
    frame = blobs(rows, seed=start + 1).assign(id=[f"c{start + row}" for row in range(rows)])
    frame.drop(columns="label").to_csv("cases.csv", index=False, sep=";", decimal=",")
    frame[["id", "label"]].rename(columns={"label": "truth"}).to_csv("labels.csv", index=False)


def same(cli, *arguments, by=None):
    """What a command prints as JSON, given that it prints the same both ways, and as text too."""
    assert cli.there(*arguments, by=by) == cli.here(*arguments)
    found = cli.there(*arguments, "--json", by=by)
    assert found == cli.here(*arguments, "--json")
    return found


def test_a_run_gives_what_it_gives_on_the_host_and_is_its_senders(cli, admin, working):
    blobs().to_csv("w\u00e4lder.csv", index=False, sep=";")
    costs = ("--money", "review=1,mistake=9", "--utilities", "tp=1,fn=0.5,fp=0,tn=0.9")
    command = ("run", "w\u00e4lder.csv", *QUICK, *costs, "--profile", "Cautious", "--ignore", "x3")
    remote, local = cli.there(*command, "--json"), cli.here(*command, "--json")

    for result in (remote, local):
        for each in (result, *result["results"]):
            del each["model_id"]
    assert remote == local | {"id": remote["id"]}
    assert [get_run(admin, each["id"]).author for each in (remote, local)] == ["ann", "admin"]
    assert "Run 4, w\u00e4lder, under the profile Cautious" in cli.there(*command)
    assert cli.there("verify", remote["id"], "--json")["matches"]


def test_a_refused_run_says_the_same_and_stores_nothing(cli, admin):
    blobs(seed=5).to_csv("new.csv", index=False)
    for wrong in (("--profile", "Unheard of"), ("--by", "ward")):
        command = ("run", "new.csv", *QUICK, *wrong)
        assert cli.there(*command, status=2) == cli.here(*command, status=2)
    assert list_datasets(admin, Listing()).total == 1


def test_interrupting_a_run_cancels_it_on_the_server(cli, admin, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Waiter, "_ensure_worker", interrupt)
    blobs().to_csv("trees.csv", index=False)
    assert "Run 2: cancelled" in cli.there("run", "trees.csv", *QUICK, status=1)
    assert get_run(admin, 2).status == "cancelled"


def test_sweeps_and_studies(cli, admin, working):
    blobs(seed=7).to_csv("new.csv", index=False)
    sweep = ("sweep", "new.csv", *QUICK, "--max-rejected", "none,20%")
    assert same(cli, *sweep, "--count")["runs"] == 2
    assert list_datasets(admin, Listing()).total == 1
    found = cli.there(*sweep, "--json")
    assert (found["author"], len(found["boards"][0]["standings"])) == ("ann", 2)

    blobs(30, 1, ("ash", "birch")).to_csv("small.csv", index=False)
    study = ("estimate", "small.csv", "--trials", 1000, "--json")
    remote, local = cli.there(*study), cli.here(*study)
    assert (remote["status"], remote["spec"]["trials"]) == ("succeeded", 1000)
    assert (remote["summary"], remote["sensitivity"]) == (local["summary"], local["sensitivity"])


@pytest.mark.slow
def test_a_deployments_whole_life(cli, admin, working):
    name = "b\u00e4ume #1?"
    assert cli.there("deploy", 1, name, "--spot-checks", "5%", "--json")["author"] == "ann"
    assert same(cli, "policy", name) is None
    assert cli.there("policy", name, "--min-labels", 100, "--json")["spec"]["min_labels"] == 100
    assert cli.there("monitor", name, "--no-drift", "--json")["spot_checks"] == 0.05
    write_cases(250)
    assert same(cli, "predict", name, "cases.csv", "--output", "out.csv")["predictions"] == 250
    assert cli.there("label", name, "labels.csv", "--label", "truth", "--json")["new"] == 250

    assert same(cli, "status", name)["live"]["labelled"] == 250
    assert cli.there("shadow", name, 1, "--profile", 2, "--json")["model_id"] == 2
    assert same(cli, "shadow", name)["run_id"] == 1
    assert "no model in shadow" in cli.there("shadow", name, "--stop")
    first = cli.there("retrain", name, "--json")
    assert cli.there("decline", first["id"], "--reason", "No", "--json")["decider"] == "ann"
    second = cli.there("retrain", name, "--json")
    assert cli.there("approve", second["id"], "--json")["promoted_version"] == 2
    live = cli.there("rollback", name, "--json")["versions"][0]
    assert len(same(cli, "timeline", name)["events"]) == 2
    assert same(cli, "timeline", name, "--at", live["live_from"])["versions"] == [live]

    pd.DataFrame(
        {"id": ["n"], **dict.fromkeys(("x0", "x1", "x2", "x3"), 0), "label": "oak"}
    ).to_csv("oak.csv", index=False)
    cli.there("policy", name, "--no-new-class")
    cli.there("predict", name, "oak.csv", "--output", "out.csv")
    cli.there("label", name, "oak.csv")
    [alert] = [each for each in same(cli, "alerts", name) if each["kind"] == "new class"]
    assert cli.there("acknowledge", alert["id"], "--json")["acknowledged"]["author"] == "ann"
    assert same(cli, "audit", "head", by=admin)["events"] > 20
    assert cli.there("audit", "verify", "--json", by=admin)["intact"]
    assert not cli.there("audit", "verify", "--head", "0" * 64, "--json", by=admin, status=1)[
        "intact"
    ]


def test_a_limited_token_sends_files_past_the_limits_of_a_request(cli, admin, deployment):
    admin.db.settings = admin.db.settings.model_copy(update={"max_cases": 7, "max_labels": 7})
    terms = ("--deployment", "trees", "--expires", "1h")
    asker = {"DEMUR_TOKEN": cli.there("token", "a", *terms, "--scope", "predictions").strip()}
    teller = {"DEMUR_TOKEN": cli.there("token", "b", *terms, "--scope", "labels").strip()}
    predict = ("predict", "trees", "cases.csv", "--output", "out.csv")
    label = ("label", "trees", "labels.csv", "--label", "truth")
    write_cases(30)

    assert "Wrote 30 answers" in cli.there(*predict, **asker)
    assert list(pd.read_csv("out.csv")["id"]) == [f"c{row}" for row in range(30)]
    assert "30 new labels" in cli.there(*label, **teller)
    for command, token in ((predict, teller), (label, asker), (("token", "c"), asker)):
        assert "This token is limited" in cli.there(*command, status=2, **token)
    assert "only through a server" in cli.here(*predict, status=2, **asker)

    cases = pd.read_csv("cases.csv", sep=";")
    cases.loc[29, "x0"] = "9"  # Only the last batch contradicts the log.
    cases.to_csv("cases.csv", sep=";", index=False)
    assert "answered before, with other inputs: 'c29'" in cli.there(*predict, status=2, **asker)


def test_a_server_with_no_worker_still_answers(cli, deployment):
    write_cases(5)
    done = CliRunner().invoke(main, "predict trees cases.csv --output out.csv", env=cli.env)
    assert (done.exit_code, "no worker running" in done.stderr) == (0, True)
    assert cli.there("status", "trees", "--json")["deployment"]["name"] == "trees"


def test_commands_have_their_senders_rights_alone(cli, admin, deployment, working):
    auditor, outsider = add_user(admin.db, "eve", "auditor"), add_user(admin.db, "bob", team="B")
    assert same(cli, "status", "trees", by=auditor)["deployment"]["id"] == 1
    assert "An auditor" in cli.there("deploy", 1, "copy", by=auditor, status=2)
    assert "There is no run 1" in cli.there("deploy", 1, "copy", by=outsider, status=2)
    assert "no deployment named 'trees'" in cli.there("policy", "trees", by=outsider, status=2)
    assert "nothing named" in cli.there("timeline", "trees/status", status=2)
    for command in (("audit", "verify"), ("invite", "x"), ("destinations", "list")):
        assert "Only" in cli.there(*command, status=2)
    assert "needs the host" in cli.there("token", "x", "--user", "ann", by=admin, status=2)


def test_an_administrator_manages_people_and_destinations(cli, admin, site):
    made = cli.there("invite", "Cy", "--team", "Default", "--json", by=admin)
    again = cli.there("invite", "cy", "--json", by=admin)
    assert again | {"link": made["link"]} == made != again
    assert again["link"].startswith(f"{site}/sign-in/")

    hook = f"{site}/hook\n{'A' * 32}\n"
    cli.there("destinations", "add", "a/b", "--team", "Default", given=hook, by=admin)
    assert same(cli, "destinations", "list", by=admin)[0]["team"] == "Default"
    assert cli.there("destinations", "remove", "a/b", by=admin) == "Removed a/b.\n"


def test_a_team_is_picked_by_name_or_id(cli, admin):
    other = add_user(admin.db, "bob", team="\u6797 100%")
    model = finished_run(other, gate="threshold", folds=3).id
    cli.there("deploy", model, "trees", by=other)

    assert "no deployment" in cli.there("timeline", "trees", by=admin, status=2)
    assert (
        "bob"
        in same(cli, "--team", "\u6797 100%", "timeline", "trees", by=admin)["versions"][0][
            "author"
        ]
    )
    assert "bob" in cli.there("timeline", "trees", by=admin, DEMUR_TEAM=str(other.team_id))
    terms = ("--user", "bob", "--deployment", "trees", "--json")
    assert cli.here("token", "his", *terms)["user_id"] == other.user_id
    assert "You are in no team" in cli.there("--team", other.team_id, "whoami", status=2)


def test_half_a_configuration_never_acts_as_the_administrator(cli, admin, site):
    mine, before = cli.env["DEMUR_TOKEN"], list_events(admin, EventListing()).total
    assert "DEMUR_TOKEN is not" in cli.here("token", "x", status=2, DEMUR_URL=site, DEMUR_TOKEN="")
    assert "Set DEMUR_URL" in cli.here("token", "x", status=2, DEMUR_TOKEN="demur_elsewhere")
    assert "Set DEMUR_URL" in cli.there("token", "x", status=2, DEMUR_URL=None)
    assert list_events(admin, EventListing()).total == before

    assert cli.here("whoami", DEMUR_TOKEN=mine) == "ann (member) on this host\n"
    assert cli.here("whoami", DEMUR_TOKEN=mine, DEMUR_URL=site) == f"ann (member) on {site}\n"
    assert cli.here("--local", "whoami", "--json", DEMUR_URL=site)["name"] == "admin"


def test_bad_addresses_and_tokens_get_clear_refusals(cli, site):
    old = tokens.issue_token(cli.ann, TokenSpec(name="old"))
    tokens.revoke_token(cli.ann, old.id)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for env, message in [
            ({"DEMUR_TOKEN": old.secret}, "expired or been revoked"),
            ({"DEMUR_TOKEN": "\u201cdemur_x\u201d"}, "no API token"),
            ({"DEMUR_URL": site.removeprefix("http://")}, "as in https://"),
            ({"DEMUR_URL": f"{site}/runs"}, "404, without JSON"),
            ({"DEMUR_URL": f"http://127.0.0.1:{unused.getsockname()[1]}"}, "does not answer"),
        ]:
            assert message in cli.there("whoami", status=2, **env)


def test_the_hosts_own_commands_are_refused_unless_they_are_meant(cli, admin, site):
    for command in (("backup", "a.tar"), ("restore", __file__), ("db", "start"), ("db", "url")):
        assert "works only on Demur's own host" in cli.there(*command, status=2)
    assert "Usage" in cli.there("backup", "--help")
    assert cli.here("--local", "db", "url", DEMUR_URL=site).strip() == admin.db.url
    assert "acts on this host" in cli.here("worker", "--check", status=1, DEMUR_URL=site)


def test_a_wait_goes_on_through_an_outage_and_a_broken_answer_is_no_success(
    cli, app, deployment, working
):
    serve, failures = app.wsgi_app, ["/api/v1/verifications/1"] * 2

    def proxy(environ, start_response):
        if (path := environ["PATH_INFO"]) in failures:
            failures.remove(path)
            return BadGateway()(environ, start_response)
        reply = serve(environ, start_response)
        return list(reply)[:-1] if path.endswith("/batches/file") else reply

    app.wsgi_app = proxy
    assert (cli.there("verify", 1, "--json")["matches"], failures) == (True, [])
    write_cases(5)
    assert "broke off" in cli.there("predict", "trees", "cases.csv", "--output", "o.csv", status=2)
    assert not Path("o.csv").exists()


def test_a_remote_run_starts_no_process(cli):
    script = (
        "import sys\n"
        "def note(event, _):\n"
        "    if event == 'subprocess.Popen' and 'demur_workers' in str(_): print('started')\n"
        "sys.addaudithook(note)\n"
        "from demur.__main__ import start\n"
        "start()"
    )
    blobs().to_csv("trees.csv", index=False)
    command = [sys.executable, "-c", script, "run", "trees.csv", "--profile", "Unheard of"]
    done = subprocess.run(command, env=cli.env, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "no profile named 'Unheard of'" in done.stderr
