"""`demur deploy`, `predict`, `label` and `status`, with a real worker and MLflow."""

import re

import pandas as pd
import pytest

from demur.serving.figures import get_status
from demur.serving.predictions import predict
from demur.serving.settling import backlog_span
from tests.support.data import blobs
from tests.support.host import eventually
from tests.support.serving import deployed, fresh_cases


def test_from_a_run_to_its_realised_gain(host, demur, admin, run, tmp_path):
    deployed(admin, run.models[0], "singles")
    predict(admin, "singles", fresh_cases(1)[0][0])
    host.spawn("worker")  # Early, so that it starts up while this process imports MLflow.
    from mlflow import MlflowClient, pyfunc

    cases, answers, labels = (tmp_path / f"{name}.csv" for name in ("cases", "answers", "labels"))
    frame = blobs(80, seed=1).assign(Ticket=[f"{number:03}" for number in range(80)])
    frame.drop(columns="label").iloc[:, ::-1].to_csv(cases, index=False, sep=";", decimal=",")
    frame.rename(columns={"Ticket": "id"}).to_csv(labels, columns=["id", "label"], index=False)
    assert "Its profiles are 'Cautious'" in demur("deploy", 1, "a", "--profile", "b", status=2)
    assert "no deployment named 'trees'" in demur("status", "trees", status=2)

    assert eventually(lambda: not backlog_span(admin, "singles", "predictions"))  # By its sweep.

    name = "it's: trees@1"
    assert "as its version 1" in demur("deploy", run.id, name)
    made = demur("deploy", run.id, name, "--profile", run.models[1].profile, "--json")
    assert (made["version"], made["mirrored_version"]) == (2, 2)
    assert "no folder" in demur("predict", name, cases, "--output", cases / "a.csv", status=2)
    demur("predict", name, cases, "--id", "ticket", "--output", answers)
    assert "unknown" in demur("status", name)
    assert demur("label", name, labels, "--json")["new"] == 80
    assert get_status(admin, name).labelled == 80

    written = pd.read_csv(answers, dtype=str)
    assert written["id"].tolist() == frame["Ticket"].tolist()
    rejected = written["rejected"].map({"true": True, "false": False})
    assert written["answer"].isna().tolist() == rejected.tolist()
    earned = (written["predicted"] == frame["label"]).map({True: -0.2, False: 0.8}) * rejected
    status = demur("status", name, "--json")
    assert (status["predictions"], status["labelled"]) == (80, 80)
    assert status["net_gain"]["realised"] == pytest.approx(earned.mean())
    shown = demur("status", name)
    assert re.search(
        rf"Realised net gain {earned.mean():.4f} .* Verdict on rejecting alone: \w+\.\n", shown
    )
    assert re.search(r"rejected cases labelled +100.0%", shown)

    client = MlflowClient(*[admin.db.sibling("mlflow")] * 2)
    champion = client.get_model_version_by_alias("Default.it(27)s(3a) trees(40)1", "champion")
    assert int(champion.version) == 2
    served = pyfunc.load_model(champion.source).predict(frame)
    assert served["rejected"].tolist() == rejected.tolist()
