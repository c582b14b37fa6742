"""Submitting an experiment by form and by API, cloning it, and the command that repeats it."""

import shlex
from pathlib import Path

import pytest

from demur.audit.replay import replay
from demur.catalogue.requests import Listing
from demur.cli.runs import run as run_command
from demur.datasets.datasets import create_dataset, read_upload
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.profiles.profiles import create_profile, list_profiles
from demur.profiles.requests import ProfileSpec, UtilitiesSpec
from demur.runs.experiments import OFFERED_PROFILES, get_experiment
from demur.runs.runs import list_runs
from demur.runs.submission import submit_file
from demur.specs.fields import spec_fields
from tests.support.data import blobs, finished_run, submit, upload, work
from tests.support.database import add_user
from tests.support.reading_pages import csv_rows, words
from tests.support.site import api_client

FORM = "/experiments/new?dataset_id=1"


@pytest.fixture
def dataset(admin):
    return create_dataset(admin, upload(admin, blobs()))


def test_the_form_and_the_guide_have_every_option(pages, dataset):
    form = pages.get(FORM).text
    guide = (Path(__file__).parents[2] / "docs" / "reference" / "experiments.md").read_text()
    for field in spec_fields(ExperimentSpec):
        assert f'name="{field.name}"' in form
        assert f"| `{field.name}` |" in guide
    assert '<details class="card" open' not in form
    assert f'value="{DEFAULT_UTILITIES}" checked' in form


def test_the_form_says_when_it_leaves_older_profiles_out(pages, admin, dataset):
    assert "Only the newest" not in pages.get(FORM).text
    utilities = UtilitiesSpec.of(DEFAULT_UTILITIES)
    for number in range(OFFERED_PROFILES + 1):
        create_profile(admin, ProfileSpec(name=f"Profile {number}", utilities=utilities))
    assert "Only the newest 50 profiles" in pages.get(FORM).text


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"utilities": ""}, "at least one profile"),
        ({"utilities": "tp=2,fn=0,fp=0,tn=1"}, "from 0 to 1"),
        ({"withhold": "oak"}, "no class 'oak'"),
        ({"held_out_share": "20"}, "Share held out: Input should be less"),
    ],
)
def test_a_refused_form_keeps_what_was_typed_and_stores_nothing(
    pages, admin, dataset, typed, cause
):
    form = {"utilities": "tp=1,fn=0.5,fp=0,tn=0.5", "name": "Mine", "seed": "77"} | typed
    response = pages.post(FORM, data=form)
    assert response.status_code == 422
    assert cause in words(response)
    for value in form.values():
        assert f'value="{value}"' in response.text
    assert list_runs(admin, Listing()).total == list_profiles(admin, Listing()).total == 0


def test_a_run_is_queued_cancelled_cloned_and_run_again(pages, admin, dataset):
    form = {"utilities": [str(DEFAULT_UTILITIES), "tp=1,fn=0.8,fp=0,tn=0.8"], "bins": "4, 8"}
    assert pages.post(FORM, data=form | {"use_inputs": "false"}).location == "/runs/1"
    assert get_experiment(admin, 1).spec == ExperimentSpec(bins=(4, 8), use_inputs=False)
    assert "Waiting for a worker" in words(pages.get("/runs/1"))

    assert "so there is no result" in words(pages.post("/runs/1/cancel", follow_redirects=True))
    assert pages.post("/runs/1/cancel").status_code == 409
    assert pages.post("/experiments/1/runs").location == "/runs/2"

    clone = pages.get("/experiments/new?clone=1").text
    assert 'value="4, 8"' in clone
    assert clone.count('name="profile_id"') == 2
    assert all(f'name="profile_id" value="{each}" checked' in clone for each in (1, 2))


