"""No secret reaches a log or a page by way of an error, and no data another team."""

import sys
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from demur.accounts import sign_in
from demur.runs.mirror import MlflowError, registry_session


def test_an_error_of_mlflow_is_told_without_the_password_in_its_address(db, monkeypatch):
    def refuse(uri):
        raise OSError(f"API request to {uri}/api failed")

    monkeypatch.setitem(sys.modules, "demur.registry.client", SimpleNamespace(Registry=refuse))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://team:s3cr@t@127.0.0.1:5000")

    with pytest.raises(MlflowError) as told, registry_session(db):
        pass
    assert str(told.value).endswith("API request to http://127.0.0.1:5000/api failed")
    assert (told.value.__cause__, told.value.__suppress_context__) == (None, True)


def test_a_failure_behind_a_sign_in_link_is_logged_by_its_route(app, monkeypatch, caplog):
    monkeypatch.setattr(sign_in, "invitee", lambda *_: 1 / 0)
    app.config["PROPAGATE_EXCEPTIONS"] = False

    with capture_logs() as lines:
        assert app.test_client().get("/sign-in/s3cret").status_code == 500

    assert (lines[0]["event"], lines[0]["route"]) == ("request failed", "/sign-in/<secret>")
    assert "s3cret" not in f"{lines} {caplog.text}"


@pytest.mark.parametrize(("team", "status"), [("1", 200), ("2", 404), ("one", 404)])
def test_a_call_for_an_unknown_team_is_never_served_in_another(api, team, status):
    assert api.get("/api/v1/me", headers={"Demur-Team": team}).status_code == status
