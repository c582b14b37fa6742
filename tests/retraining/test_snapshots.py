"""What a snapshot takes and leaves, whatever callers and reviewers do."""

import numpy as np
import pandas as pd
import pytest

from demur.experiment.label_weights import Window, label_weights
from demur.retraining import decisions, progress
from demur.retraining.requests import ApprovalSpec, RollbackSpec
from demur.serving.labels import label
from demur.serving.predictions import predict
from demur.serving.requests import CaseSpec
from demur.work.attempts import Job
from tests.retraining.test_causes import kinds
from tests.support.data import blobs, finished_run, work
from tests.support.serving import deployed

WHY = ApprovalSpec()


def dated(rows, seed, start, every="min"):
    times = pd.date_range(start, periods=rows, freq=every)
    return blobs(rows, seed=seed).assign(time=times.strftime("%Y-%m-%dT%H:%M:%S"))


def test_every_labelled_case_is_used_or_counted_though_times_run_backwards(admin, stream):
    stream.send(blobs(30, seed=1), upstream_version="old")
    stream.send(dated(120, 2, "2026-06-01"), time="time")
    stream.send(dated(7, 3, "2020-01-01 02:00", "s"), time="time")
    deployed(admin, finished_run(admin, gate="none", folds=2).models[0])
    stream.policy(changed_upstream=False, max_rows=270)
    stream.send(
        pd.concat([blobs()[:5].assign(time="2019-01-01"), dated(150, 4, "2020-01-01")]), time="time"
    )
    stream.send(3, drain=False)

    progress.advance(Job(admin.db), decisions.retrain(admin, "trees", WHY).id)

    [event] = stream.events
    assert (event.data.training_cases, event.data.sealed_cases) == (205, 60)
    assert (event.data.repeats, event.data.other_upstream) == (5, 30)
    assert (event.data.over_limit, event.data.unjudged) == (12, 3)


def test_each_omission_has_its_reason(admin, stream):
    stream.send(dated(7, 3, "2020-01-01 02:00", "s"), time="time")
    stream.send(dated(20, 2, "2026-06-01"), time="time")
    deployed(admin, finished_run(admin, gate="none", folds=2).models[0])
    stream.policy(max_rows=500)
    stream.send(dated(150, 4, "2020-01-01"), time="time")

    event = stream.retrain()

    assert (event.data.training_cases, event.data.sealed_cases) == (110, 60)
    assert [omission.partition(", ")[0] for omission in event.omissions] == [
        "7 labelled cases: an earlier version answered",
        "70 original rows: the upstream version differs",
    ]


def test_one_case_changes_neither_the_features_nor_the_upstream_version(admin, stream):
    stream.policy()
    row = blobs(1, seed=7).drop(columns="label").iloc[0].to_dict()
    predict(admin, "trees", CaseSpec(id="first", inputs=row | {"soil": "clay"}))
    work(admin.db)
    frame = blobs(200, seed=5).assign(depth=np.arange(200) % 7 / 2)
    stream.policy(changed_features=False)
    stream.send(frame, upstream_version="v1")
    predict(admin, "trees", CaseSpec(id="last", inputs=row))

    event = stream.retrain()

    assert stream.inputs(event).dataset.features == ["x0", "x1", "x2", "x3", "depth"]
    assert (kinds(stream), event.data.original_rows) == ([["person"]], 400)
    decisions.approve(admin, event.id, WHY)
    stream.policy()
    predict(admin, "trees", CaseSpec(id="next", inputs=row | {"depth": 1, "soil": "clay"}))
    stream.send(frame[:5].assign(x0=np.arange(5.0)), upstream_version="v1")
    assert len(stream.events) == 1


def with_oak(rows, seed):
    return blobs(rows, seed=seed, classes=("ash", "birch", "cedar", "oak"))


