"""A deployment with cases waiting is made once, and each test gets a copy of its database."""

import pytest

from demur.accounts.sign_in import host_administrator
from demur.serving.predictions import predict_many
from tests.reviewing.cases import in_wards
from tests.support.data import blobs, finished_run, work
from tests.support.database import add_user
from tests.support.serving import deployed, fresh_cases


@pytest.fixture(scope="session")
def queue_template(server, tmp_path_factory):
    with server.database(tmp_path_factory.mktemp("reviewing")) as db:
        admin = host_administrator(db)
        run = finished_run(admin, in_wards(blobs()), gate="threshold", folds=3, by="ward")
        deployed(admin, run.models[0], spot_checks=0.7)
        predict_many(admin, 1, fresh_cases(80, frame=in_wards(blobs(80, seed=1)))[0])
        work(db)
        db.close()
        yield db.engine.url.database


@pytest.fixture
def db(server, queue_template, tmp_path):
    with server.database(tmp_path / "home", queue_template) as database:
        yield database


@pytest.fixture
def first(db):
    return add_user(db, "first", "reviewer")


@pytest.fixture
def second(db):
    return add_user(db, "second", "reviewer")