def test_the_command_reads_back_as_the_same_experiment(admin, tmp_path, monkeypatch):
    name, file_name = 'it\'s $(mine); "=1+1"', "-my trees.csv"
    frame = blobs(classes=("a b", "c'd", "e")).rename(columns={"x0": "--x y"})
    content = frame.to_csv(index=False, sep=";").encode()
    reading = ReadingSpec(ignore=["--x y"], separator=";", header=1)
    spec = ExperimentSpec(
        bins=(4, 8), use_inputs=False, keep_best=True, withhold="c'd", costs="a b:e=5", seed=3
    )
    utilities = Utilities(1, 0.5, 0, 0.75, {("reject", "a b", "e"): 0.9})
    new = read_upload(admin.db.settings, content, file_name, reading, name)
    submit_file(admin, new, [ProfileSpec(name="P", utilities=UtilitiesSpec.of(utilities))], spec)

    (tmp_path / file_name).write_bytes(content)
    monkeypatch.chdir(tmp_path)
    demur, run, *arguments = shlex.split(get_experiment(admin, 1).command)
    given = run_command.make_context(run, arguments).params

    def read_back(kind):
        values = {}
        for field in spec_fields(kind):
            if (typed := given[field.name]) not in (None, ()):
                values[field.name] = field.value_of(typed) if field.multiple else typed
        return kind.parse(values)

    assert (demur, given["name"], given["file"].name) == ("demur", name, file_name)
    assert (read_back(ReadingSpec), read_back(ExperimentSpec)) == (reading, spec)
    assert [Utilities.parse(text) for text in given["utilities"]] == [utilities]


def test_utilities_that_text_cannot_hold_are_named_by_their_profile(admin):
    submit(admin, profiles=[Utilities(1, 0.5, 0, 0.75, {("reject", "a,b", "c"): 0.9})])
    assert " --profile 1 " in get_experiment(admin, 1).command


def test_the_api_goes_from_a_dataset_to_its_evaluations_and_files(app, api, db, dataset):
    spec = {"gate": "threshold", "bins": [8]}
    asked = {"dataset_id": dataset.id, "utilities": [str(DEFAULT_UTILITIES)], "spec": spec}
    queued = api.post("/api/v1/experiments", json=asked)
    assert (queued.status_code, queued.json["status"]) == (202, "queued")
    assert api.post("/api/v1/experiments/1/runs").json["id"] == 2
    assert api.post("/api/v1/runs/2/cancel").json["status"] == "cancelled"
    work(db)

    report = api.get("/api/v1/models/1").json["report"]
    cases = csv_rows(api.get("/api/v1/models/1/cases.csv"))
    caught = [c for c in cases if c["rejected"] == "true" and c["actual"] != c["predicted"]]
    assert (len(cases), len(caught)) == (report["cases"], report["counts"]["tn"])
    roles = csv_rows(api.get("/api/v1/splits/1/rows.csv"))
    assert [r["row"] for r in roles if r["role"] == "held-out"] == [c["row"] for c in cases]
    assert api.get("/api/v1/splits/1").json["roles"] == {"training": 320, "held-out": 80}

    (search,) = api.get("/api/v1/runs/1/searches").json["items"]
    listed = api.get("/api/v1/searches/1/evaluations?per_page=4").json
    assert (listed["total"], listed["items"][0]["features"]) == (15, search["selected"])
    filtered = "evaluations.csv?feature=x2&size=2&sort=position&per_page=1"
    subsets = [row["features"] for row in csv_rows(api.get(f"/api/v1/searches/1/{filtered}"))]
    assert subsets == ["x0, x2", "x1, x2", "x2, x3"]
    assert api.get("/api/v1/searches/1/evaluations?size=2").json["total"] == 6
    for refused in ("evaluations?sort=subset", "evaluations.csv?feature=nope"):
        assert api.get(f"/api/v1/searches/1/{refused}").status_code == 422

    stranger = api_client(app, add_user(db, "stranger", team="Other"))
    for path in ("searches/1/evaluations", "models/1/file", "splits/1/rows.csv", "datasets/1/file"):
        assert api.get(f"/api/v1/{path}").status_code == 200
        assert stranger.get(f"/api/v1/{path}").status_code == 404


def test_a_run_on_copied_rows_keeps_them_together_and_replays(admin, pages):
    run = finished_run(admin, blobs(150).sample(450, replace=True, random_state=0))
    assert run.spec.split == "copies"
    assert "Exact copies were kept together" in words(pages.get(f"/runs/{run.id}"))
    assert {check.outcome for check in replay(admin.db, run.id)} == {"match"}
