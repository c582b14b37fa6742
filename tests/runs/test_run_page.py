"""What a run's page says, for each part of the method."""

from datetime import timedelta

import numpy as np
import pandas as pd
from sqlalchemy import update

from demur.experiment.report import Confusion
from demur.experiment.spec import ExperimentSpec
from demur.method.utilities import Utilities
from demur.profiles.profiles import create_profile
from demur.profiles.requests import CostsSpec, ProfileSpec
from demur.runs.runs import get_run
from demur.runs.searches import list_searches
from demur.runs.submission import run_again, submit_file
from demur.runs.tables import RunRow
from demur_web.runs.confusion import excerpt
from demur_web.templating import duration
from tests.support.data import blobs, finished_run, submit, upload, work
from tests.support.database import counted_queries
from tests.support.reading_pages import csv_rows, words


def test_each_profile_has_its_own_answer_and_searches(pages, admin, run):
    for model in run.models:
        page = pages.get(f"/runs/{run.id}?model={model.id}")
        assert f'id="net-gain"><data value="{model.net_gain}"' in page.text
        assert f'id="tn">{model.report.counts.tn}<' in page.text
        assert f'id="delivered"><data value="{model.delivered}"' in page.text
        assert f"Delivered utility per case, under {model.profile}" in words(page)
        assert model.report.summary in words(page)
    search = list_searches(admin, run.id)[-1]
    page = pages.get(f"/searches/{search.id}", follow_redirects=True)
    assert f"scored {search.evaluated:,} subsets of {len(search.features)} metaf" in words(page)
    assert pages.get(f"/runs/{run.id}?model=99").status_code == 404


def test_the_queries_do_not_grow_with_profiles_or_searches(pages, admin, db, run):
    small = finished_run(admin, gate="none")
    assert "Nothing is rejected. This model accepts" in words(pages.get(f"/runs/{small.id}"))
    for things in ("runs", "experiments", "models"):
        counts = []
        for each in (run, small):
            row_id = each.models[0].id if things == "models" else each.id
            with counted_queries(db) as statements:
                assert pages.get(f"/{things}/{row_id}").status_code == 200
            counts.append(len(statements))
        assert counts[0] == counts[1] <= 15


def test_runs_on_the_same_held_out_rows_are_counted(pages, admin, db):
    first = finished_run(admin, gate="threshold")
    assert "No other run has been scored" in words(pages.get(f"/runs/{first.id}"))
    run_again(admin, first.experiment_id)
    submit(admin, gate="threshold", name="the same table", folds=3)
    submit(admin, gate="threshold", seed=1)
    work(db)
    submit(admin, gate="threshold")
    assert "2 other runs have been scored on the same" in words(pages.get(f"/runs/{first.id}"))
    assert get_run(admin, 4).others_on_same_rows == 0


def test_the_papers_figures_are_marked_and_kept_subsets_are_owned_up_to(pages, admin):
    run = finished_run(admin, protocol="paper", keep_best=True)
    said = words(pages.get(f"/runs/{run.id}"))
    assert "The paper's figures in-sample" in said
    assert f"{run.models[0].report.in_sample.cases} in-sample" in said
    assert "kept only the best subsets of each size" in said
    (ranges,) = pages.get("/searches/1/charts/distribution").json["datasets"].values()
    assert sum(each["count"] for each in ranges) == 15


def test_options_that_had_no_effect_are_marked_so(pages, api, admin):
    top = np.linspace(0.5, 0.99, 200)
    frame = pd.DataFrame({"p_yes": top, "p_no": 1 - top, "label": ["no", *["yes"] * 3] * 50})
    run = finished_run(admin, frame, gate="threshold", gate_bins=7, bins=(), smoothing=2, folds=3)

    said = words(pages.get(f"/runs/{run.id}"))
    assert "These options had no effect on this model: 'gate_bins', 'smoothing'." in said
    assert (said.count(": 7 (not used)"), said.count("(not used)")) == (1, 2)
    [listed] = api.get("/api/v1/runs").json["items"]
    assert listed["settings"] == {"gate": "threshold", "folds": 3}


def test_an_option_that_the_protocol_set_is_not_called_idle(admin):
    run = finished_run(admin, protocol="paper", gate="threshold", gate_bins=None)
    assert not any("no effect" in note for note in run.models[0].report.notes)


