"""The run that these tests deploy is made once, and each test gets a copy of its database."""

import pytest

from demur.accounts.sign_in import host_administrator
from demur.method.utilities import DEFAULT_UTILITIES
from demur.runs.runs import get_run
from tests.support.data import CHEAP_REVIEW, finished_run


@pytest.fixture(scope="session")
def run_template(server, tmp_path_factory):
    with server.database(tmp_path_factory.mktemp("serving")) as db:
        finished_run(host_administrator(db), profiles=(DEFAULT_UTILITIES, CHEAP_REVIEW))
        db.close()
        yield db.engine.url.database


@pytest.fixture
def db(server, run_template, tmp_path):
    with server.database(tmp_path / "home", run_template) as database:
        yield database


@pytest.fixture
def run(admin):
    return get_run(admin, 1)
