"""A model's outputs are found in any shape, and nothing else is taken for them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from demur.errors import InputError
from demur.files.parquet import content_hash, from_parquet, to_parquet
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.settings import Settings
from tests.outputs.shapes import NO_YES, SHAPES, SPACED, TREES, Upstream, expected, saved

TWO, THREE = Upstream.of(2), Upstream.of(3)
RNG = np.random.default_rng(1)


def read(columns, form="CSV", **options):
    return read_dataset(saved(pd.DataFrame(columns), form), ReadingSpec(**options), Settings())


def kinds(reading):
    return {column.name: column.kind for column in reading.dataset.columns}


@pytest.mark.parametrize("form", ["CSV", "CSV with row numbers", "JSON Lines", "Parquet"])
@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_models_own_probabilities_and_answers(name, form):
    shape = SHAPES[name]
    model, table = shape.table()
    reading = read(table, form, **shape.options)
    dataset = from_parquet(to_parquet(reading.dataset))
    assert (dataset.label, dataset.outputs) == (shape.label, reading.dataset.outputs)

    # The classes' sorted order is the model's, but for these.
    order = np.argsort(np.argsort(SPACED)) if name == "R's names" else np.arange(shape.classes)
    proba, own = dataset.outputs.read(dataset.frame)
    right_proba, right_answers = expected(shape, model)
    np.testing.assert_allclose(proba[:, order], right_proba, atol=1e-6)
    np.testing.assert_array_equal(
        proba.argmax(axis=1) if own is None else own, order[right_answers]
    )
    np.testing.assert_array_equal(
        dataset.labels, np.array(dataset.outputs.classes)[order[model.truth]]
    )
    assert f"right on {np.mean(right_answers == model.truth):.0%}" in reading.preview.found


def test_a_label_beside_a_column_that_is_named_as_the_truth_is_not_guessed():
    columns = {"gold": TREES[THREE.truth], "label": TREES[THREE.best]}
    with pytest.raises(InputError, match="could be in 'gold', with a model's answers in 'label'"):
        read(columns)
    assert read(columns, label="gold").dataset.outputs.predicted == "label"
    assert read(columns | {"score": THREE.ordered[:, 0]}, score="score").dataset.label == "gold"


def test_two_columns_of_classes_beside_a_confidence_are_both_named():
    columns = {"a": TREES[THREE.truth], "b": TREES[THREE.best], "c": THREE.ordered[:, 0]}
    with pytest.raises(InputError, match="could be in 'a', with a model's answers in 'b'"):
        read(columns)
    assert read(columns, label="a").dataset.outputs.columns == ("c", "b")


def test_the_preview_says_what_was_found():
    found = read(SHAPES["prefix"].table()[1]).preview.found
    share = np.mean(THREE.best == THREE.truth)
    assert (
        found
        == f"Your model's scores for ash, elm and oak; it is right on {share:.0%} of the rows."
    )


LABELS = {"label": TREES[THREE.truth]}
NOISE = RNG.dirichlet([2, 2, 2], 300)
SECOND = np.clip(TWO.proba[:, 1] + RNG.normal(0, 0.05, 300), 0.01, 0.99)


@pytest.mark.parametrize(
    ("columns", "message", "options", "scores"),
    [
        (
            LABELS | THREE.named("a_{}") | THREE.named("b_{}", values=NOISE),
            "any of 'a_', 'b_'.*\"probabilities\"",
            {"probabilities": "a_"},
            ("a_ash", "a_elm", "a_oak"),
        ),
        (
            {"label": TWO.truth, "forest_prob": TWO.proba[:, 1], "linear_prob": SECOND},
            "any of 'forest_prob', 'linear_prob'.*\"score\"",
            {"score": "linear_prob"},
            ("linear_prob",),
        ),
        (
            {"label": TWO.truth, "decision_function": 3 * logit(TWO.proba[:, 1])},
            'is no probability.*"score"',
            {"score": "decision_function"},
            ("decision_function",),
        ),
        (
            {"label": TWO.truth, "probability": TWO.proba[:, 0]},
            "rises with '0', not '1'.*\"positive\"",
            {"positive": 0},
            ("probability",),
        ),
        (
            {"label": TWO.truth, "pred_a": TWO.best, "pred_b": TWO.tuned, "p_1": TWO.proba[:, 1]},
            "any of 'pred_a', 'pred_b'.*\"predicted\"",
            {"predicted": "pred_b"},
            ("p_1",),
        ),
        (
            {"label": THREE.truth + 1} | THREE.named("p_{}", range(3)),
            "'0', '1', '2'.*'1', '2', '3'.*\"classes\".*0=1,1=2,2=3",
            {"classes": "0=1,1=2,2=3"},
            ("p_0", "p_1", "p_2"),
        ),
        (
            {"label": 2 * TWO.truth - 1} | TWO.named("p_{}", range(2)),
            "'0', '1'.*'-1', '1'.*0=-1,1=1",
            {"classes": ["0=-1"]},
            ("p_0", "p_1"),
        ),
        (
            LABELS | THREE.named("p_{}", values=expit(np.log(THREE.proba) + 2)),
            'independent score.*"scale" option to scores',
            {"scale": "scores"},
            ("p_ash", "p_elm", "p_oak"),
        ),
    ],
)
def test_an_ambiguous_table_names_the_candidates_and_the_option(columns, message, options, scores):
    with pytest.raises(InputError, match=message):
        read(columns)
    assert read(columns, **options).dataset.outputs.scores == scores


@pytest.mark.parametrize(
    "columns",
    [
        {"sand": NOISE[:, 0], "silt": NOISE[:, 1], "clay": NOISE[:, 2]} | LABELS,
        {f"x{n}": expit(THREE.truth * (n - 1) + RNG.normal(size=300)) for n in range(3)} | LABELS,
        {"credit_score": 600 + 40 * TWO.truth + RNG.integers(99, size=300), "label": TWO.truth},
        {"p": RNG.random(300), "girth": TWO.girth, "label": TWO.truth},
        {"model": RNG.choice(["A3", "A4"], 300), "girth": TWO.girth, "label": NO_YES[TWO.truth]},
        {"goals_scored": RNG.integers(3, size=300), "girth": THREE.girth, "label": THREE.truth},
        {"model_class": RNG.choice(["suv", "van"], 300), "girth": TWO.girth, "label": TWO.truth},
        {
            "reference": RNG.choice(["web", "ad"], 300),
            "girth": TWO.girth,
            "left": NO_YES[TWO.truth],
        },
        {"smoker": np.where(RNG.random(300) < 0.8, TWO.truth, 0), "label": TWO.truth},
    ],
)
def test_an_ordinary_table_stays_one(columns):
    reading = read(columns)
    assert reading.dataset.outputs is reading.preview.found is None
    assert reading.dataset.features == list(columns)[:-1]


@pytest.mark.parametrize("whole", [1, 100])
def test_a_score_that_is_read_as_a_feature_is_mentioned(whole):
    reading = read({"girth": TWO.girth, "risk": whole * TWO.proba[:, 1], "label": TWO.truth})
    assert reading.dataset.outputs is None
    assert (
        "may hold a model's score, but are read as features: 'risk'" in reading.preview.warnings[0]
    )


def test_outputs_that_no_name_bears_out_are_read_with_a_warning():
    soil = LABELS | THREE.named("{}")
    assert "Only the values" in read(soil).preview.warnings[0]
    assert read(soil, numeric=list(TREES)).dataset.outputs is None


def test_a_column_can_be_told_to_be_an_ordinary_feature():
    table = SHAPES["one score among features"].table()[1]
    assert read(table, label="churned", numeric="churn_probability").dataset.outputs is None
    table = SHAPES["H2O"].table()[1]
    assert read(table, categorical="predict").dataset.outputs.predicted is None


WRONG = THREE.best != THREE.truth
OF_TRUTH = THREE.proba[np.arange(300), THREE.truth]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (~WRONG, "categorical"),
        (np.where(WRONG, "+", ""), "categorical"),
        (np.array([0.7, 1.1, 1.6])[THREE.truth], "numeric"),
        (THREE.truth, "numeric"),
        (-np.log(OF_TRUTH), "numeric"),
        (np.r_[np.nan, -np.log(OF_TRUTH[1:])], "numeric"),
        (np.where(WRONG, RNG.random(300), np.nan), "numeric"),
        (np.where(WRONG, [f"note {n}" for n in range(300)], ""), "categorical"),
        ([f"img/{tree}/{n % 50}" for n, tree in enumerate(TREES[THREE.truth])], "categorical"),
        (np.char.add(TREES[THREE.truth], TREES[THREE.best]), "categorical"),
    ],
)
def test_a_column_that_gives_the_outcome_away_is_left_out_until_it_is_put_back(cells, kind):
    columns = LABELS | THREE.named("p_{}") | {"extra": cells, "girth": THREE.girth}
    reading = read(columns)
    assert reading.dataset.features == ["girth"]
    assert any("'extra'" in w and f'"{kind}" option' in w for w in reading.preview.warnings)
    assert kinds(read(columns, **{kind: "extra"}))["extra"] == kind


def test_leaks_are_found_in_few_rows_and_are_no_answers():
    for seed in range(10):
        few = Upstream.of(2, rows=40, seed=seed)
        columns = {"label": few.truth, "p_1": few.proba[:, 1], "correct": few.best == few.truth}
        assert not read(columns).dataset.features
    one_hot = THREE.named("y_{}", range(3), np.eye(3, dtype=int)[THREE.truth])
    dataset = read({"label": THREE.truth} | THREE.named("p_{}", range(3)) | one_hot).dataset
    assert (dataset.features, dataset.outputs.predicted) == ([], None)


def test_a_model_that_always_gives_the_common_class_is_found_by_its_ranking():
    rare = RNG.beta(1, 12, 2000)
    truth, girth = (RNG.random(2000) < rare).astype(int), RNG.normal(size=2000)
    assert read({"label": truth, "girth": girth, "c0": 1 - rare, "c1": rare}).dataset.outputs
    listed = {"label": NO_YES[truth], "probs": np.c_[1 - rare, rare].tolist()}
    assert read(listed).dataset.outputs.scores == ("probs[0]", "probs[1]")
    sure = {"label": NO_YES[truth], "prediction": "no", "confidence": np.maximum(1 - rare, 0.5)}
    assert read(sure).dataset.outputs.form == "best few"


@pytest.mark.parametrize(
    ("columns", "warning"),
    [
        ({"other_pred": (TWO.proba[:, 1] + RNG.normal(0, 0.3, 300) > 0.5) * 1}, "do not explain"),
        ({"flagged": np.array(["N", "Y"])[TWO.tuned]}, "If it holds the model's own answers"),
    ],
)
def test_a_doubt_about_the_answers_is_mentioned(columns, warning):
    reading = read({"label": TWO.truth, "y_score": TWO.proba[:, 1]} | columns)
    assert warning in reading.preview.warnings[0]


def test_a_telling_feature_is_no_leak():
    hints = {
        "second_opinion": np.where(RNG.random(300) < 0.6, OF_TRUTH, RNG.random(300)),
        "blurred": (WRONG ^ (RNG.random(300) < 0.15)).astype(int),
    }
    assert read(LABELS | THREE.named("p_{}") | hints).dataset.features == list(hints)


def test_a_copy_of_the_label_is_left_out_of_an_ordinary_table():
    assert read({"girth": THREE.girth, "code": THREE.truth} | LABELS).dataset.features == ["girth"]


@pytest.mark.parametrize(
    ("name", "column", "cell", "message"),
    [
        ("prefix", "prob_elm", None, r"'prob_elm' has no number in row 8 \(line 9\)"),
        ("prefix", "prob_elm", "oops", r"'prob_elm' holds 'oops' in row 8"),
        ("one score", "model_score", "oops", r"'model_score' holds 'oops' in row 8"),
        ("tidymodels", ".pred_elm", "#DIV/0!", r"'.pred_elm' holds '#DIV/0!' in row 8"),
        ("the best two", "p_first", None, r"'p_first' has no number in row 8"),
        ("transformers, the best", "score", "inf", r"'score' holds 'inf' in row 8"),
        ("mlr3", "response", "fir", r"'fir', but must be one of 'ash'.*row 8"),
        ("PyCaret, the best", "prediction_label", None, "is missing.*row 8"),
        ("lists", "scores", "[0.5, 0.", r"'scores' should hold a list.*\[0.5, 0."),
        ("lists", "scores", "[0.5, 0.5]", r"'scores\[2\]' has no number in row 8"),
    ],
)
def test_one_bad_cell_is_refused_and_does_not_hide_the_outputs(name, column, cell, message):
    table = SHAPES[name].table()[1].astype(object)
    table.loc[7, column] = cell
    with pytest.raises(InputError, match=message):
        read(table)


@pytest.mark.parametrize("name", ["prefix", "logits", "bare classes", "the best two"])
def test_a_novel_class_does_not_hide_the_outputs(name):
    shape = SHAPES[name]
    table = shape.table()[1]
    table.loc[:9, shape.label] = "fir"
    assert read(table).dataset.outputs.scores == read(shape.table()[1]).dataset.outputs.scores


def test_a_stray_label_does_not_silently_change_the_reading():
    table = SHAPES["numbers with spaces"].table()[1]
    table.loc[0, "label"] = "fir"
    assert any("may be a model's scores" in warning for warning in read(table).preview.warnings)
    table = SHAPES["PyCaret, the best"].table()[1]
    table = table.assign(prediction_label=table.prediction_label.str.upper())
    table.loc[:150, "species"] = table.species.replace("oak", "Oak")
    with pytest.raises(InputError, match="not named or counted as the labels are"):
        read(table)


def test_the_hash_covers_how_the_outputs_are_read():
    table = {"label": TWO.truth, "probability": TWO.proba[:, 1]}
    readings = [read(table), read(table, positive=0), read(table, scale="scores")]
    assert len({content_hash(reading.dataset) for reading in readings}) == 3


def test_embeddings_in_a_cell_become_inputs_and_other_lists_are_left_out():
    extra = {
        "embedding": RNG.normal(size=(300, 4)).tolist(),
        "nothing": [[0.5] * (n % 4) for n in range(300)],
    }
    reading = read(LABELS | THREE.named("p_{}") | extra, "Parquet")
    assert reading.dataset.features == [f"embedding[{n}]" for n in range(4)]
    assert "'nothing' holds lists" in reading.preview.warnings[0]
    assert read(LABELS | THREE.named("p_{}") | extra, ignore="embedding").dataset.features == [
        "nothing"
    ]


def test_texts_in_brackets_stay_categories():
    columns = {"band": RNG.choice(["(0.5, 1.5]", "(1.5, 2.5]"], 300)}
    columns |= {"tags": RNG.choice(["[1, 2]", "['a']"], 300)}
    assert read(columns | LABELS).dataset.names("categorical") == list(columns)
