"""Messages reach real servers on loopback, whatever those do in between."""

from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import text

from demur.notifications.destinations import get_destination, remove_destination
from demur.notifications.messages import Message, has_untried, notify
from demur.operations.workers import queue_state, retry_job
from demur.serving.jobs import SWEEP_BACKLOG
from demur.store.database import Database
from demur.store.queue import enqueue
from tests.support.database import add_user
from tests.support.host import eventually
from tests.support.receivers import TOKEN, add, deliver, http_server


def sql(db, statement):
    with db.transaction() as session:
        result = session.execute(text(statement))
        return result.scalars().all() if result.returns_rows else None


def retry(db):
    sql(db, "UPDATE procrastinate_jobs SET scheduled_at = NULL")
    deliver(db)


def titles(hook):
    return [message["title"] for message in hook.messages]


@pytest.fixture(autouse=True)
def retries_wait(db):
    """A retry runs only when a test makes it due, however slow the host is."""
    sql(
        db,
        """CREATE FUNCTION postpone() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN NEW.scheduled_at = NEW.scheduled_at + '1 day'; RETURN NEW; END $$;
        CREATE TRIGGER postpone BEFORE INSERT ON procrastinate_jobs
        FOR EACH ROW WHEN (NEW.task_name = 'retry_delivery') EXECUTE FUNCTION postpone()""",
    )


def test_a_webhook_is_signed_and_links_to_the_public_address(admin, db, hook, tell):
    add(admin, hook.address, hook.secret)
    tell("Drift\nin <café>", data={"at": datetime(2026, 1, 2, tzinfo=UTC), "rate": float("nan")})
    assert has_untried(db)
    assert hook.requests == []

    settings = db.settings.model_copy(update={"public_url": "https://demur.example.org/"})
    with closing(Database(db.url, settings)) as public:
        deliver(public)

    (request,) = hook.requests
    message = request.verified()
    assert datetime.fromisoformat(message.pop("timestamp")) < datetime.now(UTC)
    assert message == {
        "id": request.headers["webhook-id"],
        "type": "alert.opened",
        "title": "Drift\nin <café>",
        "text": "Errors rose.",
        "link": "https://demur.example.org/alerts/3",
        "data": {"at": "2026-01-02T00:00:00Z", "rate": None},
    }
    assert not has_untried(db)
    assert get_destination(admin, 1).last_success_at


def test_only_a_committed_message_is_queued_and_only_for_its_teams_destinations(
    admin, db, hook, tell
):
    other = add_user(db, "outsider", team="Another").team_id
    for name, team_id in (("all", None), ("first", 1), ("removed", None)):
        add(admin, hook.address, hook.secret, name, team_id=team_id)
    remove_destination(admin, "removed")
    with db.transaction() as session:
        notify(session, Message("alert.opened", 1, "Undone", "", "/", {}))
        session.rollback()
    tell("For the first")
    tell("For the other", team_id=other)

    assert sql(db, "SELECT destination_id FROM deliveries ORDER BY id") == [1, 2, 1]


def test_mail_is_plain_text_and_a_title_adds_no_header(admin, db, mail, tell):
    add(admin, mail.address)
    tell("Café\r\nBcc: thief@example.org\u2028X: y", body="<b>bold</b>\n.\na_b@example.org\0")
    deliver(db)

    (message,) = mail.messages
    assert message["Subject"] == "Café Bcc: thief@example.org X: y"
    assert (mail.recipients, message["Bcc"]) == (["ops@example.org"], None)
    assert [part.get_content_type() for part in message.walk()] == ["text/plain"]
    lines = ["<b>bold</b>", ".", "a_b@example.org", "", "/alerts/3"]
    assert message.get_content().splitlines() == lines


def test_chat_gets_no_mention_or_markup_and_a_long_text_keeps_its_link(admin, db, hook, tell):
    add(admin, hook.chat_address)
    tell("@all <!channel>", body="# Big\n**b** [here](http://127.0.0.1) @everyone" + " x" * 5000)
    deliver(db)

    sent = hook.messages[0]["text"]
    for acting in ("@all", "@everyone", "<", "](", "**", "\n#"):
        assert acting not in sent
    read = sent.replace("\u200b", "").replace("\\", "")
    assert "# Big\n**b** [here](http://127.0.0.1) @everyone" in read
    assert sent.endswith("…\n\n/alerts/3")
    assert len(sent) <= 4000


def test_a_receiver_that_was_down_gets_everything_in_order(admin, db, tell):
    with http_server(down=True) as hook:
        add(admin, hook.address, hook.secret)
        tell("one", "two", "three")
        deliver(db)
        down = get_destination(admin, 1)
        assert (down.state, down.waiting) == ("failing", 3)
        assert down.last_error == "The connection was refused."
        assert not has_untried(db)

        sql(db, "UPDATE deliveries SET attempts = 5000 WHERE id = 1")
        tell("four")
        deliver(db)
        _, last = queue_state(admin).jobs
        assert 590 < (last.due_at - datetime.now(UTC)).seconds <= 600

        hook.start()
        retry_job(admin, last.id)
        deliver(db)
        retry(db)

    assert titles(hook) == ["one", "two", "three", "four"]
    assert (get_destination(admin, 1).state, queue_state(admin).jobs) == ("idle", [])


