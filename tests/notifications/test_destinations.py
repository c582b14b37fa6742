"""Setting destinations by page, API and command, and keeping their secrets."""

import logging

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from sqlalchemy import text

from demur.audit import integrity
from demur.cli.main import main
from demur.errors import ConflictError, ForbiddenError, InputError
from demur.notifications import destinations
from demur.notifications.addresses import service_of
from tests.support.browsing import assert_accessible
from tests.support.database import add_user
from tests.support.forms import form_with
from tests.support.receivers import PASSWORD, SECRET, TOKEN, add, deliver, http_server

HOOK = f"https://example.org/{TOKEN}"
MAIL = f"mailtos://demur:{PASSWORD}@example.org?to=ops@example.org"


def leaked(*texts):
    secrets = PASSWORD, TOKEN, SECRET.removeprefix("whsec_").rstrip("=")
    return [secret for secret in secrets if any(secret in each for each in texts)]


def everything_stored(db, but=""):
    with db.transaction() as session:
        tables = session.scalars(
            text("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        )
        queries = [text(f"SELECT t::text FROM {name} t") for name in tables.all() if name != but]
        return [row for query in queries for row in session.scalars(query)]


def findings(db, change="SELECT"):
    with db.transaction() as session:
        session.execute(text(change))
        found = [each.message for each in integrity.Examination(session, None).findings()]
        session.rollback()
    return found


@pytest.mark.parametrize(
    ("address", "secret", "service"),
    [
        (MAIL, None, "E-Mail"),
        ("https://hooks.slack.com/services/T0000/B0000/abcdef", None, "Slack"),
        (f"https://discord.com/api/webhooks/{'1' * 18}/{'a' * 64}", None, "Discord"),
        (HOOK, SECRET, "Webhook"),
        (HOOK, SECRET.removeprefix("whsec_"), "Webhook"),
    ],
)
def test_an_address_is_recognised_without_sending(address, secret, service):
    assert service_of(address, secret) == service


@pytest.mark.parametrize(
    ("address", "secret", "cause"),
    [
        (HOOK, None, "needs a signing secret"),
        (HOOK, PASSWORD * 4, "in base64"),
        (HOOK, "whsec_c2hvcnQ=", "24 to 64 bytes"),
        (MAIL, SECRET, "Only a webhook"),
        (f"{MAIL},more@example.org", None, "several recipients"),
        (f"{MAIL}&cc=more@example.org", None, "several recipients"),
        (f"{HOOK}\nX: y", SECRET, "line break"),
        (f"https://example.org:{TOKEN}/", SECRET, "not that of a webhook"),
        (f"http://[{TOKEN}", SECRET, "not that of a webhook"),
        (f"nothing://{TOKEN}", None, "not that of a webhook"),
        (f"SysLog://{TOKEN}", None, "own host"),
        (f"slack://T0/B0/{TOKEN}?blocks=yes&Template=a.json", None, "template"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(address, secret, cause, caplog):
    with caplog.at_level(1), pytest.raises(InputError, match=cause) as refusal:
        service_of(address, secret)
    assert leaked(str(refusal.value), caplog.text) == []


def test_only_an_administrator_changes_destinations(admin, db):
    add(admin, HOOK, SECRET)
    member, auditor = add_user(db, "member"), add_user(db, "auditor", "auditor")
    for caller in (member, auditor):
        with pytest.raises(ForbiddenError):
            add(caller, HOOK, SECRET, "Mine")
        for change in (destinations.send_test, destinations.remove_destination):
            with pytest.raises(ForbiddenError):
                change(caller, 1)
    with pytest.raises(ForbiddenError):
        destinations.list_destinations(member)
    assert [each.name for each in destinations.list_destinations(auditor)] == ["Operations"]


def test_failures_have_reasons_and_no_secret_shows_anywhere(
    admin, db, pages, api, mail, hook, caplog, capfd
):
    caplog.set_level(logging.NOTSET + 1)
    mail.password, hook.status = "another", lambda request: 500
    form = form_with(pages, "/notifications", "Add destination")
    with http_server(down=True) as down:
        shown = [
            form.send(name="mail", address=mail.address, secret=SECRET),
            form.send(name="", address=mail.address, secret=SECRET),
            api.post("/api/v1/destinations", json={"address": [MAIL], "secret": SECRET * 9}),
            api.post("/api/v1/destinations", json={"name": "a", "address": f"{MAIL}\0"}),
        ]
        assert [response.status_code for response in shown] == [422] * 4
        form.send(name="mail", address=mail.address)
        form.send(name="chat", address=down.chat_address)
        given = {"name": "hook", "address": hook.address, "secret": SECRET}
        shown.append(api.post("/api/v1/destinations", json=given))
        shown += [api.post(f"/api/v1/destinations/{number}/test") for number in (1, 2, 3)]
        deliver(db)

    listed = api.get("/api/v1/destinations")
    assert [each["last_error"] for each in listed.json["items"]] == [
        "The mail server refused the sign-in.",
        "The connection was refused.",
        "The receiver answered with status 500.",
    ]
    shown += [listed, *map(pages.get, ("/notifications", "/queue", "/audit"))]
    assert {response.status_code for response in shown[-3:]} == {200}
    logged = [r.getMessage() for r in caplog.records if r.name != "mail.log"]  # The receiver's.
    assert leaked(*(response.text for response in shown), *logged, *capfd.readouterr()) == []
    assert leaked(*everything_stored(db, but="destinations")) == []


def test_removal_wipes_the_secret_drops_the_messages_and_frees_the_name(admin, db, hook, tell):
    add(admin, hook.address, SECRET)
    with pytest.raises(ConflictError):
        add(admin, hook.address, SECRET)
    tell("one")

    assert destinations.remove_destination(admin, 1).waiting == 1
    deliver(db)

    assert (hook.requests, leaked(*everything_stored(db)), findings(db)) == ([], [], [])
    assert add(admin, hook.address, SECRET).id == 2
    with db.transaction() as session:
        digests = session.scalars(text("SELECT credentials_digest FROM destinations")).all()
    assert len(set(digests)) == 2


def test_a_destination_that_is_changed_in_the_database_is_found_and_gets_nothing(
    admin, db, hook, tell
):
    add(admin, hook.address, SECRET, "live")
    destinations.remove_destination(admin, add(admin, hook.address, SECRET, "removed").id)
    redirect = f"UPDATE destinations SET credentials = replace(credentials, '{TOKEN}', 'mine')"

    assert findings(db, redirect) == [
        "Destination 1 has had its address or signing secret changed."
    ]
    for change in (
        "credentials = NULL WHERE id = 1",
        "credentials = NULL, revoked_at = now() WHERE id = 1",
        "credentials = '{}' WHERE id = 2",
        "revoked_at = NULL WHERE id = 2",
    ):
        assert findings(db, f"UPDATE destinations SET {change}"), change

    with db.transaction() as session:
        session.execute(text(redirect))
    tell("one")
    deliver(db)
    assert hook.requests == []
    assert "changed outside Demur" in destinations.get_destination(admin, 1).last_error


def test_the_commands_take_secrets_on_standard_input(demur, host, db, hook, monkeypatch):
    monkeypatch.setattr("demur.cli.waiting.Waiter._ensure_worker", lambda _: deliver(db))
    arguments = ["destinations", "add", "Pager", "--team", "Default"]
    added = CliRunner().invoke(main, arguments, f"{hook.address}\n{SECRET}\n", env=host.env)
    assert added.output == "Added Pager (Webhook).\n"

    assert "The test was delivered." in demur("destinations", "test", "Pager")
    assert hook.requests[0].verified()["type"] == "test"
    hook.status = lambda request: 503
    shown = [
        demur("destinations", "test", "Pager", status=1),
        demur("destinations", "list"),
        demur("destinations", "add", "Second", hook.address, status=2),
    ]
    assert ["status 503" in each for each in shown] == [True, True, False]
    assert leaked(*shown) == []
    assert demur("destinations", "remove", "Pager", "--json")["team"] == "Default"
    assert demur("destinations", "list", "--json") == []


def test_an_administrator_adds_tests_and_removes_one_in_a_browser(page, db, mail):
    page.goto("/notifications")
    page.get_by_label("Name", exact=True).fill("On call")
    page.get_by_label("Address").fill(mail.address)
    page.get_by_role("button", name="Add destination").click()
    page.get_by_role("button", name="Send a test").click()
    row = page.get_by_role("row", name="On call")
    expect(row).to_contain_text("sending")
    assert_accessible(page)

    deliver(db)

    expect(row).to_contain_text("idle")
    assert [message["Subject"] for message in mail.messages] == ["A test from Demur"]
    page.get_by_role("link", name="Remove").dblclick()
    page.get_by_role("button", name="Remove it for good").click()
    expect(page.get_by_text("There is no destination yet")).to_be_visible()
