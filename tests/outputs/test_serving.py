"""A deployment takes cases in the shape that its run was fitted on, however values are spelt."""

import json

import numpy as np
import pandas as pd
import pytest

from demur.audit.verifications import get_verification, verify_run
from demur.datasets import uploads
from demur.datasets.datasets import read_upload
from demur.errors import InputError
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.method.model_file import load_model
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import typed_profile
from demur.retraining.state import DeploymentState
from demur.runs.models import get_model_file
from demur.runs.runs import get_run
from demur.runs.submission import submit_file
from demur.serving.cases import list_predictions
from demur.serving.compatibility import IncompatibleError
from demur.serving.labels import label, label_table
from demur.serving.predictions import predict, predict_table
from demur.serving.requests import CaseFileSpec, CaseListing, CaseSpec
from demur.serving.tables import DeploymentRow
from tests.outputs.shapes import SHAPES, Upstream, expected, saved
from tests.support.data import blobs, work
from tests.support.retraining import Stream
from tests.support.serving import deployed


def served(admin, table, name="trees", gate="threshold", **reading):
    new = read_upload(admin.db.settings, saved(table, "CSV"), "t.csv", ReadingSpec(**reading))
    run_id = submit_file(admin, new, [typed_profile(DEFAULT_UTILITIES)], ExperimentSpec(gate=gate))
    work(admin.db)
    model = get_run(admin, run_id).models[0]
    deployed(admin, model, name)
    return model


def answers_to(admin, content, name="trees"):
    return predict_table(admin, name, content, CaseFileSpec()).answers


@pytest.mark.slow
def test_every_shape_is_served_from_json_from_files_and_from_its_download(admin, api):
    for name, shape in SHAPES.items():
        (model, table), (later, cases) = shape.table(), shape.table(seed=1, rows=12)
        stored = served(admin, table, name, **shape.options)
        cases = cases.drop(columns=shape.label)
        records = json.loads(cases.to_json(orient="records", double_precision=15))
        proba, answers = expected(shape, later)
        cut = stored.report.gate.details["cut"]
        right = (cut - proba[np.arange(12), answers]).tolist()

        batch = {"cases": [{"id": f"j{n}", "inputs": row} for n, row in enumerate(records)]}
        sent = api.post(f"/api/v1/deployments/{name}/predictions", json=batch).json
        assert [each["score"] for each in sent["answers"]] == pytest.approx(right, abs=1e-6), name
        one = predict(admin, name, CaseSpec(id="one", inputs=records[0]))
        assert one.score == sent["answers"][0]["score"], name
        for form in ("CSV", "JSON Lines", "Parquet"):
            filed = answers_to(
                admin, saved(cases.assign(id=cases.index.map(f"{form}{{}}".format)), form), name
            )
            assert [each.score for each in filed] == pytest.approx(right, abs=1e-6), name
        downloaded = load_model(get_model_file(admin, stored.id)).decide(cases)
        assert downloaded["score"].tolist() == pytest.approx(right, abs=1e-6), name

        label_of = dict(zip(model.truth, table[shape.label], strict=True))
        labels = [{"id": f"j{n}", "label": label_of[answer]} for n, answer in enumerate(answers)]
        api.post(
            f"/api/v1/deployments/{name}/labels",
            data=pd.Series({"labels": labels}).to_json(),
            mimetype="application/json",
        )
        logged = list_predictions(admin, name, CaseListing(labelled=True)).items
        assert [each.label == each.predicted for each in logged] == [True] * 12, name


@pytest.mark.parametrize("name", ["H2O", "logits", "transformers, the best two"])
def test_a_shape_is_replayed_and_retrained(admin, name):
    shape = SHAPES[name]
    stream = Stream(admin, shape.table()[1])
    verification = verify_run(admin, stream.run.id)
    stream.policy()
    later, cases = shape.table(seed=1)
    stream.send(cases.rename(columns={shape.label: "label"}))
    assert get_verification(admin, verification.id).matches

    event = stream.retrain()
    snapshot = stream.inputs(event).dataset
    assert get_run(admin, event.run_id).status == "succeeded"
    proba, own = snapshot.outputs.read(snapshot.frame[-300:])
    np.testing.assert_allclose(proba, expected(shape, later)[0], atol=1e-9)
    clone = uploads.clone_dataset(admin, get_run(admin, event.run_id).dataset_id)
    columns = uploads.preview(admin, clone.id).preview.columns
    assert [column.kind for column in columns] == [column.kind for column in snapshot.columns]
    assert own is None or (own == expected(shape, later)[1]).all()


