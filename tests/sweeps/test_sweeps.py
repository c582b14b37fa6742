"""Sweeps through the queue, the command, the API and Compare."""

import shlex
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import func, select

from demur.audit.replay import replay
from demur.comparison.compare import compare
from demur.comparison.requests import Selection
from demur.errors import ConflictError, InputError
from demur.method.classifiers.auto import Blended
from demur.method.classifiers.logistic import Logistic
from demur.method.money import Money
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import create_profile, typed_profile
from demur.runs.execution import execute_run
from demur.runs.models import get_model_file
from demur.runs.runs import get_run
from demur.runs.tables import RunRow, SharedFit
from demur.store.queue import jobs
from demur.sweeps.hooks import find_ended_sweeps
from demur.sweeps.sweeps import cancel_sweep, get_sweep
from demur.work import attempts
from tests.support import data
from tests.support.data import CHEAP_REVIEW, blobs, work
from tests.support.sweeps import finished_sweep, submit


def count_calls(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or real(*given))
    return calls


def shared_fits(db):
    with db.transaction() as session:
        return session.scalar(select(func.count()).select_from(SharedFit))


def test_a_leaderboard_is_the_mean_of_its_runs_and_the_first_split_chooses(admin):
    profiles = DEFAULT_UTILITIES, Money(mistake=10, review=2)
    options = {"classifier": ["naive-bayes", "logistic"], "gate": ["none", "threshold"]}
    sweep = finished_sweep(admin, profiles=profiles, seeds=3, **options)
    runs = [get_run(admin, run.id) for run in sweep.run_list]

    for position, board in enumerate(sweep.boards):
        for own in board.standings:
            figures = [r.models[position].delivered for r in runs if r.sweep_setting == own.setting]
            assert (own.splits, own.delivered.value) == (3, pytest.approx(np.mean(figures)))
        choices = [
            max(
                (run.models[position] for run in runs if run.spec.seed == seed),
                key=lambda model: model.report.selection.delivered,
            )
            for seed in range(3)
        ]
        assert board.winner.model_id == choices[0].id
        assert board.winner.delivered.value == pytest.approx(
            np.mean([c.delivered for c in choices])
        )
    money = sweep.boards[1].winner
    assert money.cost.value == pytest.approx(10 * (1 - money.delivered.value))


@pytest.mark.parametrize(
    "options",
    [
        {"classifier": "blend"},
        {"classifier": "blend", "protocol": "nested", "folds": 3, "keep_best": True},
        {"classifier": "blend", "max_error": 0.4, "gate": ["bayes", "threshold"]},
    ],
    ids=["held-out", "nested", "reserved"],
)
def test_a_shared_fit_is_made_once_and_gives_the_model_of_a_run_alone(admin, monkeypatch, options):
    fits = count_calls(monkeypatch, Blended, "train")
    sweep = finished_sweep(admin, **{"gate": ["none", "threshold"]} | options)
    assert len(fits) == (4 if "protocol" in options else 1)
    assert shared_fits(admin.db) == 0

    shared = get_run(admin, sweep.run_list[1].id)
    alone = data.finished_run(admin, blobs(200), **dict(shared.spec))
    assert get_model_file(admin, shared.models[0].id) == get_model_file(admin, alone.models[0].id)
    assert shared.evaluations == alone.evaluations > 0
    assert {check.outcome for check in replay(admin.db, shared.id)} == {"match"}


def test_a_run_gives_its_worker_up_until_its_fit_is_there_or_the_first_run_has_gone(admin):
    first, second = get_sweep(admin, submit(admin, gate=["none", "threshold"])).run_list
    execute_run(attempts.Job(admin.db), second.id)
    with admin.db.transaction() as session:
        later = session.scalars(select(jobs.c.args).where(jobs.c.scheduled_at > datetime.now(UTC)))
        assert (get_run(admin, second.id).status, later.all()) == (
            "queued",
            [{"run_id": second.id}],
        )

    attempts.cancel(admin, RunRow, first.id)
    work(admin.db)
    sweep = get_sweep(admin, 1)
    assert (sweep.status, sweep.winner.run_id) == ("succeeded", second.id)


