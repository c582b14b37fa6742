import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from demur import AutoClassifier, Gate, GatedClassifier, evaluate
from demur.copied_rows import were_copied
from demur.experiment.snapshot import repeats
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split, minding_copies
from demur.method.splits import Role
from tests.experiment.tables import dataset_of


def noise(rows=200, seed=0):
    """No model can be right about more than half of the unseen cases."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("wxyz"))
    return frame.assign(label=rng.choice(["no", "yes"], rows))


def joined(frame, times=3):
    return pd.concat([frame] * times).sample(frac=1, random_state=0).reset_index(drop=True)


def oversampled(frame):
    frame = frame.assign(label=np.where(np.arange(len(frame)) < 10, "yes", "no"))
    more = frame[:10].sample(len(frame) - 20, replace=True, random_state=0)
    return pd.concat([frame, more], ignore_index=True)


def coarse(columns, values, rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(values, size=(rows, columns)))
    return frame.assign(label=frame.sum(axis=1) > columns * values / 2)


def few_kinds_of_case():
    cases = joined(noise(), 10)
    return cases.assign(label=np.random.default_rng(0).random(len(cases)) < 0.2)


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (joined(noise(), 2), True),
        (oversampled(noise()), True),
        (noise().sample(frac=1, replace=True, random_state=0), True),
        (joined(noise().assign(vector=[[n, 1] for n in range(200)])), True),
        (
            joined(
                noise().assign(image=b"\x89PNG", text=pd.Series(["\ud800"] * 200, dtype=object))
            ),
            True,
        ),
        (joined(noise().assign(parts=pd.arrays.ArrowExtensionArray(pa.array([[1]] * 200)))), True),
        (joined(noise().astype({"x": np.longdouble, "y": "Float32"})), True),
        (noise(), False),
        (pd.concat([noise(), noise()[:30]]), False),
        (pd.concat([noise(), *[noise()[:1]] * 150]), False),
        (coarse(columns=4, values=5, rows=3000), False),
        (few_kinds_of_case(), False),
    ],
)
def test_copied_rows_are_told_from_cases_that_are_alike(frame, expected):
    assert were_copied(frame.drop(columns="label"), frame["label"]) is expected


@pytest.mark.parametrize("protocol", ["held-out", "nested", "paper"])
def test_the_default_split_keeps_copies_together_and_each_class_on_each_side(protocol):
    dataset = dataset_of(oversampled(noise()))
    split = make_split(dataset, minding_copies(dataset, ExperimentSpec(protocol=protocol)))
    placed = dataset.frame.assign(role=split.roles, fold=split.folds)
    assert (placed.groupby("x")[["role", "fold"]].nunique() == 1).all(axis=None)
    assert (placed.groupby(["role", "fold"])["label"].nunique() == 2).all()
    if protocol == "held-out":
        assert placed["x"][split.roles == Role.HELD_OUT].nunique() == 40


@pytest.mark.parametrize("options", [{"split": "stratified"}, {"time_column": "x"}])
def test_a_split_that_was_asked_for_stays(options):
    spec = ExperimentSpec(**options)
    assert minding_copies(dataset_of(joined(noise())), spec) == spec


def test_a_group_column_may_be_added_to_a_split_by_copies():
    assert ExperimentSpec(split="copies", group_column="site").split_kind == "group"


def test_retraining_leaves_out_cases_that_repeat_a_copied_table():
    cases = pd.concat([noise()[:3], noise(seed=1)[:2]])
    found = repeats(dataset_of(joined(noise())), cases, list("wxyz"))
    assert found.tolist() == [True, True, True, False, False]


def test_a_run_on_copied_noise_claims_no_skill():
    report = evaluate(joined(noise()), gate="threshold")
    assert report["delivered"]["held_out"] < 0.62
    assert report["interval_method"] == "groups"
    assert any("Only 200 of the 600 rows are distinct" in note for note in report["notes"])
    assert not any("exact copies" in warning for warning in report["warnings"])


def test_the_blend_does_not_trust_its_memory_of_copies():
    rows, fresh = joined(noise()), noise(seed=1).drop(columns="label")
    model = AutoClassifier().fit(rows.drop(columns="label"), rows["label"])
    assert model.predict_proba(fresh).max(axis=1).mean() < 0.62


def test_a_gate_learns_from_answers_that_no_copy_gave_away():
    rows, fresh = joined(noise()), noise(seed=1).drop(columns="label")
    model = GatedClassifier(ExtraTreesClassifier(20, random_state=0), Gate(kind="threshold"))
    model.fit(rows.drop(columns="label").to_numpy(), rows["label"])
    assert model.decide(fresh.to_numpy())["rejected"].mean() > 0.5


def test_copies_are_no_evidence_for_a_limit_on_errors():
    rows = joined(noise(), 10)
    X, proba = rows.drop(columns="label"), 1 / (1 + np.exp(-3 * rows[["x"]].to_numpy()))
    proba, y = np.hstack([1 - proba, proba]), (rows["x"] + rows["y"] / 2 > 0).astype(int)
    found, told = (
        Gate(kind="threshold", max_error=0.15).fit(proba, y, X, groups=groups).rejects(proba, X)
        for groups in (None, rows["x"])
    )
    unaware = Gate(kind="threshold", max_error=0.15).fit(proba, y).rejects(proba)
    assert found.tolist() == told.tolist()
    assert found.mean() > unaware.mean() + 0.1