def test_a_message_that_is_always_refused_lets_later_ones_pass_and_is_kept(
    admin, db, hook, tell, monkeypatch
):
    monkeypatch.setattr("demur.notifications.delivery.REFUSALS_BEFORE_PASSING", 2)
    hook.status = lambda request: 500 if request.json["title"] == "bad" else 204
    add(admin, hook.address, hook.secret)
    tell("bad", "good")
    deliver(db)
    assert titles(hook) == []

    retry(db)
    stuck = get_destination(admin, 1)
    assert (titles(hook), stuck.waiting) == (["good"], 1)
    assert stuck.last_error == "The receiver answered with status 500."

    hook.status = lambda request: 200
    retry(db)
    assert titles(hook) == ["good", "bad"]
    ids = [r.headers["webhook-id"] for r in hook.requests if r.verified()["title"] == "bad"]
    assert (len(ids), len(set(ids))) == (3, 1)


def test_no_redirect_is_followed(admin, db, hook, tell):
    hook.status = lambda request: 302
    add(admin, hook.address, hook.secret, "webhook")
    add(admin, hook.chat_address, name="chat")
    tell("one")
    deliver(db)

    assert len(hook.requests) == 2
    for name in ("webhook", "chat"):
        assert "redirects, with status 302" in get_destination(admin, name).last_error


def test_an_answer_that_trickles_is_cut_off_at_the_deadline(admin, db, hook, tell, monkeypatch):
    monkeypatch.setattr("demur.notifications.sender.DEADLINE_SECONDS", 1.5)
    hook.answering.clear()
    add(admin, hook.address, hook.secret)
    tell("one")
    deliver(db)

    slow = get_destination(admin, 1)
    assert (slow.waiting, slow.last_error) == (1, "The receiver did not answer in time.")


def test_old_deliveries_are_pruned_and_a_long_round_goes_on_in_a_new_job(
    admin, db, hook, tell, monkeypatch
):
    monkeypatch.setattr("demur.notifications.delivery._ROUND_SECONDS", 0)
    add(admin, hook.address, hook.secret)
    tell("old", "one", "two")
    sql(db, "UPDATE deliveries SET delivered_at = now() - interval '5 weeks' WHERE id = 1")
    sql(db, "DELETE FROM procrastinate_jobs WHERE id > (SELECT min(id) FROM procrastinate_jobs)")
    deliver(db)

    assert titles(hook) == ["one", "two"]
    assert sql(db, "SELECT id FROM deliveries ORDER BY id") == [2, 3]


@pytest.mark.slow
def test_slow_receivers_hold_up_neither_other_destinations_nor_other_work(
    admin, db, host, hook, tell
):
    with http_server() as slow:
        slow.answering.clear()
        for number in range(6):  # As many as asyncio's own threads on two cores.
            add(admin, slow.address, slow.secret, f"slow {number}")
        add(admin, hook.address, hook.secret, "quick")
        tell("one")
        worker = host.spawn("worker")
        eventually(lambda: len(slow.requests) == 6)
        tell("two")
        with db.transaction() as session:
            enqueue(session, SWEEP_BACKLOG, {"timestamp": 0})
        eventually(lambda: titles(hook) == ["one", "two"])
        eventually(lambda: "sweep_backlog" not in queue_state(admin).counts)
        assert [request.json["title"] for request in slow.requests] == ["one"] * 6

    assert TOKEN not in worker.log.read_text()


def test_mail_that_the_server_turns_down_is_sent_again(admin, db, mail, tell):
    mail.reply = f"451 Try {mail.address} later"
    add(admin, mail.address)
    tell("one")
    deliver(db)
    assert get_destination(admin, 1).last_error == "The mail server answered with code 451."

    mail.reply = "250 OK"
    retry(db)
    assert [message["Subject"] for message in mail.messages] == ["one"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_a_worker_that_ends_during_an_attempt_loses_nothing(admin, db, host, hook, tell, how):
    hook.answering.clear()
    add(admin, hook.address, hook.secret)
    tell("one", "two")
    worker = host.spawn("worker")
    eventually(lambda: hook.requests)

    getattr(worker, how)()
    worker.wait(10)
    hook.answering.set()
    if how == "kill":
        host.spawn("worker")  # Only a real one takes back the jobs of the dead.
    else:
        deliver(db)

    eventually(lambda: get_destination(admin, 1).state == "idle")
    first, again, second = (request.verified() for request in hook.requests)
    assert (again, second["title"]) == (first, "two")
