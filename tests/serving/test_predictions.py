"""Answering cases: one decision by every road, one log entry for each id, and voting by stream."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import func, select, text

from demur.catalogue.annotations import annotate
from demur.catalogue.requests import Annotation
from demur.errors import ConflictError, ForbiddenError, InputError, LimitError, NotFoundError
from demur.runs.tables import ModelRow
from demur.serving.cases import get_prediction
from demur.serving.deployments import get_deployment, switch_model
from demur.serving.predictions import predict, predict_many, predict_table
from demur.serving.requests import CaseFileSpec, CaseSpec
from demur.serving.tables import BacklogRow, DeploymentRow, PredictionRow
from demur.store.database import lock
from tests.support.data import CHEAP_REVIEW, blobs, finished_run
from tests.support.database import add_user
from tests.support.serving import deployed, fresh_cases, loaded


def logged(db, table=PredictionRow):
    with db.transaction() as session:
        return session.scalar(select(func.count()).select_from(table))


def as_file(specs, **options):
    rows = [{"id": spec.id} | spec.inputs for spec in specs]
    return pd.DataFrame(rows).to_csv(index=False, **options).encode()


def renamed(specs, prefix):
    return [spec.model_copy(update={"id": prefix + spec.id}) for spec in specs]


def probabilities(rows, seed):
    """A model's outputs to two decimals, so that many lie exactly on any threshold."""
    rng = np.random.default_rng(seed)
    yes = rng.uniform(size=rows).round(2)
    labels = np.where(rng.uniform(size=rows) < yes, "UNKNOWN", "n")
    return pd.DataFrame({"p_n": (1 - yes).round(2), "p_UNKNOWN": yes, "label": labels})


def mixed(rows, seed):
    frame = blobs(rows, seed=seed)
    soil = np.random.default_rng(seed).choice(["007", "7", "NA", "clay", None], rows)
    frame["soil"] = np.where(frame.index % 3, soil, frame["label"].map({"ash": "7", "birch": "NA"}))
    return frame.assign(x0=frame["x0"].astype(object).mask(frame["x1"] > 1, None))


@pytest.mark.parametrize(("table", "gate"), [(mixed, "bayes"), (probabilities, "threshold")])
def test_every_road_gives_the_librarys_verdict(admin, table, gate):
    stored = finished_run(admin, table(400, 0), [CHEAP_REVIEW], gate=gate).models[0]
    deployed(admin, stored)
    model, frame = loaded(admin.db, stored), table(60, 1)
    if gate == "threshold":
        cut = model.gate.description_["cut"]
        frame.loc[0, ["p_n", "p_UNKNOWN"]] = cut, 1 - cut
        frame.loc[1, ["p_n", "p_UNKNOWN"]] = 0.3, 0.70002
    specs, _ = fresh_cases(60, frame=frame.astype(object).where(frame.notna(), None))
    expected = model.decide(frame)
    explained = model.decide_cases(frame.to_dict("records"))
    assert 0 < expected["rejected"].sum() < 60

    roads = [
        [predict(admin, "trees", spec) for spec in specs],
        predict_many(admin, "trees", renamed(specs, "batch ")),
        predict_table(admin, "trees", as_file(renamed(specs, "file ")), CaseFileSpec()).answers,
    ]
    for answers in roads:
        assert [a.predicted for a in answers] == expected["predicted"].tolist()
        assert [a.rejected for a in answers] == expected["rejected"].tolist()
        assert [a.answer for a in answers] == [None if a.rejected else a.predicted for a in answers]
        assert [a.score for a in answers] == [a.score for a in roads[0]]
        assert [a.score for a in answers] == pytest.approx(expected["score"].tolist())
        assert [list(a.drivers or ()) for a in answers] == [list(d.drivers) for d in explained]
        assert [a.reason for a in answers] == [" ".join(d.reasons) or None for d in explained]
    assert any(answer.drivers for answer in roads[0])
    # What was sent as JSON is a repeat when it comes again in a file.
    assert predict_table(admin, "trees", as_file(specs), CaseFileSpec()).answers == roads[0]
    assert logged(admin.db) == 180


