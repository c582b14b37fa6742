"""Each cause gives one event, which waits until there is enough to learn from."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import softmax

from demur.method.utilities import Utilities
from demur.profiles.profiles import create_profile
from demur.profiles.requests import ProfileSpec, UtilitiesSpec
from demur.retraining import decisions, progress
from demur.retraining.hooks import review_all
from demur.retraining.requests import ReasonSpec, RollbackSpec
from demur.runs.runs import get_run
from demur.serving.deployments import get_deployment
from demur.serving.labels import label
from demur.serving.settling import settle
from demur.work.attempts import Job
from tests.support.data import blobs, work
from tests.support.retraining import Stream
from tests.support.serving import loaded


def sweep(stream):
    review_all(Job(stream.db), 0)
    work(stream.db)


def kinds(stream):
    return [[cause.kind for cause in event.causes] for event in stream.events]


def test_a_withheld_class_triggers_retraining_promotion_and_rollback(admin):
    stream = Stream(admin, withhold=("cedar",))
    stream.policy(promotion="automatic", min_labels=600, window_share=0.8)
    stream.send(50, drain=False)
    settle(Job(admin.db), stream.id)
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda _: progress.review(Job(admin.db), stream.id), range(10)))
    work(admin.db)

    [event] = stream.events
    assert (event.status, event.cause, len(event.causes)) == ("waiting", "new class", 1)
    assert event.note == "It needs labels for 600 cases that version 1 answered, and has 50."

    stream.send(600)
    [event] = stream.events
    assert (event.status, event.decider, event.promoted_version) == ("promoted", None, 2)
    assert get_run(admin, event.run_id).spec.withhold == ()
    assert "cedar" in {answer.predicted for answer in stream.send(50)}

    decisions.roll_back(admin, "trees", RollbackSpec())
    assert "cedar" not in {answer.predicted for answer in stream.send(50)}
    assert len(stream.events) == 1  # The class is unknown again, but has had its event.


def test_a_mistyped_label_waits_for_examples_until_another_cause_joins(admin, stream):
    stream.policy(new_labels=200)
    stream.send(150)
    label(admin, stream.id, [("c0", "brich")])
    work(admin.db)
    assert "10 labelled examples of 'brich'" in stream.events[0].note

    stream.send(50)

    assert kinds(stream) == [["new class", "new labels"]]
    assert stream.events[0].status == "pending"
    label(admin, stream.id, [("c0", "birch")])
    work(admin.db)
    decisions.decline(admin, stream.events[0].id, ReasonSpec())
    stream.send(199)
    assert len(stream.events) == 1
    stream.send(1)
    assert kinds(stream)[1:] == [["new labels"]]


def test_a_new_column_is_learned_and_an_emptied_one_is_dropped(admin):
    stream = Stream(admin, classifier="logistic")
    stream.policy(promotion="automatic")
    frame = blobs(400, seed=5)
    tell = frame["label"].map({"ash": "clay", "birch": "loam", "cedar": "sand"})

    stream.send(frame.assign(soil=tell, x0=np.nan))

    [event] = stream.events
    assert (event.status, kinds(stream)) == ("promoted", [["changed features"] * 2])
    assert "'soil'" in event.causes[0].reason
    assert "'x0'" in event.causes[1].reason
    model = loaded(admin.db, get_run(admin, event.run_id).models[0])
    assert [column.name for column in model.inputs] == ["x1", "x2", "x3", "soil"]
    stream.send(blobs(120, seed=6).assign(soil="clay").drop(columns="x0"))
    assert len(stream.events) == 1


def outputs(rows, seed, sharpness):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=rows)
    proba = softmax(sharpness * (rng.normal(size=(rows, 3)) + 1.5 * np.eye(3)[truth]), axis=1)
    return pd.DataFrame(proba, columns=["p_a", "p_b", "p_c"]).assign(
        label=np.array([*"abc"])[truth]
    )


def test_after_an_upstream_change_only_its_probabilities_train_the_gate(admin):
    stream = Stream(admin, outputs(400, 0, 1))
    stream.policy(promotion="automatic")
    stream.send(outputs(150, 1, 1), upstream_version="v1")
    assert stream.events == []

    sent = stream.send(outputs(60, 2, 4), upstream_version="v2")
    assert "present upstream version, and has 60" in stream.events[0].note
    sent += stream.send(outputs(240, 3, 4), upstream_version="v2")

    [event] = stream.events
    assert (event.status, event.data.original_rows) == ("promoted", 0)
    assert event.reason == "The upstream model's version went from 'v1' to 'v2'."
    assert stream.inputs(event).dataset.frame["case"].tolist() == [answer.id for answer in sent]
    stream.send(outputs(150, 4, 4), upstream_version="v2")
    assert len(stream.events) == 1
    assert stream.retrain().data.original_rows == 0


def test_a_low_gain_fires_once_until_it_has_recovered(admin, stream):
    stream.policy(gain_floor=-0.02, min_labels=150)
    model = loaded(admin.db, stream.run.models[0])

    def day(number, *, poor):
        frame = blobs(150, seed=number).assign(time=f"2026-01-{number:02}")
        predicted = model.decide(frame)["predicted"]
        # Rejecting loses when every answer is right, and gains when none is.
        wrong = predicted.map({"ash": "birch", "birch": "cedar", "cedar": "ash"})
        stream.send(frame.assign(label=predicted if poor else wrong), time="time")
        for event in stream.events:
            if event.status == "pending":
                decisions.decline(admin, event.id, ReasonSpec())
        return len(stream.events)

    days = [False, True, True, False, True]
    assert [day(n, poor=poor) for n, poor in enumerate(days, 1)] == [0, 1, 1, 1, 2]
    assert kinds(stream) == [["low gain"], ["low gain"]]


def test_a_revised_profile_is_adopted_and_a_schedule_waits_for_news(admin, stream):
    stream.policy(promotion="automatic")
    stream.send(300)
    revised = UtilitiesSpec.of(Utilities(tp=1, fn=0.9, fp=0, tn=0.9))
    profile = create_profile(admin, ProfileSpec(name="Cautious", utilities=revised))

    sweep(stream)

    [event] = stream.events
    assert (event.cause, event.status) == ("revised profile", "promoted")
    assert event.comparison.profiles[0].profile_id == profile.id
    assert get_deployment(admin, "trees").versions[0].run_id == event.run_id

    stream.policy(every_hours=1)
    sweep(stream)
    assert len(stream.events) == 1
    stream.policy(every_hours=1e-9)
    stream.send(150)
    decisions.decline(admin, stream.events[1].id, ReasonSpec())
    sweep(stream)
    sweep(stream)
    assert kinds(stream)[1:] == [["schedule"], ["schedule"]]
    assert stream.events[2].note == "It needs new labels: none has come since the last snapshot."


def test_causes_that_the_policy_leaves_out_do_not_fire(admin):
    stream = Stream(admin, withhold=("cedar",))
    stream.policy(new_class=False, changed_features=False, changed_upstream=False)

    stream.send(10, upstream_version="v1")
    stream.send(blobs(150, seed=3).assign(soil=["clay", "loam"] * 75), upstream_version="v2")

    assert stream.events == []
    stream.policy()
    work(admin.db)
    assert kinds(stream) == [["new class", "changed features", "changed upstream"]]
