"""A retrained deployment with two marked people, of which each test gets a copy as its `db`."""

import numpy as np
import pytest

from demur.accounts.sign_in import host_administrator
from tests.erasure.people import CASE, ROW, people
from tests.support.retraining import Stream


@pytest.fixture(scope="package")
def retrained(server, tmp_path_factory):
    """Run 2 is on dataset 2, the snapshot. Every tenth case has no label."""
    with server.database(tmp_path_factory.mktemp("retrained")) as db:
        table = people(300, marked=(ROW, 0))
        table.insert(0, "id", np.where(table.index == 0, f"{ROW}-id", table.index + 1))
        stream = Stream(host_administrator(db), table, classifier="naive-bayes", by="ward")
        stream.send(people(250, seed=1, marked=(CASE, 3)), lambda _, row: row % 10)
        stream.policy()
        stream.retrain()
        db.close()
        yield db.engine.url.database


@pytest.fixture
def db(server, retrained, tmp_path):
    with server.database(tmp_path / "home", template=retrained) as database:
        yield database
