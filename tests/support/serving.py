"""A deployment, and cases to send to it."""

import pytest

from demur.serving.deployments import deploy
from demur.serving.live import stored_model
from demur.serving.requests import CaseSpec, DeploymentSpec
from tests.support.data import blobs


def deployed(caller, model, name="trees", **spec):
    return deploy(caller, DeploymentSpec(model_id=model.id, name=name, **spec))


def loaded(db, model):
    """A stored model as the library has it."""
    with db.transaction() as session:
        return stored_model(session, model.model_blob)


def fresh_cases(count, start=0, frame=None, **fields):
    """Cases that no run has seen, with ids from c`start` on, and each id's true label."""
    frame = blobs(count, seed=start + 1) if frame is None else frame
    ids = [f"c{start + number}" for number in range(count)]
    rows = frame.drop(columns="label").to_dict("records")
    specs = [CaseSpec(id=key, inputs=row, **fields) for key, row in zip(ids, rows, strict=True)]
    return specs, dict(zip(ids, frame["label"], strict=True))


@pytest.fixture
def deployment(admin, run):
    """The first model of `run`, served as "trees"."""
    return deployed(admin, run.models[0])
