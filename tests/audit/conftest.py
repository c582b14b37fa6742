"""One record, built once, of which each test here gets a copy as its `db`."""

import pytest

from demur.accounts.sign_in import host_administrator
from demur.method.utilities import DEFAULT_UTILITIES
from demur.runs.runs import get_run
from demur.serving.labels import label
from demur.serving.predictions import predict_many
from tests.audit.tampering import HOSTILE
from tests.support.data import CHEAP_REVIEW, blobs, finished_run, work
from tests.support.database import add_user
from tests.support.serving import deployed, fresh_cases

CLASSES = ("=1+1", "<script>alert(1)</script>")


@pytest.fixture(scope="package")
def recorded(server, tmp_path_factory):
    """Run 1, with models 1 and 2; deployment 1, which served both; 20 sealed, labelled cases."""
    with server.database(tmp_path_factory.mktemp("recorded")) as db:
        admin = host_administrator(db)
        profiles = DEFAULT_UTILITIES, CHEAP_REVIEW
        run = finished_run(admin, blobs(classes=CLASSES), profiles, name=HOSTILE)
        deployed(admin, run.models[0])
        cases, labels = fresh_cases(20, frame=blobs(20, classes=CLASSES, seed=1))
        predict_many(admin, "trees", cases)
        label(admin, "trees", labels.items())
        deployed(admin, run.models[1])
        work(db)
        db.close()
        yield db.engine.url.database


@pytest.fixture
def db(server, recorded, tmp_path):
    with server.database(tmp_path / "home", template=recorded) as database:
        yield database


@pytest.fixture
def run(admin):
    return get_run(admin, 1)


@pytest.fixture
def auditor(db):
    return add_user(db, "auditor@example.org", "auditor")


@pytest.fixture
def outsider(db):
    return add_user(db, "member@example.org", team="Others")
