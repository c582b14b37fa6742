"""A database of finished runs to compare, which is made once and copied for each test."""

from types import SimpleNamespace

import pytest

from demur.accounts.sign_in import host_administrator
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import create_profile
from demur.profiles.requests import ProfileSpec
from demur.retraining.decisions import retrain
from demur.retraining.requests import ReasonSpec
from demur.serving.labels import label
from demur.serving.predictions import predict_many
from tests.comparison.examples import COSTS, FORMULA, REFINED, SCRIPT, weighted_groups
from tests.support.data import CHEAP_REVIEW, finished_run, work
from tests.support.serving import deployed, fresh_cases


def _fill(admin):
    made = SimpleNamespace()
    made.first = finished_run(admin, profiles=(DEFAULT_UTILITIES, CHEAP_REVIEW), name=SCRIPT)
    made.same_rows = finished_run(admin, name=FORMULA, gate="threshold")
    made.other_split = finished_run(admin, gate="none", seed=1)
    made.weighted = finished_run(
        admin,
        weighted_groups(),
        profiles=(DEFAULT_UTILITIES, REFINED),
        name="plots",
        gate="threshold",
        weight_column="weight",
        group_column="plot",
    )
    made.costs = create_profile(admin, ProfileSpec(name=SCRIPT, costs=COSTS))
    deployed(admin, made.first.models[0], name=FORMULA)
    cases, truth = fresh_cases(400)
    predict_many(admin, FORMULA, cases)
    label(admin, FORMULA, truth.items())
    work(admin.db)
    made.event_id = retrain(admin, FORMULA, ReasonSpec()).id
    work(admin.db)
    return made


@pytest.fixture(scope="session")
def compared(server, tmp_path_factory):
    """The runs, a profile of costs and an event."""
    with server.database(tmp_path_factory.mktemp("home")) as original:
        made = _fill(host_administrator(original))
        made.template = original.engine.url.database
        original.close()
        yield made


@pytest.fixture
def db(server, tmp_path, compared):
    with server.database(tmp_path / "home", compared.template) as database:
        yield database