def test_one_failure_does_not_end_the_sweep_and_all_failures_do(admin, monkeypatch):
    real = Logistic.fit

    def fit(self, rows, seed):
        if seed == 0:
            raise InputError("It would not converge.")
        return real(self, rows, seed)

    monkeypatch.setattr(Logistic, "fit", fit)
    sweep = finished_sweep(admin, seeds=2, classifier=["logistic", "naive-bayes"])
    assert (sweep.runs_failed, sweep.runs_succeeded) == (1, 3)
    assert {own.setting: own.splits for own in sweep.boards[0].standings} == {0: 1, 1: 2}
    assert get_run(admin, sweep.winner.run_id).spec.seed == 1

    hopeless = submit(admin, gate=["none", "threshold"])
    work(admin.db)
    assert get_sweep(admin, hopeless).error == "None of its runs succeeded. It would not converge."


def test_cancelling_ends_every_unfinished_run_and_keeps_the_rest(admin):
    sweep_id = submit(admin, seeds=2, gate=["none", "threshold"])
    execute_run(attempts.Job(admin.db), 1)
    sweep = get_sweep(admin, sweep_id)
    assert (sweep.status, sweep.stage, shared_fits(admin.db)) == ("running", "1 of 4 runs ended", 1)

    cancel_sweep(admin, sweep_id)
    work(admin.db)
    sweep = get_sweep(admin, sweep_id)
    assert [run.status for run in sweep.run_list] == ["succeeded", *["cancelled"] * 3]
    assert (sweep.status, sweep.winner, shared_fits(admin.db)) == ("cancelled", None, 0)
    with pytest.raises(ConflictError, match="already ended"):
        cancel_sweep(admin, sweep_id)
    compared = compare(admin, Selection(sweep=[sweep_id]))
    assert len(compared.lines) == 1
    assert "1 of its 4 runs" in compared.warnings[0]


def test_a_sweep_whose_last_run_ended_with_no_job_is_found(admin):
    sweep_id = submit(admin, gate=["none", "threshold"])
    execute_run(attempts.Job(admin.db), 1)
    attempts.cancel(admin, RunRow, 2)
    with admin.db.transaction() as session:
        session.execute(jobs.delete())
    find_ended_sweeps(attempts.Job(admin.db), 0)
    work(admin.db)
    assert get_sweep(admin, sweep_id).status == "succeeded"


def test_a_single_run_goes_ahead_of_a_sweeps(admin):
    sweep = get_sweep(admin, submit(admin, seeds=2))
    single = data.finished_run(admin, gate="none")
    assert single.started_at < get_run(admin, sweep.run_list[0].id).started_at


def test_settings_that_hold_out_other_rows_are_ranked_apart(admin):
    sweep = finished_sweep(admin, held_out_share=[0.2, 0.4], gate=["none", "threshold"])
    assert [[own.cases for own in board.standings] for board in sweep.boards] == [
        [40] * 2,
        [80] * 2,
    ]


def test_withholding_a_hard_class_wins_nothing(admin):
    sweep = finished_sweep(admin, withhold=[[], ["ash"]])
    assert [board.rows for board in sweep.boards] == ["withhold none", "withhold ash"]


def test_votes_and_a_second_level_count_in_the_choice(admin):
    in_runs = blobs(600).sort_values("label", kind="stable")
    in_runs = pd.concat([in_runs[start::4] for start in range(4)])
    sweep = finished_sweep(admin, in_runs, split="time", vote_window=[None, 5], vote_top=1)
    assert sweep.winner.name == "vote window 5"

    never = "tp=0,fn=1,fp=0,tn=1"
    sweep = finished_sweep(admin, blobs(600), second_level=[never, None])
    overruling, plain = sorted(sweep.boards[0].standings, key=lambda own: own.setting)
    assert overruling.rejection_rate == 0
    assert overruling.selection < plain.selection


