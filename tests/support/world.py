"""An installation with one of everything, each with the id 1, and the address of every route."""

from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from demur.accounts.sign_in import host_administrator
from demur.method.utilities import DEFAULT_UTILITIES
from tests.support.data import CHEAP_REVIEW, blobs, work
from tests.support.database import add_user
from tests.support.retraining import Stream
from tests.support.site import make_app, token_for

PRIVATE = "<script>alert('private')</script>"
"""The name of the first team's datasets, runs, studies and first class."""

PATH_VALUES = {
    "deployment": "1",
    "ending": ".css",
    "estimator": "resubstitution",
    "filename": "demur.css",
    "secret": "a-guess",
    "things": "runs",
    "upload_id": "0" * 32,
}
QUERIES = {
    "api_comparison.export_comparison": {"run": 1},
    "api_comparison.export_reranking": {"profile_id": 1, "search_id": 2},
    "api_comparison.get_comparison": {"run": 1, "event": 1},
    "api_comparison.get_reranking": {"profile_id": 1, "search_id": 2},
    "api_comparison.get_shared_features": {"profile_id": 1, "search_id": 2},
    "compare.features_chart": {"search_id": 2},
    "compare.gains_chart": {"run": 1},
    "compare.index": {"run": [1, 2], "event": 1, "sweep": 1},
    "compare.rerank": {"search_id": 2, "profile_id": 2},
    "deployments.new": {"model_id": 1},
    "experiments.new": {"clone": 1},
    "new_sweep.form": {"clone": 1},
    "new_sweep.start": {"dataset_id": 1},
    "profiles.new": {"like": 1},
    "studies.new": {"dataset_id": 1},
}
"""What a route needs besides its path, to show something of the first team's."""


@pytest.fixture(scope="session")
def world_template(server, tmp_path_factory):
    with server.database(tmp_path_factory.mktemp("world")) as db:
        furnish(db)
        db.close()
        yield db.engine.url.database


def in_wards(frame):
    return frame.assign(ward=frame["x0"].gt(0).map({True: PRIVATE, False: "=east"}))


def furnish(db):
    """A deployment that has been retrained, then whatever each subject's `furnish.py` adds."""
    member, classes = add_user(db, "member"), (PRIVATE, "=1+1", "UNKNOWN")
    token_for(member)
    profiles = (DEFAULT_UTILITIES, CHEAP_REVIEW)
    stream = Stream(
        member,
        in_wards(blobs(classes=classes)),
        name=PRIVATE,
        gate="bayes",
        gate_search="greedy-forward",
        profiles=profiles,
        max_rejected=0.3,
        by="ward",
    )
    stream.send(in_wards(blobs(250, classes=classes, seed=1)), lambda _, row: row % 10)
    stream.policy()
    stream.retrain()
    for path in sorted(Path(__file__).parents[1].glob("*/furnish.py"), reverse=True):
        import_module(f"tests.{path.parent.name}.furnish").furnish(member)
    work(db)


@pytest.fixture
def world(server, world_template, tmp_path, lasting_home):
    """A copy of it, with its application and a caller of each role."""
    with server.database(tmp_path / "home", world_template) as db:
        callers = {
            "administrator": host_administrator(db),
            "member": add_user(db, "colleague"),
            "outsider": add_user(db, "outsider", team="Another"),
            "reviewer": add_user(db, "reviewer", "reviewer"),
            "other reviewer": add_user(db, "other reviewer", "reviewer", team="Another"),
            "auditor": add_user(db, "auditor", "auditor"),
        }
        yield SimpleNamespace(db=db, app=make_app(db, lasting_home), callers=callers)


def routes(app):
    """Each endpoint and method of the URL map, with an address that reaches it."""
    adapter = app.url_map.bind("localhost")
    for rule in app.url_map.iter_rules():
        values = {name: PATH_VALUES.get(name, 1) for name in rule.arguments}
        values |= QUERIES.get(rule.endpoint, {})
        if rule.endpoint in ("api_audit.list_live_models", "api_retraining.live_at"):
            values["at"] = datetime.now(UTC).isoformat()
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"}):
            address = adapter.build(rule.endpoint, values, method)
            yield SimpleNamespace(
                endpoint=rule.endpoint,
                method=method,
                address=address,
                names_something=bool(values.keys() - {"at"}),
                is_api=address.startswith("/api/v1/"),
            )


def marked(app, mark):
    """The endpoints whose views have this mark."""
    return {name for name, view in app.view_functions.items() if mark in vars(view)}