def test_repeats_get_the_stored_answer_and_other_inputs_are_refused(admin, deployment):
    (one, two, three), _ = fresh_cases(3)
    first = predict(admin, "trees", one)
    shuffled = {name.upper(): str(value) for name, value in reversed(one.inputs.items())}
    assert predict(admin, "trees", CaseSpec(id=one.id, inputs=shuffled)) == first
    answers = predict_many(admin, "trees", [two, one, two])
    assert answers[1] == first
    assert answers[0] == answers[2]

    with pytest.raises(ConflictError, match=r"answered before.*'c0'"):
        predict(admin, "trees", CaseSpec(id=one.id, inputs=two.inputs))
    with pytest.raises(ConflictError, match=r"answered before.*'c0'"):
        predict_many(admin, "trees", [three, CaseSpec(id=one.id, inputs=two.inputs)])
    with pytest.raises(ConflictError, match=r"given twice.*'c2'"):
        predict_many(admin, "trees", [three, CaseSpec(id=three.id, inputs=two.inputs)])
    assert logged(admin.db) == logged(admin.db, BacklogRow) == 2


def test_ids_and_further_columns_are_kept_as_sent(admin, deployment):
    inputs = fresh_cases(1)[0][0].inputs
    ids = ["7", "007", "7.0", "NA", "null", "=1+1", "a", "A"]
    specs = [CaseSpec(id=key, inputs=inputs | {"depth": "0012"}) for key in ids]
    options = CaseFileSpec(upstream_version="v2")
    file = as_file(specs, sep=";", decimal=",")
    answers = predict_table(admin, "trees", file, options).answers
    assert [answer.id for answer in answers] == ids
    as_read = inputs | {"x2": str(inputs["x2"])}  # The search left x2 out of the model.
    stored = get_prediction(admin, answers[0].prediction_id)
    assert (stored.inputs, stored.upstream_version) == (as_read | {"depth": "0012"}, "v2")
    assert predict(admin, "trees", CaseSpec(id=7, inputs=specs[0].inputs)) == answers[0]


def test_what_cannot_be_answered_is_refused_with_its_cause(admin, deployment):
    (good,), _ = fresh_cases(1)
    predict(admin, "trees", good)
    for inputs, cause in [
        ({"x0": 1.0}, "absent: 'x1'"),
        (good.inputs | {"x1": "tall"}, "'x1' is 'tall'"),
        (good.inputs | {"x1": 10**400}, "'x1' is '1000"),
    ]:
        with pytest.raises(InputError, match=f"Case 'bad': .*{cause}"):
            predict(admin, "trees", CaseSpec(id="bad", inputs=inputs))
    with pytest.raises(InputError, match="no column 'when'"):
        predict_table(admin, "trees", as_file([good]), CaseFileSpec(time="when"))
    with pytest.raises(LimitError, match="DEMUR_MAX_CASES"):
        predict_many(admin, "trees", [good] * 10_001)
    with pytest.raises(LimitError, match="DEMUR_MAX_COLUMNS"):
        predict(admin, "trees", CaseSpec(id="wide", inputs=dict.fromkeys(map(str, range(2001)))))
    with pytest.raises(ForbiddenError):
        predict(add_user(admin.db, "auditor", "auditor"), "trees", good)
    stranger = add_user(admin.db, "member", team="Other")
    for reference in ("trees", deployment.id):
        with pytest.raises(NotFoundError):
            predict(stranger, reference, good)
    with pytest.raises(NotFoundError):
        get_prediction(stranger, 1)

    annotate(admin, DeploymentRow, deployment.id, Annotation(archived=True))
    with pytest.raises(NotFoundError):
        predict(admin, "trees", renamed([good], "later ")[0])
    with pytest.raises(ConflictError, match="archived"):
        predict(admin, deployment.id, good)
    assert logged(admin.db) == 1


