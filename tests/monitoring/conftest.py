"""The runs that these tests deploy are made once, and each test gets a copy of their database."""

import pytest

from demur.accounts.sign_in import host_administrator
from demur.runs.runs import get_run
from tests.support.monitoring import Desk, claims_run


@pytest.fixture(scope="session")
def claims_template(server, tmp_path_factory):
    with server.database(tmp_path_factory.mktemp("monitoring")) as db:
        admin = host_administrator(db)
        claims_run(admin)
        claims_run(admin, max_rejected=0.05, max_error=0.25, upstream_version="v1", by="channel")
        db.close()
        yield db.engine.url.database


@pytest.fixture
def db(server, claims_template, tmp_path):
    with server.database(tmp_path / "home", claims_template) as database:
        yield database


@pytest.fixture
def desk(admin):
    return Desk(admin, get_run(admin, 1))


@pytest.fixture
def limited(admin):
    """Its run has both limits, reports by channel, and names its upstream version."""
    return Desk(admin, get_run(admin, 2))