def test_the_time_taken_runs_from_submission_with_the_wait_apart(pages, admin, db):
    submit(admin, gate="threshold")
    with db.transaction() as session:
        session.execute(update(RunRow).values(created_at=RunRow.created_at - timedelta(seconds=20)))
    work(db)

    run, said = get_run(admin, 1), words(pages.get("/runs/1"))
    wait, whole = (
        (at - run.created_at).total_seconds() for at in (run.started_at, run.finished_at)
    )
    assert 20 < wait < whole
    assert f"{duration(whole)} from submission to answer of which {duration(wait)} waiting" in said


def test_a_profile_of_costs_gives_the_gain_in_money(pages, admin, db):
    costs = CostsSpec(tp=0, fn=10, fp=40, tn=10, currency="EUR")
    create_profile(admin, ProfileSpec(name="Costs", costs=costs))
    submit_file(admin, upload(admin, blobs()), ["Costs"], ExperimentSpec(gate="threshold", bins=8))
    work(db)
    report = get_run(admin, 1).models[0].report
    saved = (30 * report.counts.tn - 10 * report.counts.fn) / report.cases * 1000
    assert f"{saved:+,.0f} EUR per 1,000 cases".replace("-", "−") in words(pages.get("/runs/1"))
    cost = (40 * report.counts.fp + 10 * (report.counts.fn + report.counts.tn)) / report.cases
    assert f"costs {cost:.2f} EUR a case" in words(pages.get("/runs/1"))
    assert f"a cost of {cost:.2f} EUR" in words(pages.get("/compare?run=1"))


def test_novelty_voting_and_the_second_level_show(pages, admin):
    second = "tp=1,fn=0.35,fp=0,tn=0.85"
    run = finished_run(admin, gate="threshold", withhold="ash", vote_window=3, second_level=second)
    report, said = run.models[0].report, words(pages.get("/runs/1"))
    assert f"Novel cases rejected{report.novelty.rejected_share:.1%}" in said
    assert f"Without voting{report.voting.delivered_without:.3f}" in said
    assert f"rejection of {report.second_level.overruled_right} right" in said
    assert "The dot is this gate, before its second level" in said
    assert "classifier: naive-bayes; gate: threshold" in said
    assert "Gates tried" not in said
    assert "a small-sample study" in said


def test_an_accuracy_of_no_accepted_answers_is_undefined(pages, api, admin):
    always = Utilities(tp=0.1, fn=1, fp=0, tn=1)
    quick = {"use_inputs": False, "gate_search": "greedy-forward", "folds": 3}
    finished_run(admin, blobs(120), [always], gate="auto", protocol="nested", **quick)
    said = words(pages.get("/runs/1"))
    assert "Net accuracyundefined" in said
    assert "The kind marked chosen was picked on all rows" in said
    assert api.get("/api/v1/models/1").json["report"]["accuracies"]["net"] is None
    assert "NaN" not in pages.get("/models/1/charts/risk").text


def test_many_classes_are_cut_short_on_the_page_but_not_in_the_export(pages, admin):
    rng, classes = np.random.default_rng(0), [f"c{k}" for k in range(60)]
    frame = pd.DataFrame(rng.dirichlet(np.ones(60), 600), columns=[f"p_{c}" for c in classes])
    submit(admin, frame.assign(label=classes * 10), gate="threshold")
    work(admin.db)
    page = pages.get("/runs/1")
    assert "The 20 of 60 classes with the most wrong answers" in words(page)
    assert page.text.count("<td") < 1200
    rows = csv_rows(pages.get("/models/1/confusion.csv"))
    assert sum(int(cell) for row in rows for cell in list(row.values())[1:]) == 120
    assert len(csv_rows(pages.get("/models/1/classes.csv"))) == 60


def test_an_excerpt_keeps_the_worst_classes_with_their_whole_rows():
    matrix = np.eye(30, dtype=int) * 5
    matrix[10:, 0] = 2
    cells = matrix.tolist()
    names = list(map(str, range(30)))
    cut = excerpt(Confusion(classes=names, accepted=cells, rejected=[1] * 30, without_gate=cells))
    assert (cut.classes, cut.hidden) == (names[10:], 10)
    assert cut.accepted[0] == [5, *[0] * 19, 2]
