"""The usual stream is set up once, and each test that asks for it gets a copy of its database."""

from copy import copy

import pytest

from demur.accounts.sign_in import host_administrator
from tests.support.retraining import Stream


@pytest.fixture(scope="session")
def first_stream(server, tmp_path_factory):
    with server.database(tmp_path_factory.mktemp("retraining")) as db:
        stream = Stream(host_administrator(db))
        db.close()
        yield stream


@pytest.fixture
def db(request, server, first_stream, tmp_path):
    template = first_stream.db.engine.url.database if "stream" in request.fixturenames else "demur"
    with server.database(tmp_path / "home", template) as database:
        yield database


@pytest.fixture
def stream(admin, first_stream):
    """A deployment with no policy and no cases yet."""
    stream = copy(first_stream)
    stream.caller, stream.db = admin, admin.db
    return stream
