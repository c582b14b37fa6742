"""Switching a deployment's model: consent where callers may break, and figures kept apart."""

import numpy as np
import pytest

from demur.audit.integrity import examine
from demur.datasets.datasets import read_upload
from demur.errors import ConflictError, InputError
from demur.experiment.spec import ExperimentSpec
from demur.files.spec import ReadingSpec
from demur.method.model_file import load_model
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import typed_profile
from demur.registry import _load_pyfunc
from demur.runs.models import get_model_file
from demur.runs.runs import get_run
from demur.runs.submission import submit_file
from demur.serving.deployments import deploy, get_deployment
from demur.serving.figures import get_status
from demur.serving.labels import label
from demur.serving.predictions import predict, predict_many
from demur.serving.requests import CaseSpec, DeploymentSpec
from tests.experiment.tables import probabilities
from tests.support.data import blobs, finished_run, work
from tests.support.forms import form_with
from tests.support.reading_pages import csv_rows, words
from tests.support.serving import deployed, fresh_cases
from tests.support.site import page_client


def model_of(admin, frame, **options):
    return finished_run(admin, frame, gate="threshold", classifier="logistic", **options).models[0]


def send(admin, count, start=0):
    specs, truth = fresh_cases(count, start)
    answers = predict_many(admin, "trees", specs)
    label(admin, "trees", truth.items())
    work(admin.db)
    return answers, truth


@pytest.mark.parametrize(
    ("frame", "told"),
    [
        (blobs(classes=("ash", "birch", "oak")), "never answers 'cedar'; it can also answer 'oak'"),
        (blobs(features=5), "columns that callers do not send, 'x4'"),
        (blobs().assign(x0=lambda f: np.where(f.x0 > 0, "hi", "lo")), "kind of value in 'x0'"),
    ],
    ids=["classes", "columns", "kinds"],
)
def test_other_classes_or_inputs_need_consent(admin, frame, told):
    deployed(admin, model_of(admin, blobs()))
    other = model_of(admin, frame)

    with pytest.raises(ConflictError, match=told):
        deployed(admin, other)
    assert get_deployment(admin, "trees").version == 1
    assert deployed(admin, other, allow_incompatible=True).version == 2


def test_a_column_that_callers_send_already_needs_none(admin):
    deployed(admin, model_of(admin, blobs().drop(columns="x3")))
    send(admin, 5)
    assert deployed(admin, model_of(admin, blobs())).version == 2


def test_the_form_asks_for_consent_only_when_it_is_needed(admin, pages):
    deployed(admin, model_of(admin, blobs()))
    other = model_of(admin, blobs(features=5))
    form = form_with(pages, f"/deployments/new?model_id={other.id}", "Deploy")
    assert "allow_incompatible" not in form.fields

    refused = form.send(name="trees")
    assert (refused.status_code, "may break the callers" in refused.text) == (409, True)
    form_with(pages, refused, "Deploy").send(allow_incompatible="true")
    assert get_deployment(admin, "trees").version == 2


def test_each_figure_names_its_version_and_its_cases(admin, pages):
    deployed(admin, finished_run(admin, gate="none").models[0])
    send(admin, 90)
    deployed(admin, live := model_of(admin, blobs()))
    send(admin, 40, start=90)

    found, said = get_status(admin, "trees"), words(pages.get("/deployments/1"))
    delivered = DEFAULT_UTILITIES.delivered(**dict(found.live.counts))
    assert (found.live.predictions, found.predictions) == (40, 130)
    assert found.live.delivered.realised == pytest.approx(delivered)
    assert (
        f"Version 2 (run {live.run_id}, under Cautious), on the 40 cases that it has answered"
        in said
    )
    assert f"It has delivered {delivered:.3f} per case" in said
    assert "All versions together" in said


def test_a_voting_deployment_is_valued_by_the_answers_that_it_gave(admin):
    deployed(admin, model_of(admin, blobs(), vote_window=5))
    answers, truth = send(admin, 120)

    found = get_status(admin, "trees")
    given = [0.85 / 1.5 if a.answer is None else float(a.answer == truth[a.id]) for a in answers]
    assert found.delivered.realised == pytest.approx(np.mean(given))
    assert found.delivered.realised < DEFAULT_UTILITIES.delivered(**dict(found.counts)) - 0.05
    assert examine(admin.db, None).findings == []


@pytest.mark.parametrize(
    ("scale", "written"), [("logits", lambda p: np.log(p) + 3), ("percentages", lambda p: 100 * p)]
)
def test_a_downloaded_model_takes_outputs_as_its_run_did(admin, pages, tmp_path, scale, written):
    frame = probabilities().frame
    proba, ids = frame.drop(columns="label"), [f"ticket-{n}" for n in range(len(frame))]
    content = written(proba).assign(id=ids, label=frame["label"]).to_csv(index=False).encode()
    new = read_upload(admin.db.settings, content, "outputs.csv", ReadingSpec(scale=scale))
    spec = ExperimentSpec(gate="threshold")
    run_id = submit_file(admin, new, [typed_profile(DEFAULT_UTILITIES)], spec)
    work(admin.db)
    (model,) = get_run(admin, run_id).models
    (file := tmp_path / "model.demur").write_bytes(get_model_file(admin, model.id))

    stored = csv_rows(pages.get(f"/models/{model.id}/cases.csv"))
    rows, scores = [int(c["row"]) - 1 for c in stored], [float(c["score"]) for c in stored]
    assert [case["id"] for case in stored] == [ids[row] for row in rows]
    for answer in (load_model(file.read_bytes()).decide, _load_pyfunc(str(file)).predict):
        assert answer(written(proba).iloc[rows])["score"].tolist() == pytest.approx(scores)
        assert answer(written(proba).iloc[rows[:1]])["score"].item() == pytest.approx(scores[0])
        assert answer(proba.iloc[rows])["score"].tolist() == pytest.approx(scores)
    deployed(admin, model)
    served = predict(admin, "trees", CaseSpec(id="c", inputs=proba.iloc[rows[0]].to_dict()))
    assert served.score == pytest.approx(scores[0])
    if scale == "logits":
        with pytest.raises(InputError, match="either logits or probabilities"):
            load_model(file.read_bytes()).decide(proba[:1].round(3))


def test_the_deploy_form_does_not_replace_a_model_that_its_sender_never_saw(world):
    member = world.callers["member"]
    pages, name = page_client(world.app, member), get_deployment(member, 1).name
    form = form_with(pages, "/deployments/new?model_id=1", "Deploy")
    deploy(member, DeploymentSpec(model_id=2, name=name))

    refused = form.send(name=name, model_id="1")
    assert (refused.status_code, get_deployment(member, 1).version) == (409, 2)
    assert f"Version of {name.lower()} in default 1 2" in words(refused)
    form_with(pages, "/deployments/new?model_id=1", "Deploy").send(name=name, model_id="1")
    assert get_deployment(member, 1).version == 3


def test_a_name_that_would_pass_for_another_deployments_is_refused(world):
    member = world.callers["member"]
    twin = get_deployment(member, 1).name + "\N{ZERO WIDTH SPACE}"
    with pytest.raises(ConflictError, match="looks the same as that of the deployment"):
        deploy(member, DeploymentSpec(model_id=1, name=twin))