@pytest.mark.slow
def test_fifty_real_settings_find_nothing_in_noise_and_compare_takes_them_all(admin):
    noise = blobs(300, classes=("ash", "elm")).assign(label=lambda f: f["label"].to_numpy()[::-1])
    options = {"bins": [[n] for n in range(2, 12)], "smoothing": [0.01, 0.1, 1, 3, 10]}
    sweep = finished_sweep(admin, noise, seeds=2, classifier="naive-bayes", **options)

    assert sweep.winner.lead.direction != "helps"
    assert "shows no clear lead" in sweep.boards[0].summary
    assert len(compare(admin, Selection(sweep=[sweep.id])).lines) == 50


def test_compare_averages_over_seeds_and_revalues_under_another_profile(admin, pages):
    sweep = finished_sweep(admin, seeds=2, gate=["none", "threshold"])
    cheap = create_profile(admin, typed_profile(CHEAP_REVIEW))
    compared = compare(admin, Selection(sweep=[sweep.id], profile=[cheap.id]))
    singly = compare(admin, Selection(run=[run.id for run in sweep.run_list], profile=[cheap.id]))

    assert len(compared.lines) == 4
    for line in compared.lines:
        runs = [run.id for run in sweep.run_list if run.setting == line.sweep_setting]
        same = [e for e in singly.lines if e.run_id in runs and e.profile_id == line.profile_id]
        assert line.delivered.value == pytest.approx(np.mean([e.delivered.value for e in same]))
    assert all(leader.lead for leader in compared.leaders)
    assert "in each of 2 splits, averaged" in pages.get(f"/compare?sweep={sweep.id}").text
    assert len(pages.get(f"/compare?sweep={sweep.id}&format=csv").text.splitlines()) == 3


@pytest.mark.usefixtures("worker_here")
def test_the_command_counts_runs_ranks_them_and_repeats_itself(demur, admin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blobs(200).to_csv("trees.csv", index=False)
    asked = (
        "sweep trees.csv --classifier logistic,naive-bayes --gate none --gate threshold --seeds 2"
    )

    assert demur(*asked.split(), "--count", "--json")["runs"] == 8
    assert "holds at most 1,000" in demur(*asked.split(), "--seeds", 999, status=2)
    printed = demur(*asked.split())
    sweep = get_sweep(admin, 1)
    assert "8 runs: 4 settings on 2 splits" in printed
    assert sweep.boards[0].summary in printed
    again = demur(*shlex.split(sweep.command)[1:], "--json")
    assert again["boards"][0]["standings"] == sweep.boards[0].model_dump(mode="json")["standings"]
    assert f"demur deploy {sweep.winner.run_id} NAME" in printed


def test_the_api_counts_submits_exports_and_cancels(admin, api):
    dataset_id = data.finished_run(admin, gate="none").dataset_id
    spec = {"classifier": "logistic", "gate": "threshold", "max_rejected": [None, "5%"]}
    body = {"dataset_id": dataset_id, "profile_ids": [1], "spec": spec, "seeds": 2}

    assert api.post("/api/v1/sweeps/count", json=body).json["runs"] == 4
    assert api.get("/api/v1/sweeps").json["total"] == 0
    assert api.post("/api/v1/sweeps", json=body | {"seeds": 10**9}).status_code == 422
    assert api.post("/api/v1/sweeps", json=body).status_code == 202
    work(admin.db)
    assert api.get("/api/v1/sweeps/1").json["winner"]["name"].startswith("max rejected")
    assert api.get("/api/v1/runs?sweep_id=1&sweep_setting=1").json["total"] == 2
    header, *rows = api.get("/api/v1/sweeps/1/leaderboard.csv").text.splitlines()
    assert ",max_rejected,winner,delivered," in header
    assert len(rows) == 2
    api.post("/api/v1/sweeps", json=body)
    assert api.post("/api/v1/sweeps/2/cancel").json["status"] == "cancelled"
