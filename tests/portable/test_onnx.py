"""onnxruntime against the library. `benchmarks/exporting.py` does the same on public tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from demur import AutoClassifier, Gate, GatedClassifier, HistogramNB, Money, load
from demur.dataset import frame_as_file
from demur.errors import InputError
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.method.blending.discriminant import fit_discriminant
from demur.method.blending.extra_trees import fit_extra_trees
from demur.method.blending.fourier import cross_fit_fourier_ridge
from demur.method.blending.member import Sample
from demur.method.classifiers.base import CLASSIFIERS
from demur.method.decision import Evidence
from demur.method.exporting.evidence import Cases
from demur.method.exporting.graph import Graph
from demur.method.exporting.twins import applied
from demur.method.gates.base import GATES
from demur.method.gates.threshold import Threshold
from demur.method.metafeatures import NAMES
from demur.method.model_file import dump_model
from demur.outputs.frames import with_parts
from demur.settings import Settings
from tests.experiment.tables import features, probabilities, run
from tests.method.answers import answers
from tests.outputs.shapes import SHAPES
from tests.support.data import finished_run
from tests.support.onnx import assert_same_verdicts, run_onnx

SAVED = sorted((Path(__file__).parents[1] / "saved").glob("*/*.demur"))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("classes", [2, 5, 40])
def test_every_kind_of_gate_on_arrays(classes, file):
    proba, truth, X = answers(1000, classes)
    inputs = np.column_stack([X["shift"] == "night", X["noise"]])
    fitted = Gate().fit(proba[:600], truth[:600], inputs[:600])
    assert set(fitted.candidates_) >= {"none", "bayes", "average"}
    for gate in map(fitted.candidate, fitted.candidates_):
        gate.save_onnx(file)
        onnx.checker.check_model(file, full_check=True)
        read = {"inputs": inputs} if GATES[gate.kind_].reads_inputs else {}
        found = run_onnx(file, probabilities=proba, **read)
        assert list(found) == ["predicted", "rejected", "score"]
        assert_same_verdicts(found, gate.decide(proba, inputs), gate.scores(proba, inputs))


@pytest.mark.parametrize("classes", [2, 3, 4, 7, 30])
def test_each_metafeature_with_ties_and_zeros(classes):
    rng = np.random.default_rng(0)
    proba = rng.multinomial(10, rng.dirichlet(np.full(classes, 0.3), 300)) / 10
    own, graph = rng.integers(classes, size=300), Graph(["values"])
    cases = Cases(graph.input("p", np.float64, classes), classes, graph.input("own", np.int64))
    exported = graph.to_bytes([(cases.metafeatures(*NAMES), np.float64, len(NAMES))], {})
    found = run_onnx(exported, p=proba, own=own)["values"]
    np.testing.assert_allclose(found, Evidence(proba, own).metafeatures(*NAMES), rtol=1e-13)


@pytest.mark.parametrize("kind", ["threshold", "class-threshold", "bayes", "logistic"])
@pytest.mark.parametrize("classes", [2, 3])
def test_costs_limits_and_groups(kind, classes, file):
    proba, truth, X = answers(900, classes)
    by = X[["shift"]].assign(site=np.arange(900) % 3)
    money = Money(wrong={1: 400}, mistake=60, review=25)
    gate = Gate(money, kind, max_rejected=0.3).fit(proba, truth, X, by=by)
    X.loc[:9, "shift"] = by.loc[:9, "shift"] = "dusk"
    X.loc[10:30, "shift"] = by.loc[10:30, "shift"] = "NIGHT"
    gate.save_onnx(file)
    found = run_onnx(file, X.assign(site=by["site"]), probabilities=proba)
    assert_same_verdicts(found, gate.decide(proba, X, by=by), gate.scores(proba, X, by=by))


def test_own_answers_are_an_input_and_faulty_rows_are_rejected(file):
    proba, truth, _ = answers(300, 2)
    names = np.array(["no", "yes"], object)
    own = names[(proba[:, 1] > 0.3).astype(int)]
    gate = Gate(kind="threshold").fit(proba, names[truth], classes=names, predicted=own)
    gate.save_onnx(file)
    found = run_onnx(file, probabilities=proba, input_predicted=own)
    assert_same_verdicts(
        found, gate.decide(proba, predicted=own), gate.scores(proba, predicted=own)
    )

    rows = np.array([[1, 0], [np.nan, 1], [9, 0], [2, -1], [1, 0]])
    own = np.array(["no"] * 4 + ["maybe"], object)
    found = run_onnx(file, probabilities=rows, input_predicted=own)
    assert found["score"][1:].tolist() == [np.inf] * 4
    assert found["rejected"].tolist() == [False, True, True, True, True]


@pytest.mark.parametrize("kind", ["naive-bayes", "logistic", "boosted"])
@pytest.mark.parametrize("classes", ["a", "ab", "abc"])
def test_a_classifier_with_a_class_that_had_no_rows(kind, classes, file):
    table = features(classes=classes).frame
    X = table[["x", "y", "colour"]]
    fitted = CLASSIFIERS[kind].estimator().fit(X, table["label"], classes=["0", *"abc"])
    X = X.assign(x=X["x"] * 3, colour=X["colour"].mask(X.index < 9, "blue"))
    fitted.save_onnx(file)
    found = run_onnx(file, X)
    np.testing.assert_allclose(found["probabilities"], fitted.predict_proba(X), atol=1e-12)
    assert found["predicted"].tolist() == fitted.predict(X).tolist()


def test_each_member_that_a_blend_may_keep():
    rng = np.random.default_rng(0)
    columns, actual = rng.integers(4, size=(400, 3)).astype(float), rng.integers(4, size=400)
    sample = Sample(columns, actual, np.ones(400), np.arange(400) % 3, 4, 0)
    fits = fit_discriminant, fit_extra_trees, lambda rows: cross_fit_fourier_ridge(rows).refit()
    for member in (fit(sample) for fit in fits):
        graph = Graph(["proba"])
        proba = applied(member, graph.input("x", np.float64, 3))
        found = run_onnx(graph.to_bytes([(proba, np.float64, 4)], {}), x=columns)
        np.testing.assert_allclose(found["proba"], member.proba(columns), atol=1e-12)


@pytest.mark.parametrize("classifier", [AutoClassifier(), HistogramNB()])
def test_a_whole_model_whose_column_is_named_like_an_output(classifier, file):
    table = features().frame.rename(columns={"x": "score"})
    X = table[["score", "y"]].assign(colour=table["colour"].mask(table.index == 0, "a lone one"))
    model = GatedClassifier(classifier, Gate(kind="average")).fit(X, table["label"])
    X = X.assign(score=X["score"] * np.where(X.index < 20, 50, 1))
    model.save_onnx(file)
    scores = model.gate_.scores(model.predict_proba(X), X)
    assert_same_verdicts(run_onnx(file, X), model.decide(X), scores)
    assert len(run_onnx(file, X[:0])["rejected"]) == 0


@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: f"{saved.parent.name}/{saved.stem}")
def test_every_saved_model_that_does_not_vote(saved, file):
    model, cases = load(saved), pd.read_csv(saved.with_name("cases.csv"))
    if model.model.voting:
        with pytest.raises(InputError, match="voting"):
            model.save_onnx(file)
    else:
        model.save_onnx(file)
        assert_same_verdicts(run_onnx(file, cases), model.decide(cases))


def test_a_second_level_overrules(file):
    dataset = probabilities()
    model = run(dataset, gate="bayes", second_level="tp=1,fn=0.9,fp=0,tn=1").model
    file.write_bytes(dump_model(model))
    load(file).save_onnx(file)
    decisions = model.decide(dataset.frame)
    assert (decisions["rejected"] != (decisions["score"] > 0)).any()
    assert_same_verdicts(run_onnx(file, dataset.frame), decisions)


@pytest.mark.parametrize("name", SHAPES)
def test_a_model_of_outputs_in_any_shape(name, file):
    shape = SHAPES[name]
    table = shape.table()[1]
    dataset = read_dataset(frame_as_file(table), ReadingSpec(**shape.options), Settings()).dataset
    file.write_bytes(dump_model(run(dataset).model))
    model = load(file)
    model.save_onnx(file)
    cases = with_parts(table, model.input_names_).reindex(columns=model.input_names_)
    assert_same_verdicts(run_onnx(file, cases), model.decide(table))


def test_what_cannot_be_exported_is_refused_by_name(file):
    @dataclass(frozen=True, eq=False)
    class Moody(Threshold):
        pass

    proba, truth, _ = answers(100)
    model = GatedClassifier(GaussianNB(), Gate(kind="threshold")).fit(proba, truth)
    with pytest.raises(InputError, match=r"GaussianNB is not Demur's.*gate_\.save_onnx"):
        model.save_onnx(file)
    model.gate_.rule_ = Moody(0.5, 0.5, 0.5)
    with pytest.raises(InputError, match="Moody comes from another package"):
        model.gate_.save_onnx(file)
    assert not file.exists()


def test_the_downloads_answer_alike_and_a_voting_model_offers_no_graph(admin, pages, api, tmp_path):
    cases = features().frame[["x", "y", "colour", "label"]]
    finished_run(admin, cases, gate="threshold", classifier="logistic")
    (tmp_path / "m.demur").write_bytes(api.get("/api/v1/models/1/file").data)
    assert "/models/1/model.onnx" in pages.get("/runs/1").text
    found = run_onnx(pages.get("/models/1/model.onnx").data, cases)
    assert_same_verdicts(found, load(tmp_path / "m.demur").decide(cases))

    finished_run(admin, cases, gate="threshold", classifier="logistic", vote_window=3)
    assert "model.onnx" not in pages.get("/runs/2").text
    refusal = api.get("/api/v1/models/2/model.onnx")
    assert (refusal.status_code, "voting" in refusal.json["message"]) == (422, True)
