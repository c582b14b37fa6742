import io
import json
import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from demur import AutoClassifier, Gate, GatedClassifier, HistogramNB, Money, load
from demur.errors import InputError, LimitError
from demur.method.archive import dump_state, load_state
from demur.method.model_file import dump_model
from tests.experiment.tables import features, run
from tests.method.answers import answers

SAVED = Path(__file__).parents[1] / "saved"
TABLE = features().frame
X, Y = TABLE[["x", "y", "colour"]], TABLE["label"]
COLD = """
import json, pathlib, sys, demur, pandas
scores = {}
for file in map(pathlib.Path, sys.argv[1:]):
    case = pandas.read_csv(file.with_name("cases.csv"))[:1]
    scores[str(file)] = demur.load(file).decide_alone(case)["score"].item()
print(json.dumps([scores, sorted({"flask", "sqlalchemy", "mlflow", "onnx"} & set(sys.modules))]))
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.demur"


@pytest.fixture(scope="module")
def whole():
    return GatedClassifier(AutoClassifier(), Gate(kind="average")).fit(X, Y)


def test_a_gate_keeps_its_costs_limits_groups_and_labels(file):
    proba, truth, inputs = answers(600)
    money, by = Money(wrong={1: 400}, mistake=60, review=25), inputs["shift"]
    gate = Gate(money, bins=np.int64(4), max_rejected=0.3, candidates=np.array(["bayes"]).tolist())
    gate.fit(proba, truth, inputs, by=by).save(file)
    again = load(str(file))
    for method in ("decide", "reasons", "drivers"):
        own, copy = (getattr(each, method)(proba, inputs, by=by) for each in (gate, again))
        assert own.equals(copy)
    assert (again.utilities, again.limits_.summary) == (money, gate.limits_.summary)


@pytest.mark.parametrize("labels", [Y, Y == "a", Y.map(ord)], ids=["text", "truths", "numbers"])
def test_a_whole_model_and_a_classifier_answer_as_before(labels, file):
    model = GatedClassifier(HistogramNB(), Gate(kind="logistic")).fit(X, labels)
    model.save(file)
    pd.testing.assert_frame_equal(load(file).decide(X), model.decide(X))
    model.estimator_.save(file)
    assert (load(file).predict(X) == model.predict(X)).all()


def test_a_frozen_classifier_of_demurs_is_saved_whole(whole, file):
    model = GatedClassifier(FrozenEstimator(whole.estimator_), Gate(kind="bayes")).fit(X, Y)
    model.save(file)
    pd.testing.assert_frame_equal(load(file).decide(X), model.decide(X))


def test_of_your_own_estimator_the_gate_is_saved_and_joined_again(file):
    model = GatedClassifier(LogisticRegression(), Gate(kind="logistic")).fit(X[["x"]], Y)
    with pytest.warns(UserWarning, match=r"Only the gate was saved.*estimator=estimator"):
        model.save(file)
    assert isinstance(load(file), Gate)
    joined = load(file, estimator=model.estimator_)
    pd.testing.assert_frame_equal(joined.decide(X[["x"]]), model.decide(X[["x"]]))
    with pytest.raises(InputError, match="this estimator has 'False', 'True'"):
        load(file, LogisticRegression().fit(X[["x"]], Y == "a"))


@pytest.mark.parametrize("saved", sorted(SAVED.glob("*/*.demur")), ids=lambda saved: saved.stem)
def test_a_file_from_a_run_of_any_version(saved):
    model, cases = load(saved), pd.read_csv(saved.with_name("cases.csv"))
    expected = pd.read_csv(saved.with_suffix(".csv"))
    decisions = model.decide_alone(cases.rename(columns=str.upper))
    pd.testing.assert_frame_equal(decisions[expected.columns], expected)
    assert model.reasons(cases).notna().tolist() == expected["rejected"].tolist()
    assert model.decide_alone(cases[:0]).empty


def test_a_model_that_votes_needs_its_streams(file):
    model = run(features(), classifier="logistic", vote_window=3).model
    file.write_bytes(dump_model(model))
    with pytest.raises(InputError, match="streams="):
        load(file).decide(X)
    voted = model.voting.answers(model.decide(X)["ballot"], TABLE["colour"])
    found = load(file).decide(X, streams=TABLE["colour"])
    assert found["answer"].fillna("").tolist() == [answer or "" for answer in voted]


def test_a_new_process_answers_a_case_with_no_compiling_and_no_platform(tmp_path):
    names = "blend", "average", "bayes", "two-limits"
    files = [SAVED / "models-2" / f"{name}.demur" for name in names]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    told = subprocess.check_output([sys.executable, "-c", COLD, *files], env=environment)
    scores, imported = json.loads(told)
    expected = {str(each): pd.read_csv(each.with_suffix(".csv"))["score"][0] for each in files}
    assert scores == pytest.approx(expected, abs=1e-12)
    assert (imported, list(tmp_path.rglob("*.nbi"))) == ([], [])


def test_a_damaged_file_is_refused_or_answers_as_before(whole, file):
    whole.save(file)
    data, rng, expected = file.read_bytes(), np.random.default_rng(0), whole.decide(X)
    for place in [*rng.integers(len(data), size=40), *(len(data) - rng.integers(1, 900, 80))]:
        flipped = data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :]
        for damaged in (flipped, data[:place]):
            file.write_bytes(damaged)
            try:
                model = load(file)
            except InputError:
                continue
            pd.testing.assert_frame_equal(model.decide(X), expected)


def arrays_in(state):
    for key, part in state.items() if isinstance(state, dict) else enumerate(state):
        if isinstance(part, np.ndarray):
            yield state, key
        elif isinstance(part, dict | list):
            yield from arrays_in(part)


def test_arrays_that_do_not_fit_together_never_reach_a_kernel(whole, file):
    whole.save(file)
    document, tried = load_state(file.read_bytes()), 0
    for holder, key in list(arrays_in(document)):
        sound = holder[key]
        is_index = sound.dtype.kind == "i" and key not in ("terms", "priors")
        shorter = [] if key in ("roots", "log_heights") or len(sound) < 2 else [sound[:-1]]
        for holder[key] in [*shorter, *([sound + 10**6] if is_index else [])]:
            file.write_bytes(dump_state(document, compression=0))
            with pytest.raises(InputError, match="damaged"):
                load(file)
            tried += 1
        holder[key] = sound
    assert tried > 40


def test_a_pickle_is_never_run_and_a_huge_file_is_never_unpacked(file, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    def write(array):
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            archive.writestr("model.json", json.dumps({"gate": {"\0array": "0.npy"}}))
            archive.writestr("0.npy", array)

    np.save(pickled := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    np.lib.format.write_array_header_1_0(claimed := io.BytesIO(), header)
    for array in (pickled, claimed):
        write(array.getvalue())
        with pytest.raises(InputError, match="damaged"):
            load(file)
    assert not (tmp_path / "sprung").exists()

    write(bytes(10**7))
    with pytest.raises(LimitError, match="unpacks to 10,000,0"):
        load(file, max_bytes=10**6)
    os.truncate(file, 10**10)
    with pytest.raises(LimitError, match="10,000,000,000 bytes"):
        load(file)


def test_a_failed_save_leaves_the_earlier_file(whole, file, tmp_path):
    file.write_bytes(b"earlier")
    for unfitted in (Gate(), HistogramNB(), GatedClassifier(HistogramNB())):
        for save in (unfitted.save, unfitted.save_onnx):
            with pytest.raises(NotFittedError):
                save(file)
    with pytest.raises(InputError, match="Cannot write"):
        whole.save(tmp_path / "no folder" / "model.demur")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


def test_saving_keeps_a_files_mode_and_follows_a_link(whole, file, tmp_path):
    file.touch(0o600)
    (link := tmp_path / "current.demur").symlink_to(file)
    whole.save(link)
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o600)
    assert isinstance(load(file), GatedClassifier)


def test_a_subclass_is_never_saved_as_its_parent(file):
    class Tempered(HistogramNB):
        pass

    model = GatedClassifier(Tempered(), Gate(kind="threshold")).fit(X, Y)
    with pytest.warns(UserWarning, match="Tempered is not Demur's"):
        model.save(file)
    with pytest.raises(InputError, match="Tempered has code of its own"):
        model.estimator_.save_onnx(file)
