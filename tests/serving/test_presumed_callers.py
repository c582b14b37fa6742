import pytest
from sqlalchemy import text

from tests.support.database import add_user
from tests.support.serving import fresh_cases
from tests.support.site import api_client


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ("UPDATE api_tokens SET revoked_at = now()", 401),
        ("UPDATE users SET active = false WHERE id > 1", 401),
        ("UPDATE users SET role = 'auditor' WHERE id > 1", 403),
        ("DELETE FROM memberships WHERE user_id > 1", 403),
    ],
)
def test_a_loss_of_access_stops_the_very_next_prediction(db, app, deployment, change, status):
    api = api_client(app, add_user(db, "service"))
    *earlier, last = (case.model_dump(mode="json") for case in fresh_cases(4)[0])
    path = "/api/v1/deployments/trees/predict"
    assert [api.post(path, json=case).status_code for case in earlier] == [200] * 3

    with db.transaction() as session:
        session.execute(text(change))

    assert [api.post(path, json=case).status_code for case in (last, earlier[0])] == [status] * 2
    with db.transaction() as session:
        assert session.scalar(text("SELECT count(*) FROM predictions")) == 3
