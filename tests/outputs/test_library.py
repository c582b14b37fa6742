"""A gate takes a DataFrame in the shape of any file, and judges the model's own answers."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from demur import Gate, GatedClassifier, evaluate
from demur.errors import InputError
from demur.method.decision import Evidence
from tests.outputs.shapes import SHAPES, TREES, Upstream, expected

TWO, THREE = Upstream.of(2), Upstream.of(3)


def threshold():
    return Gate(kind="threshold")


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_is_judged_by_the_probability_of_its_answer(name):
    shape = SHAPES[name]
    (model, table), (later, cases) = shape.table(), shape.table(seed=1)
    gate = threshold().fit(table, table[shape.label], **shape.options)
    gate = Gate.from_state(json.loads(json.dumps(gate.to_state())))
    decided = gate.decide(cases.drop(columns=shape.label).iloc[::-1, ::-1]).iloc[::-1]

    proba, answers = expected(shape, later)
    label_of = dict(zip(model.truth, table[shape.label], strict=True))
    assert decided["predicted"].tolist() == [label_of[answer] for answer in answers]
    confidence = proba[np.arange(len(proba)), answers]
    np.testing.assert_array_equal(decided["rejected"], confidence < gate.description_["cut"])
    assert decided["rejected"].any() or shape.known == 0


def test_columns_are_matched_by_name_without_a_separator():
    frame = pd.DataFrame({"p1": TWO.proba[:, 1], "p0": TWO.proba[:, 0]})
    decided = threshold().fit(frame, TWO.truth).decide(frame)
    pd.testing.assert_frame_equal(decided, threshold().fit(TWO.proba, TWO.truth).decide(TWO.proba))


@pytest.mark.parametrize(
    ("given", "options"),
    [
        (TWO.proba[:, 1], {}),
        (TWO.proba[:, [1]], {}),
        (pd.Series(TWO.proba[:, 0], name="risk"), {"positive": 0}),
        (logit(TWO.proba[:, 1]), {"scale": "logits"}),
        (np.log(TWO.proba) + 3, {"scale": "logits"}),
        (TWO.pairs(2, names=["LABEL_0", "LABEL_1"]), {}),
    ],
)
def test_arrays_and_lists_serve_too(given, options):
    rejected = threshold().fit(given, TWO.truth, **options).rejects(given)
    np.testing.assert_array_equal(
        rejected, threshold().fit(TWO.proba, TWO.truth).rejects(TWO.proba)
    )


@pytest.mark.parametrize("kind", ["threshold", "bayes", "average"])
@pytest.mark.parametrize("given", [TWO.proba, TWO.proba[:, 1]])
def test_given_answers_are_the_ones_judged(given, kind):
    gate = Gate(kind=kind, bins=8).fit(given, TWO.truth, predicted=TWO.tuned, cv=2)
    decided = gate.decide(given, predicted=TWO.tuned)
    np.testing.assert_array_equal(decided["predicted"], TWO.tuned)
    overruled = TWO.tuned != TWO.best
    assert decided["rejected"][overruled].mean() > 2 * decided["rejected"][~overruled].mean()
    with pytest.raises(InputError, match="predicted"):
        gate.decide(given)


def test_the_evidence_is_about_the_answer():
    evidence = Evidence.of(np.array([[0.6, 0.3, 0.1]] * 2), own=np.array([0, 1]))
    np.testing.assert_allclose(
        evidence.metafeatures("highest", "margin"), [[0.6, 0.3], [0.3, -0.3]]
    )


@pytest.mark.parametrize("frozen", [False, True])
def test_an_estimators_own_predict_is_judged_and_served(frozen):
    X, y = make_classification(900, class_sep=0.6, random_state=0)
    tuned = FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
    tuned = FrozenEstimator(tuned.fit(X[:300], y[:300])) if frozen else tuned
    model = GatedClassifier(tuned, threshold()).fit(X[300:600], y[300:600])
    decided, own = model.decide(X[600:]), model.predict(X[600:])

    overruled = own != model.predict_proba(X[600:]).argmax(axis=1)
    np.testing.assert_array_equal(decided["predicted"], own)
    assert overruled.mean() > 0.1
    assert decided["rejected"][overruled].mean() > 2 * decided["rejected"][~overruled].mean()


def test_an_input_that_gives_the_outcome_away_is_left_out_unless_it_is_kept():
    X = pd.DataFrame({"girth": THREE.girth, "correct": THREE.best == THREE.truth})
    gate = Gate(kind="logistic").fit(THREE.proba, THREE.truth, X, cv=2)
    assert gate.input_names_ == ("girth",)
    assert "'correct' tells whether the model is right" in gate.notes_[0]
    assert (
        not Gate(kind="logistic").fit(THREE.proba, THREE.truth, X[["correct"]], cv=2).input_names_
    )
    kept = Gate(kind="logistic").fit(THREE.proba, THREE.truth, X, keep="correct", cv=2)
    assert kept.input_names_ == ("girth", "correct")


def test_inputs_may_be_numbered_or_hold_vectors():
    vectors = np.random.default_rng(0).normal(size=(300, 3))
    tables = vectors, pd.DataFrame(vectors), pd.DataFrame({"embedding": list(vectors)})
    gates = [Gate(kind="logistic").fit(THREE.proba, THREE.truth, X, cv=2) for X in tables]
    for gate, X in zip(gates, tables, strict=True):
        np.testing.assert_allclose(
            gate.scores(THREE.proba, X), gates[0].scores(THREE.proba, vectors)
        )
    with pytest.raises(InputError, match="must be a list of 3 values"):
        gates[2].scores(THREE.proba, pd.DataFrame({"embedding": list(vectors[:, :2])}))


def test_rare_answers_beside_probabilities_are_no_third_class():
    rare = (TWO.proba[:, 1] > 0.95).astype(int)
    frame = pd.DataFrame({"predict": rare} | TWO.named("p{}", range(2)))
    decided = threshold().fit(frame, TWO.truth).decide(frame, predicted="predict")
    np.testing.assert_array_equal(decided["predicted"], rare)


def test_a_doubt_about_the_frame_is_refused_and_not_left_in_the_notes():
    frame = pd.DataFrame({"y_score": TWO.proba[:, 1], "flagged": np.array(["N", "Y"])[TWO.tuned]})
    with pytest.raises(InputError, match=r"'flagged'.*predicted. option"):
        threshold().fit(frame, TWO.truth)
    with pytest.raises(InputError, match="No model's outputs were found among 'girth', 'note'"):
        threshold().fit(pd.DataFrame({"girth": TWO.girth, "note": "a"}), TWO.truth)


def figures(table, **options):
    report = evaluate(pd.DataFrame(table), gate="threshold", **options)
    return report["counts"], report["delivered"]["held_out"]


def test_an_experiment_gives_one_result_for_every_shape():
    reference = figures(SHAPES["p_"].table()[1])
    for name in ("logits", "tidymodels", "transformers, every score", "PyCaret, the best"):
        assert figures(SHAPES[name].table()[1]) == reference


def test_a_raw_score_is_calibrated_on_the_training_rows_alone():
    model = Upstream.of(2, rows=3000)
    table = {"label": model.truth, "points": 600 + 40 * logit(model.proba[:, 1])}
    _, delivered = figures(table, score="points")
    assert delivered == pytest.approx(
        figures({"label": model.truth, "p_1": model.proba[:, 1]})[1], abs=0.01
    )


def test_votes_start_from_the_models_own_answer_and_give_nothing_to_a_class_without_a_score():
    table = pd.DataFrame({"actual": TREES[THREE.truth], "predicted": TREES[THREE.best]})
    plain = evaluate(table, gate="none", split="time")
    voted = evaluate(table, gate="none", split="time", vote_window=2, vote_top=3)
    assert voted["counts"] == plain["counts"]  # Of two single votes, the later one wins.


def test_the_guide_to_a_teams_own_model_runs(tmp_path, monkeypatch):
    """A stand-in gives what transformers' pipeline does, since no test should need PyTorch."""
    page = (Path(__file__).parents[2] / "docs/how-to/your-own-model.md").read_text()
    two, four = Upstream.of(2), Upstream.of(4)
    prompts = [four.proba, *(Upstream.of(4, seed=seed).proba for seed in (1, 2))]
    names = {
        "pipeline": lambda task, model: (
            lambda texts, top_k: two.pairs(2, names=["NEGATIVE", "POSITIVE"])[: len(texts)]
        ),
        "texts": [f"review {n}" for n in range(300)],
        "gold": np.array(["negative", "positive"])[two.truth],
        "embeddings": np.random.default_rng(0).normal(size=(300, 8)),
        "logprobs": np.log(prompts) - 0.1,
        "correct": np.array(list("ABCD"))[four.truth],
    }
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL):
        exec(example.replace("from transformers import pipeline", ""), names)

    files = re.findall(r"demur run (?!.*--model)(\S+)", page)
    assert sorted(files) == sorted(path.name for path in tmp_path.iterdir())
    for file in files:
        assert evaluate(file, gate="threshold")["classifier"]["kind"] == "probabilities"