@pytest.mark.parametrize("decide", [decisions.approve, decisions.decline])
def test_a_cause_stays_open_until_a_model_has_learned_from_it(admin, stream, decide):
    stream.policy()
    stream.send(300)
    stream.send(with_oak(100, 1).assign(soil=["clay", "loam"] * 50))

    event = stream.retrain()
    assert (event.status, event.data.unlearned) == ("pending", ["oak", "soil"])
    decide(admin, event.id, WHY)
    stream.send(with_oak(300, 2).assign(soil=["clay", "loam"] * 150))

    assert kinds(stream)[1:] == [["new class", "changed features"]]
    assert (stream.events[1].status, stream.events[1].data.unlearned) == ("pending", [])
    decisions.decline(admin, stream.events[1].id, WHY)
    stream.send(with_oak(150, 3).assign(soil="clay"))
    assert len(stream.events) == 2


def test_a_cause_returns_when_a_rollback_overtakes_its_challenger(admin, stream):
    stream.policy()
    stream.send()
    decisions.approve(admin, stream.retrain().id, WHY)
    stream.send(with_oak(200, 1))
    assert stream.events[1].status == "pending"

    decisions.roll_back(admin, stream.id, RollbackSpec())
    stream.send(with_oak(200, 2))

    assert kinds(stream) == [["person"], ["new class"], ["new class"]]
    assert [event.status for event in stream.events] == ["promoted", "superseded", "pending"]


def test_a_cancelled_cause_returns_with_new_labels(admin, stream):
    stream.policy()
    stream.send(with_oak(40, 1))
    decisions.decline(admin, stream.events[0].id, WHY)

    stream.send(with_oak(99, 2))
    assert len(stream.events) == 1
    stream.send(1)
    assert kinds(stream) == [["new class"], ["new class"]]


def test_correcting_the_labels_withdraws_their_event(admin, stream):
    def relabel(count, name):
        label(admin, stream.id, [(f"c{row}", name) for row in range(count)])
        work(admin.db)
        return [event.status for event in stream.events]

    stream.policy()
    stream.send()

    assert relabel(1, "brich") == ["waiting"]
    assert relabel(1, "birch") == ["withdrawn"]
    assert relabel(15, "brich") == ["withdrawn", "pending"]
    assert relabel(15, "birch") == ["withdrawn", "withdrawn"]
    assert "'brich', which labels no longer name" in stream.events[1].note


REJECTED = {"version": 1, "rejected": True, "spot_chance": 0.0, "spot_check": False}


def test_weights_undo_the_habit_of_labelling_the_most_doubtful_first():
    errors, plain = [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        cases = pd.DataFrame(REJECTED | {"score": rng.random(2000)})
        wrong = rng.random(2000) < cases["score"]
        seen = (cases["score"] > 0.77) | (rng.random(2000) < 0.05)
        weights = label_weights(cases[seen], cases.assign(cases=1))
        assert weights.sum() == pytest.approx(2000)
        errors.append(np.average(wrong[seen], weights=weights) - wrong.mean())
        plain.append(wrong[seen].mean() - wrong.mean())

    assert abs(np.mean(errors)) < 0.02 < 0.3 < np.mean(plain)
    assert label_weights(cases, cases.assign(cases=1)).tolist() == [1] * 2000


def test_a_gap_holds_only_scores_that_no_labelled_case_has():
    answered = pd.DataFrame(REJECTED | {"score": [-np.inf, 1, 2, 3, 4], "cases": [1, 50, 4, 2, 9]})

    assert Window.of(answered.iloc[[1, 4]], answered).widest_gaps == (0, 6)


def test_nothing_is_promoted_on_the_most_doubtful_cases_alone(admin, stream):
    stream.policy(promotion="automatic", evidence="estimate")
    answers = stream.send(frame := blobs(900, seed=1), lambda answer, row: answer.rejected)
    accepted = sorted(
        (a.score, a.id, y) for a, y in zip(answers, frame["label"], strict=True) if not a.rejected
    )
    label(admin, stream.id, [case[1:] for case in accepted[-len(accepted) // 3 :]])
    work(admin.db)

    event = stream.retrain()

    assert event.data.accepted.labelled > 20
    assert (event.status, event.comparison.unlabelled) == ("pending", "accepted")