def test_cases_that_the_gate_cannot_judge_are_refused(admin):
    served(admin, SHAPES["H2O"].table()[1], "own")
    served(admin, SHAPES["transformers, the best two"].table()[1], "few")
    served(admin, SHAPES["logits"].table()[1], "logits")
    fir, oak = {"label": "fir", "score": 0.6}, {"label": "oak", "score": 0.3}
    even = {"logit_ash": 0.2, "logit_elm": 0.3, "logit_oak": 0.5}
    for name, inputs, message in [
        ("own", {"p0": 0.4, "p1": 0.6}, "absent: 'predict'"),
        ("own", {"p0": 0.4, "p1": 0.6, "predict": 2}, "'2', but must be one of '0', '1'"),
        ("few", {"output": [fir, oak]}, r"'output\[fir\]' is for a class"),
        ("few", {"other": 1}, "no number"),
        ("logits", even, "either logits or probabilities"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(admin, name, CaseSpec(id="a", inputs=inputs))

    minor = predict(admin, "few", CaseSpec(id="a", inputs={"output": [oak, fir | {"score": 0.1}]}))
    assert minor.predicted == "oak"
    as_logits, as_probabilities = (
        predict(admin, "logits", CaseSpec(id=scale, inputs=even, scale=scale)).score
        for scale in ("logits", "probabilities")
    )
    assert as_logits - as_probabilities == pytest.approx(0.5 - 1 / np.exp([-0.3, -0.2, 0]).sum())


def test_a_model_that_gives_a_score_another_meaning_needs_consent(admin):
    table = SHAPES["one score"].table()[1]
    served(admin, table)
    with pytest.raises(IncompatibleError, match="another meaning to 'model_score'"):
        served(admin, table, positive=0)
    served(admin, table := SHAPES["H2O"].table()[1], "own")
    with pytest.raises(IncompatibleError, match="no longer serves the answers in 'predict'"):
        served(admin, table, "own", ignore="predict")


def test_logits_that_sum_to_nearly_one_by_chance_stay_logits(admin):
    served(admin, SHAPES["logits"].table()[1])
    near = {"logit_ash": 0.20312344, "logit_elm": 0.30123451, "logit_oak": 0.50012347}
    found, told = (
        predict(admin, "trees", CaseSpec(id=str(scale), inputs=near, scale=scale)).score
        for scale in (None, "logits")
    )
    assert found == told


def test_an_embedding_must_keep_its_length_and_may_be_missing(admin, api):
    table = SHAPES["p_"].table()[1]
    table["embedding"] = np.random.default_rng(0).normal(size=(300, 3)).tolist()
    served(admin, table, gate="logistic")
    scores = table.filter(like="p_").iloc[0].to_dict()

    def send(embedding, **more):
        case = {"id": str(embedding), "inputs": scores | {"embedding": embedding} | more}
        return api.post("/api/v1/deployments/trees/predict", json=case)

    assert [send(cell).status_code for cell in ([1, 2, 3], [1, None, 3], None)] == [200] * 3
    for cell in ([1, 2], [1, 2, 3, 4], {"a": 1}):
        assert "must be a list of 3 values" in send(cell).json["message"]
        with pytest.raises(InputError, match="must be a list of 3 values"):
            answers_to(admin, saved(table[:1].assign(id=1, embedding=[cell]), "JSON Lines"))
    assert answers_to(admin, saved(table[:1].assign(id=1, embedding=None), "CSV"))
    assert send([0, 0, 0], tags=["\ud800"]).status_code == 422
    assert "limit of" in send([0, 0, 1], big=list(range(30_000))).json["message"]


def test_retraining_learns_nothing_from_a_packed_column_that_was_left_out(admin):
    def table(seed):
        model, frame = SHAPES["one score"].table(seed=seed)
        return frame.rename(columns={"actual": "label"}).assign(after=(model.proba + 1).tolist())

    served(admin, table(0), ignore="after")
    answers_to(admin, saved(table(1).assign(id=range(300)), "CSV"))
    with admin.reading() as session:
        state = DeploymentState(session, admin.db.settings, session.get_one(DeploymentRow, 1))
        assert [column.name for column in state.inputs] == ["model_score"]


def test_labels_and_ids_that_a_program_respelt_are_the_same(admin):
    model = Upstream.of(2)
    table = pd.DataFrame({"label": model.truth} | model.named("p_{}", range(2)))
    served(admin, table)
    ids = 10**10 + np.arange(20.0)
    first = answers_to(admin, table[:20].assign(id=ids).to_parquet())
    again = answers_to(admin, saved(table[:20].assign(id=ids), "CSV"))
    assert [each.prediction_id for each in again] == [each.prediction_id for each in first]
    assert (first[0].id, again[0].id) == ("10000000000", "10000000000.0")

    clean = pd.DataFrame({"id": ids.astype(int), "label": model.truth[:20]})
    assert label_table(admin, "trees", saved(clean.astype(float), "CSV")).new == 20
    for other in (clean, clean.astype({"label": bool})):
        receipt = label_table(admin, "trees", saved(other, "CSV").upper())
        assert (receipt.repeated, receipt.unknown, receipt.warnings) == (20, [], [])

    with pytest.raises(InputError, match=r"No label \('no', 'yes'\) is one of .*\('0', '1'\)"):
        label(admin, "trees", [("10000000000", "yes"), ("10000000001", "no")])
    assert label_table(admin, "trees", saved(clean, "CSV")).repeated == 20
    assert label(admin, "trees", [("10000000000", "yes")]).corrected == 1
    with pytest.raises(InputError, match="No label"):
        label(admin, "trees", [("10000000001", "yes"), ("10000000002", "no")])


def test_categories_that_a_program_respelt_change_no_answer_and_no_snapshot(admin):
    def table(seed):
        frame = blobs(300, seed=seed)
        ward = (frame.pop("x0") > 0).map({True: "3", False: "x"})
        return frame.assign(ward=ward, insured=frame.pop("x1") > 0)

    stream = Stream(admin, table(0), classifier="logistic")
    stream.policy()
    cases = table(1)
    respelt = cases.assign(ward=cases.ward.replace({"3": "3.0", "x": "X"}))
    respelt["insured"] = cases.insured.astype(str).str.upper()
    clean = stream.send(cases, labelled=lambda answer, row: False)
    assert [each.score for each in stream.send(respelt)] == [each.score for each in clean]
    snapshot = stream.inputs(stream.retrain()).dataset.frame
    assert (set(snapshot.ward), set(snapshot.insured)) == ({"3", "x"}, {"True", "False"})
