"""Whatever ranks or compares models goes by what the whole decision delivers."""

import io
import re
from zipfile import ZipFile

import numpy as np
import pytest
from bs4 import BeautifulSoup

from demur import evaluate
from demur.comparison.compare import compare
from demur.comparison.requests import Selection
from demur.experiment.paper import TUMOUR_UTILITIES
from demur.files.reading import read_dataset
from demur.files.samples import sample_file
from demur.method.utilities import DEFAULT_UTILITIES, Utilities
from demur.profiles.profiles import create_profile
from demur.profiles.requests import ProfileSpec, UtilitiesSpec
from demur.runs.runs import get_run
from demur.serving.deployments import get_deployment
from demur.settings import Settings
from tests.comparison.examples import REFINED, weighted_groups
from tests.support.data import CHEAP_REVIEW, blobs, finished_run
from tests.support.reading_pages import csv_rows, words
from tests.support.retraining import Stream


def shuffled(frame):
    rng = np.random.default_rng(0)
    return frame.assign(**{c: rng.permutation(frame[c]) for c in frame if c != "label"})


@pytest.fixture(scope="module")
def yeast():
    sample = sample_file("yeast")
    dataset = read_dataset(sample.content, sample.spec, Settings()).dataset
    return dataset.frame[dataset.features].assign(label=dataset.labels)


def test_the_library_ranks_real_features_above_noise(yeast):
    real, noise = (evaluate(table, gate="threshold") for table in (yeast, shuffled(yeast)))

    assert noise["net_gain"]["held_out"] > real["net_gain"]["held_out"]
    assert real["delivered"]["low"] > noise["delivered"]["high"]
    assert real["delivered"]["held_out"] == pytest.approx(
        DEFAULT_UTILITIES.delivered(**real["counts"])
    )
    assert (real["beats_constant"], noise["beats_constant"]) == (True, False)
    assert "no better than a constant answer" in noise["warnings"][0]


def test_so_do_the_lists_their_exports_and_compare(admin, pages, api, yeast):
    noise, real = (finished_run(admin, t, gate="threshold") for t in (shuffled(yeast), yeast))
    ids = [noise.id, real.id]

    exported = csv_rows(pages.get("/runs?sort=-delivered&format=csv"))
    ranked = [row for row in exported if int(row["id"]) in ids]
    assert [(int(row["id"]), float(row["delivered"])) for row in ranked] == [
        (real.id, real.delivered),
        (noise.id, noise.delivered),
    ]
    assert float(ranked[0]["delivered_low"]) < real.delivered < float(ranked[0]["delivered_high"])
    models = api.get("/api/v1/models?sort=-delivered").json["items"]
    assert [m["run_id"] for m in models if m["run_id"] in ids] == [real.id, noise.id]
    assert compare(admin, Selection(run=ids)).leaders[0].best.run_id == real.id
    assert "no better than a constant answer" in words(pages.get("/runs"))
    others = noise.models[0].report.alternatives
    assert (
        "The classifier is no better than a constant answer, as far as the held-out rows show. The "
        f"whole decision delivers {noise.delivered:.3f} per case (95% interval "
        f"{noise.delivered_low:.3f} to {noise.delivered_high:.3f}), against {others.constant:.3f} "
        "for always answering 'CYT' and 0.567 for rejecting everything."
    ) in words(pages.get(f"/runs/{noise.id}"))


@pytest.mark.parametrize("evidence", ["interval", "estimate"])
def test_no_retraining_promotes_a_model_of_shuffled_features(admin, yeast, evidence):
    """The challenger learns from noise alone, and meets the live model on real cases."""
    rows = yeast.sample(frac=1, random_state=0).drop_duplicates().reset_index(drop=True)
    stream = Stream(admin, rows[:800])
    stream.policy(promotion="automatic", evidence=evidence, max_rows=600, window_share=0.4)
    stream.send(shuffled(rows[800:1160]))
    stream.send(rows[1160:1400])

    event = stream.retrain()

    own = event.comparison.profiles[0]
    assert own.after.utility > own.before.utility
    assert own.after.delivered.value < own.before.delivered.value
    assert (event.status, get_deployment(admin, stream.id).version) == ("kept", 1)


