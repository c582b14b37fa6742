import pytest

from demur.notifications.messages import Message, notify
from tests.support.receivers import http_server, mail_server


@pytest.fixture
def hook():
    with http_server() as server:
        yield server


@pytest.fixture
def mail():
    with mail_server() as server:
        yield server


@pytest.fixture
def tell(db):
    """Queues a message with each of these titles."""

    def queue(*titles, body="Errors rose.", team_id=1, data=None):
        with db.transaction() as session:
            for title in titles:
                message = Message("alert.opened", team_id, title, body, "/alerts/3", data or {})
                notify(session, message)

    return queue
