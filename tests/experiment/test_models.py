import io
import json
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from demur.errors import InputError
from demur.experiment.run import rescore
from demur.experiment.scoring import SCORED_COLUMNS
from demur.experiment.spec import ExperimentSpec
from demur.experiment.splitting import make_split
from demur.method.model_file import dump_model, load_model
from tests.experiment.tables import dataset_of, features, probabilities, run
from tests.support.data import count_outcomes


def probabilities_with_inputs():
    return dataset_of(probabilities(300).frame.join(features().frame[["x", "colour"]]))


KINDS = [
    *(
        (features, {"gate": gate})
        for gate in ("none", "threshold", "class-threshold", "bayes", "logistic", "boosted")
    ),
    (features, {"classifier": "logistic", "gate": "threshold", "vote_window": 3}),
    (features, {"classifier": "boosted", "gate": "threshold"}),
    (features, {"protocol": "nested", "gate": "threshold"}),
    (features, {"protocol": "paper", "gate": "bayes"}),
    (probabilities, {"gate": "bayes", "second_level": "tp=1,fn=0.6,fp=0,tn=1"}),
    (probabilities_with_inputs, {"gate": "logistic"}),
]


@pytest.fixture(scope="module")
def saved():
    result = run(features(), gate="bayes")
    return result, dump_model(result.model)


def rewritten(data, name, content):
    file = io.BytesIO()
    with ZipFile(io.BytesIO(data)) as old, ZipFile(file, "w") as new:
        for member in old.namelist():
            new.writestr(member, content if member == name else old.read(member))
    return file.getvalue()


@pytest.mark.parametrize(("make", "options"), KINDS)
def test_a_saved_model_gives_exactly_the_reported_answers(make, options):
    dataset, spec = make(), ExperimentSpec(folds=3, **options)
    split = make_split(dataset, spec)
    result = run(dataset, split=split, **options)
    data = dump_model(result.model)
    model = load_model(data)
    assert dump_model(model) == data
    replayed = rescore(model, dataset, split, spec)
    pd.testing.assert_frame_equal(replayed[SCORED_COLUMNS], result.scored, check_exact=True)
    report = result.report
    single = report.voting.counts_without if report.voting else report.counts
    assert count_outcomes(replayed, dataset) == single

    needed = dataset.frame[[column.name for column in model.inputs][::-1]].head(40)
    together = model.decide(dataset.frame.head(40))
    pd.testing.assert_frame_equal(model.decide(needed), together, check_exact=True)
    alone = pd.DataFrame([model.decide_cases([case])[0] for case in needed.to_dict("records")])
    pd.testing.assert_frame_equal(alone[together.columns], together, check_exact=True)
    assert model.decide(needed.head(0)).empty


def test_a_new_process_gives_the_same_answers(saved, tmp_path):
    result, data = saved
    (tmp_path / "model").write_bytes(data)
    features().frame.iloc[result.scored["row"]].to_parquet(tmp_path / "rows")
    script = (
        "import pandas, pathlib; from demur.method.model_file import load_model;"
        "model = load_model(pathlib.Path('model').read_bytes());"
        "model.decide(pandas.read_parquet('rows')).to_parquet('answers')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    answers = pd.read_parquet(tmp_path / "answers").reset_index(drop=True)
    assert answers.drop(columns="answer").equals(result.scored.drop(columns="row"))


def test_only_rejections_have_drivers_strongest_first(saved):
    decided = pd.DataFrame(saved[0].model.decide_cases(features().frame.to_dict("records")))
    assert (decided["reasons"].map(bool) == decided["rejected"]).all()
    assert not decided["drivers"][~decided["rejected"]].any()
    pushes = [list(drivers.values()) for drivers in decided["drivers"][decided["rejected"]]]
    assert pushes
    assert all(p and p == sorted(p, reverse=True) and p[-1] > 0 for p in pushes)


def test_a_missing_column_is_named(saved):
    with pytest.raises(InputError, match="needs the columns 'x'"):
        saved[0].model.decide(features().frame.drop(columns="x"))


def test_a_newer_damaged_or_pickled_file_is_refused(saved):
    data, pickled = saved[1], io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    with pytest.raises(InputError, match="Upgrade Demur"):
        load_model(rewritten(data, "model.json", json.dumps({"format_version": 99})))
    for bad in (b"", data[:200], rewritten(data, "0.npy", pickled.getvalue())):
        with pytest.raises(InputError, match="damaged"):
            load_model(bad)