def test_each_profile_has_a_best_run_and_a_lead_of_its_own(admin, pages):
    profiles = DEFAULT_UTILITIES, CHEAP_REVIEW
    runs = [finished_run(admin, profiles=profiles, gate=kind) for kind in ("none", "threshold")]

    for picked in (runs, runs[::-1]):
        found = compare(admin, Selection(run=[run.id for run in picked])).leaders
        for leader, worse, better in zip(found, *(run.models for run in runs), strict=True):
            assert (leader.best.model_id, leader.runner_up.model_id) == (better.id, worse.id)
            assert leader.lead.value == pytest.approx(better.delivered - worse.delivered)
    said = words(pages.get(f"/compare?run={runs[0].id}&run={runs[1].id}"))
    assert said.count(f"trees #{runs[1].id} delivers the most") == 2
    assert said.count(f"it leads trees #{runs[0].id} by +") == 2


def test_profiles_of_one_name_can_be_told_apart(admin, compared):
    def profile(name, tn):
        utilities = UtilitiesSpec.of(Utilities(1, 0.5, 0, tn))
        return create_profile(admin, ProfileSpec(name=name, utilities=utilities)).id

    ids = [profile("Desk", 0.6), profile("Desk", 0.7), profile("Desk v2", 0.8)]
    found = compare(admin, Selection(run=[compared.same_rows.id], profile=ids))

    assert [line.profile for line in found.lines[:3]] == [
        "Desk v1",
        f"Desk v2 (Default, #{ids[1]})",
        f"Desk v2 (Default, #{ids[2]})",
    ]


def test_a_voting_runs_headline_is_that_of_the_answers_it_would_give(admin, pages):
    run = finished_run(admin, gate="threshold", vote_window=5)
    model, report = run.models[0], run.models[0].report

    cases = csv_rows(pages.get(f"/models/{model.id}/cases.csv"))
    right = [case["predicted"] == case["actual"] for case in cases]
    worth = [
        float(case["answer"] == case["actual"]) if case["answer"] else (0.35 if own else 0.85)
        for case, own in zip(cases, right, strict=True)
    ]
    assert run.net_gain == pytest.approx(np.mean(worth) - np.mean(right))
    assert run.delivered == pytest.approx(DEFAULT_UTILITIES.delivered(**dict(report.counts)))
    assert report.voting.net_gain_without > 0 > run.net_gain
    other = compare(admin, Selection(run=[run.id], profile=[2])).lines[0]
    assert other.delivered.value == pytest.approx(CHEAP_REVIEW.delivered(**dict(report.counts)))


@pytest.mark.parametrize(
    ("frame", "profile", "options"),
    [
        (blobs(classes=("B", "M")), TUMOUR_UTILITIES, {}),
        (weighted_groups(), REFINED, {"weight_column": "weight", "group_column": "plot"}),
        (blobs(), DEFAULT_UTILITIES, {"vote_window": 3}),
    ],
    ids=["refined", "weighted", "voting"],
)
def test_a_reader_can_redo_the_sums_of_the_evidence_report(admin, pages, frame, profile, options):
    run = finished_run(admin, frame, (profile,), gate="threshold", **options)
    with ZipFile(io.BytesIO(pages.get(f"/runs/{run.id}/evidence.zip").data)) as archive:
        report = archive.read(f"run-{run.id}-evidence/report.html").decode()

    lines = BeautifulSoup(report, "html.parser").select(".terms tbody tr")
    table = [[float(c.text.replace("−", "-")) for c in line.select(".number")] for line in lines]
    *_, weights, _, gains, deliveries = np.transpose(table)
    assert np.average(gains, weights=weights) == pytest.approx(run.net_gain, abs=2e-6)
    assert np.average(deliveries, weights=weights) == pytest.approx(run.delivered, abs=2e-6)
    assert len(re.findall("[0-9a-f]{64}", report)) == 3
    assert get_run(admin, run.id).models[0].model_blob in report