def test_clients_that_race_on_the_same_ids_all_get_one_answer(admin, deployment):
    specs, _ = fresh_cases(30)

    def client(number):
        order = [specs[i] for i in np.random.default_rng(number).permutation(30)]
        if number % 2:
            answers = predict_many(admin, "trees", order)
        else:
            answers = [predict(admin, "trees", spec) for spec in order]
        return {answer.id: answer for answer in answers}

    with ThreadPoolExecutor(6) as pool:
        first, *others = pool.map(client, range(6))
    assert all(other == first for other in others)
    assert logged(admin.db) == logged(admin.db, BacklogRow) == 30


def test_ten_deployments_of_one_name_at_once_are_its_versions(admin, run):
    with ThreadPoolExecutor(10) as pool:
        made = list(pool.map(lambda n: deployed(admin, run.models[n % 2]), range(10)))
    versions = get_deployment(admin, "trees").versions[::-1]
    assert {deployment.id for deployment in made} == {1}
    assert [v.number for v in versions] == list(range(1, len(versions) + 1))
    assert len(versions) > 1
    for earlier, later in pairwise(versions):
        assert earlier.model_id != later.model_id
        assert earlier.live_from < earlier.live_until == later.live_from


def test_a_switch_takes_effect_at_its_commit_and_serving_never_waits(admin, run, deployment):
    specs, _ = fresh_cases(4)
    wider = finished_run(admin, blobs(features=5), name="wider").models[0]
    first = predict(admin, "trees", specs[0])
    with admin.writing() as session:
        row = session.get_one(DeploymentRow, deployment.id)
        model = session.get_one(ModelRow, run.models[1].id)
        switch_model(session, None, row, model, "promoted")
        lock(session, "audit chain")
        assert predict(admin, "trees", specs[1]).version == 1
        assert predict_many(admin, "trees", specs[:3])[2].version == 1
    assert predict(admin, "trees", specs[3]).version == 2

    deployed(admin, wider, allow_incompatible=True)
    assert predict(admin, "trees", specs[0]) == first
    with pytest.raises(InputError, match="absent: 'x4'"):
        predict(admin, "trees", renamed(specs, "later ")[0])


def test_an_archived_deployment_frees_its_name(admin, run, deployment):
    annotate(admin, DeploymentRow, deployment.id, Annotation(archived=True))
    assert deployed(admin, run.models[1]).id != deployment.id
    with pytest.raises(ConflictError, match="name"):
        annotate(admin, DeploymentRow, deployment.id, Annotation(archived=False))


def test_votes_go_on_within_each_stream_across_requests(admin):
    stored = finished_run(admin, vote_window=3, vote_top=2).models[0]
    deployed(admin, stored)
    model, frame = loaded(admin.db, stored), blobs(40, seed=1)
    streams = np.random.default_rng(0).choice(["left", "right", None], 40).tolist()
    specs = [
        spec.model_copy(update={"stream": stream})
        for spec, stream in zip(fresh_cases(40, frame=frame)[0], streams, strict=True)
    ]
    answers = predict_many(admin, "trees", specs[:10])
    for spec in specs[10:20]:
        predict(admin, "trees", specs[9])  # A repeat casts no second ballot.
        answers.append(predict(admin, "trees", spec))
    answers += predict_many(admin, "trees", specs[15:])[5:]

    decisions = model.decide(frame)
    voted = list(model.voting.answers(decisions["ballot"], streams))
    assert [answer.answer for answer in answers] == voted
    assert voted != list(model.voting.answers(decisions["ballot"], [0] * 40))
    assert [answer.rejected for answer in answers] == decisions["rejected"].tolist()


def test_serving_outlives_its_connections(admin, deployment):
    specs, _ = fresh_cases(3)
    answers = [predict(admin, "trees", spec) for spec in specs[:2]]
    with admin.writing() as session:
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        session.execute(
            text(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
        )
    answers.append(predict(admin, "trees", specs[2]))
    assert [answer.prediction_id for answer in answers] == [1, 2, 3]
