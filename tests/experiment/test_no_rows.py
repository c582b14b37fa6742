"""No saved state holds a training row, in its own units or in the gate's."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from demur import Gate
from demur.method.classifiers.linear import standardised
from demur.method.decision import Evidence
from demur.method.gates.kernel_ridge import draw_landmarks
from demur.method.model_file import dump_model, load_model
from tests.experiment.tables import features, run
from tests.method.answers import answers

SAVED = Path(__file__).parents[1] / "saved"


def leaves(state):
    if isinstance(state, dict | list):
        for part in state.values() if isinstance(state, dict) else state:
            yield from leaves(part)
    else:
        yield state


def numbers_in(state):
    real = (each for each in leaves(state) if isinstance(each, float | np.ndarray))
    return np.concatenate([np.ravel(each) for each in real])


@pytest.mark.parametrize(
    "options",
    [
        {"gate": "auto", "gate_search": "greedy-forward", "second_level": "tp=1,fn=0.6,fp=0,tn=1"},
        {"gate": "logistic", "protocol": "nested"},
        {"gate": "boosted", "classifier": "boosted"},
        {"gate": "class-threshold", "classifier": "logistic"},
        {"gate": "bayes", "protocol": "paper"},
        {"gate": "threshold", "classifier": "blend"},
    ],
    ids=lambda options: options["gate"],
)
def test_no_cell_of_a_numeric_column_is_in_a_models_file(options):
    dataset = features()
    model = load_model(dump_model(run(dataset, **options).model))

    stored = numbers_in(model.to_state())
    cells = dataset.frame[["x", "y"]].to_numpy().ravel()
    assert model.training_rows_held == 0
    assert not np.isclose(stored[:, None], cells, rtol=1e-12, atol=0).any()


def test_the_landmarks_are_no_nearer_to_training_rows_than_to_new_ones():
    proba, truth, X = answers(300)
    gate = Gate(kind="logistic").fit(proba, truth, X, cv=2)
    evidence, opinion = gate.rule_.evidence, gate.rule_.evidence.opinion

    def nearest(proba, _, X):
        columns = evidence.values(Evidence.of(proba, gate.features_.encode(X)))
        points = standardised(columns, opinion.standardiser.arrays) * opinion.stretch
        return cdist(points, opinion.landmarks.T).min(axis=1)

    trained, fresh = nearest(proba, truth, X), nearest(*answers(300, seed=1))
    assert trained.min() > 0.02
    assert np.median(trained) == pytest.approx(np.median(fresh), rel=0.1)


def test_a_class_of_equal_rows_or_of_very_few_is_not_given_away():
    rng = np.random.default_rng(0)
    points = np.vstack([np.full((40, 6), 3.0), rng.normal(size=(200, 6)), [[9.0] * 6]])
    landmarks = draw_landmarks(points, np.repeat([0, 1, 2], [40, 200, 1]), 0)
    distances = cdist(points, landmarks).min(axis=1)
    assert distances.min() > 0.1
    assert distances[-1] > 5


@pytest.mark.parametrize("axes", [6, 80])
def test_the_landmarks_cannot_be_solved_for_the_rows_by_one_who_knows_the_seed(axes):
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(60, axes)), np.zeros(60, dtype=int)
    centre = points.mean(axis=0)
    mirror = rng.normal(size=60)
    mirror -= mirror.mean()
    others = points - 2 * np.outer(mirror, mirror @ (points - centre)) / (mirror @ mirror)

    assert np.cov(others.T) == pytest.approx(np.cov(points.T))
    assert np.abs(others - points).max() > 0.5
    assert draw_landmarks(others, classes, 0) == pytest.approx(draw_landmarks(points, classes, 0))


def test_a_gate_keeps_no_category_that_it_does_not_read():
    proba, truth, X = answers(200)
    gate = Gate(search="greedy-forward").fit(proba, truth, X, cv=2)
    assert "night" in map(str, leaves(gate.candidate("logistic").to_state()))
    assert "night" not in map(str, leaves(gate.candidate("threshold").to_state()))


def test_a_model_of_the_first_format_says_how_many_rows_it_holds():
    def held(folder, kind):
        return load_model((SAVED / folder / f"{kind}.demur").read_bytes()).training_rows_held

    assert (held("models-1", "logistic"), held("models-1", "threshold")) == (240, 0)
    assert held("models-2", "logistic") == 0
