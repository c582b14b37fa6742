"""`demur run --model`, with models that a team logged to its own MLflow."""

import mlflow
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from structlog.testing import capture_logs

from demur.cli.own_model import scored_file
from demur.datasets.datasets import load_dataset
from demur.datasets.tables import DatasetRow
from demur.files.spec import ReadingSpec
from tests.experiment.tables import features
from tests.support.site import token_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("worker_here")]

FROM_CODE = """
import mlflow
def predict(model_input):
    return {}
mlflow.models.set_model(predict)
"""


def table(seed, classes="abc"):
    frame = features(seed=seed, classes=classes).frame
    return frame[["x", "colour", "when", "label"]].assign(paid=frame["weight"] > 1)


@pytest.fixture
def store(host, admin, tmp_path, monkeypatch):
    """Demur's own copy goes there too, in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", admin.db.sibling("team"))
    monkeypatch.setattr("demur.cli.runs.RunView.mirrored", True)


def logged_from_code(expression, folder):
    (folder / "code.py").write_text(FROM_CODE.format(expression))
    mlflow.pyfunc.save_model(folder / "model", python_model=folder / "code.py", pip_requirements=[])
    return folder / "model"


def test_a_registered_pipeline_is_scored_here_and_named_as_upstream(store, demur, admin, tmp_path):
    train, fresh = table(0), table(1)
    X = train.drop(columns="label")
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    pipeline = make_pipeline(columns, LogisticRegression()).fit(X, train["label"])
    with mlflow.start_run():
        signature = mlflow.models.infer_signature(X)
        how = {"signature": signature, "pip_requirements": [], "registered_model_name": "trees"}
        for _ in range(2):
            mlflow.sklearn.log_model(pipeline, name="model", **how)
    mlflow.MlflowClient().set_registered_model_alias("trees", "best", "1")
    fresh[fresh.columns[::-1]].to_csv(file := tmp_path / "fresh.csv", index=False, sep=";")

    run = demur("run", file, "--model", "models:/trees@best", "--gate", "threshold", "--json")
    assert (run["status"], run["spec"]["upstream_version"]) == ("succeeded", "trees/1")
    with admin.reading() as session:
        stored = load_dataset(session, session.get_one(DatasetRow, run["dataset_id"]))
    assert set(stored.features) == set(X.columns)
    expected = pipeline.predict_proba(fresh)
    assert stored.outputs.read(stored.frame).probabilities == pytest.approx(expected)

    said = demur("run", file, "--model", "models:/trees/latest", "--gate", "none")
    assert "only if trees/2 was not trained or tuned on these rows" in said
    fresh.drop(columns="x").to_csv(file, index=False)
    assert "the file lacks: 'x'" in demur("run", file, "--model", "models:/trees/1", status=2)
    assert "could not load" in demur("run", file, "--model", "models:/trees/9", status=2)


def test_a_model_is_scored_here_for_a_remote_server_too(store, demur, host, site, admin, tmp_path):
    table(1, "01").to_csv(file := tmp_path / "fresh.csv", index=False)
    model = logged_from_code("1 / (1 + 2.7 ** (1 - 2 * model_input['x'].to_numpy()))", tmp_path)
    host.env |= {"DEMUR_URL": site, "DEMUR_TOKEN": token_for(admin)}

    with capture_logs():  # The server shares this process, and so its standard output.
        run = demur("run", file, "--model", model, "--gate", "threshold", "--json")
    assert (run["status"], run["spec"]["upstream_version"]) == ("succeeded", str(model))


def test_a_python_function_may_give_one_score(store, demur, tmp_path):
    table(1, "01").to_csv(file := tmp_path / "fresh.csv", index=False)
    uri = logged_from_code("1 / (1 + 2.7 ** (1 - 2 * model_input['x'].to_numpy()))", tmp_path)
    run = demur("run", file, "--model", uri, "--gate", "none", "--json")
    assert run["accuracies"]["object_level"] > 0.65


def test_a_model_that_gives_only_classes_is_refused(store, demur, tmp_path):
    table(1).to_csv(file := tmp_path / "fresh.csv", index=False)
    uri = logged_from_code("['a' if x < 1 else 'c' for x in model_input['x']]", tmp_path)
    assert "needs probabilities" in demur("run", file, "--model", uri, status=2)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("flavour", ["sklearn", "lightgbm"])
def test_the_model_gets_the_cells_that_it_was_trained_on(flavour, suffix, store, tmp_path):
    frame = table(0)
    frame["zip code"] = frame["label"].map({"a": "007", "b": "010", "c": "010"})
    frame["padded"], frame["plan"] = " " + frame["colour"], frame["when"] % 3
    X, how = frame.drop(columns="label"), {"pip_requirements": []}
    if flavour == "sklearn":
        encoder = OneHotEncoder(handle_unknown="ignore"), ["zip code", "padded", "plan", "paid"]
        model = make_pipeline(make_column_transformer(encoder), LogisticRegression())
        how["signature"] = mlflow.models.infer_signature(X)
    else:
        X = X.astype({"zip code": int, "colour": "category", "padded": "category"})
        model, frame["zip code"] = LGBMClassifier(n_estimators=5, verbose=-1), X["zip code"]
    getattr(mlflow, flavour).save_model(model.fit(X, frame["label"]), tmp_path / "model", **how)
    frame.loc[5, "label"] = None
    getattr(frame, f"to_{suffix}")(file := tmp_path / f"fresh.{suffix}", index=False)

    new, _ = scored_file(file, str(tmp_path / "model"), ReadingSpec(categorical="plan"), None)
    found = new.dataset.outputs.read(new.dataset.frame).probabilities
    assert found == pytest.approx(model.predict_proba(X.drop(5)))


def test_numbers_with_thousands_marks_reach_the_model_as_numbers(store, tmp_path):
    frame = table(1, "01").assign(x=lambda each: (each["x"] * 1000).round(2))
    frame.assign(x=frame["x"].map("{:,.2f}".format)).to_csv(file := tmp_path / "a.csv", index=False)
    uri = logged_from_code("1 / (1 + 2.7 ** (model_input['x'].to_numpy() / 1000))", tmp_path)

    new, _ = scored_file(file, str(uri), ReadingSpec(positive="0"), None)

    assert new.dataset.frame["score"].tolist() == pytest.approx(1 / (1 + 2.7 ** (frame["x"] / 1e3)))
