"""Single sign-on, against a real provider: in a real browser, and by HTTP for the access rules."""

import os
import re
import socket
import time
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import httpx
import pytest
from playwright.sync_api import expect
from sqlalchemy import text
from structlog.testing import capture_logs

from demur.accounts import passwords, people
from demur.accounts.requests import Access, NewName, NewPassword, TeamSpec
from demur.accounts.sign_in import host_administrator
from demur.audit.integrity import check_record
from demur.audit.requests import CheckSpec
from demur.errors import ConflictError, InputError
from demur.settings import load_settings
from tests.support.browsing import assert_accessible
from tests.support.database import add_user
from tests.support.provider import running_provider
from tests.support.site import api_client, page_client, sign_in

SECRET = "the-client's-s3cret"
PASSWORD = "a long password"
GROUPS = {
    "analysts": {"role": "member", "teams": ["Default"]},
    "claims": {"role": "member", "teams": ["Claims"]},
    "graders": {"role": "reviewer", "teams": ["Claims"]},
    "audit": {"role": "auditor"},
    "it": {"role": "administrator"},
}


@pytest.fixture(scope="module")
def lasting_provider(tmp_path_factory):
    with running_provider(tmp_path_factory.mktemp("provider")) as running:
        yield running


@pytest.fixture
def provider(lasting_provider):
    lasting_provider.behave()
    lasting_provider.knows("ann", "analysts")
    return lasting_provider


@pytest.fixture
def db(server, tmp_path, provider):
    settings = {"oidc_client_id": "demur", "oidc_client_secret": SECRET, "oidc_groups": GROUPS}
    with server.database(tmp_path / "home", oidc_issuer=provider.issuer, **settings) as database:
        yield database


def configure(db, **settings):
    db.settings = db.settings.model_copy(update=settings)


@pytest.fixture
def tab(browser, site):
    """A tab that reaches loopback only, since the provider's page names a style sheet elsewhere."""
    context = browser.new_context(base_url=site)
    context.route(re.compile(r"^(?!http://(localhost|127\.0\.0\.1):)"), lambda route: route.abort())
    yield context.new_page()
    context.close()


def go_to_provider(tab, path="/sign-in"):
    tab.goto(path)
    tab.get_by_role("link", name="Sign in with single sign-on").click()


def authorize(tab, subject="ann"):
    tab.get_by_placeholder("sub").fill(subject)
    tab.get_by_role("button", name="Authorize").click()


def assert_signed_in(tab, name="ann@example.org"):
    expect(tab.locator(".menu summary")).to_contain_text(name)


def callback_for(client, subject, path="/sign-on"):
    return httpx.post(client.get(path).location, data={"sub": subject}).headers["location"]


def sign_on(app, subject="ann"):
    """A client that has been to the provider, with the page that it ended on."""
    client = app.test_client()
    client.page = client.get(callback_for(client, subject), follow_redirects=True).text
    return client


def is_in(client):
    return client.get("/account").status_code == 200


def access_of(admin, name="ann@example.org"):
    person, teams = people.find_person(admin, name), host_administrator(admin.db).teams
    return person.role, [teams[team_id] for team_id in person.team_ids]


def findings(admin):
    return [finding.message for finding in check_record(admin, CheckSpec()).findings]


def test_a_newcomer_signs_in_and_back_and_a_second_tab_do_no_harm(tab, site, provider, admin):
    tab.goto("/sign-in")
    assert_accessible(tab)
    second = tab.context.new_page()
    go_to_provider(second, "/datasets")
    go_to_provider(tab, "/profiles?q=a")
    authorize(tab)
    expect(tab).to_have_url(f"{site}/profiles?q=a")
    assert_signed_in(tab)

    asked, traded = provider.requests["/oauth2/authorize"], provider.requests["/oauth2/token"]
    challenge = urlsafe_b64encode(sha256(traded["code_verifier"].encode()).digest())
    assert asked["code_challenge"] == challenge.decode().rstrip("=")

    authorize(second)
    expect(second).to_have_url(f"{site}/datasets")
    tab.go_back()
    authorize(tab)
    assert_signed_in(tab)
    assert [person.name for person in people.list_people(admin)] == ["admin", "ann@example.org"]
    assert (access_of(admin), findings(admin)) == (("member", ["Default"]), [])


def test_bad_answers_are_refused_in_words_and_rotated_keys_are_followed(tab, provider, admin):
    def refused(words):
        authorize(tab)
        expect(tab.locator(".notice")).to_contain_text(words)
        expect(tab.locator(".menu")).to_have_count(0)

    for changes, words in [
        ({"aud": "another"}, "'aud'"),
        ({"exp": int(time.time()) - 120}, "has expired"),
        ({"email_verified": False}, "has not verified your mail address"),
        ({"iss": "https://elsewhere.example"}, "'iss'"),
        ({"nonce": "another"}, "'nonce'"),
    ]:
        provider.changes = changes
        go_to_provider(tab)
        refused(words)
    provider.changes, provider.publishes_key = {}, False
    go_to_provider(tab)
    refused("not signed by any of its published keys")
    provider.behave()
    assert len(people.list_people(admin)) == 1

    for rotated in (False, True):
        if rotated:
            provider.rotate_keys()
            provider.knows("ann", "analysts")
        tab.context.clear_cookies()
        go_to_provider(tab)
        authorize(tab)
        assert_signed_in(tab)


def test_a_person_connects_their_account_and_an_administrator_disconnects_it(tab, app, db, admin):
    ann = add_user(db, "Ann", "auditor")
    passwords.set_password(ann, NewPassword(password=PASSWORD), None)
    tab.goto("/account")
    tab.get_by_label("Name").fill("Ann")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.get_by_role("button", name="Sign in").click()
    tab.get_by_label("Your password").fill("a wrong one")
    tab.get_by_role("button", name="Connect").click()
    expect(tab.locator(".notice")).to_contain_text("password is wrong")
    assert_accessible(tab)
    tab.get_by_label("Your password").fill(PASSWORD)
    tab.get_by_role("button", name="Connect").click()
    authorize(tab)
    expect(tab.locator(".notice").first).to_contain_text("Your account is connected")

    assert (access_of(admin, "Ann"), findings(admin)) == (("member", ["Default"]), [])
    with pytest.raises(InputError, match="wrong"):
        passwords.sign_in_by_password(db, "Ann", PASSWORD)
    with pytest.raises(ConflictError, match="no password here"):
        passwords.set_password(ann, NewPassword(password=PASSWORD), None)
    with pytest.raises(ConflictError, match="provider alone"):
        people.issue_link(admin, ann.user_id)
    client = sign_on(app)
    assert "<summary>Ann" in client.page

    parted = api_client(app, admin).delete(f"/api/v1/people/{ann.user_id}/identity")
    assert (parted.json["oidc_subject"], is_in(client), findings(admin)) == (None, False, [])
    assert is_in(page_client(app, ann))


def test_with_passwords_off_only_the_provider_and_links_let_people_in(tab, app, db, admin):
    passwords.set_password(admin, NewPassword(password=PASSWORD), None)
    earlier, typed = page_client(app), {"name": "admin", "password": PASSWORD}
    earlier.post("/sign-in", data=typed)
    assert is_in(earlier)

    configure(db, passwords=False)
    assert not is_in(earlier)
    assert "turned off" in page_client(app).post("/sign-in", data=typed).text
    with pytest.raises(ConflictError, match="turned off"):
        passwords.set_password(admin, NewPassword(password=PASSWORD), None)
    tab.goto("/sign-in")
    expect(tab.get_by_label("Password")).to_have_count(0)
    sign_in(tab, admin)
    assert_signed_in(tab, "admin")

    sign_in(tab, add_user(db, "Ann"))
    tab.get_by_role("button", name="Connect").click()
    authorize(tab)
    assert_signed_in(tab, "Ann")
    assert people.find_person(admin, "Ann").oidc_subject == "ann"


def test_groups_are_applied_at_each_sign_in(app, provider, admin):
    provider.knows("ann", "claims")
    assert "which does not exist" in sign_on(app).page
    team = people.create_team(admin, TeamSpec(name="Claims"))
    people.rename_team(host_administrator(admin.db), team.id, NewName(name="Motor"))
    for groups, access in [
        (["analysts", "claims", "unknown"], ("member", ["Default", "Motor"])),
        (["analysts", "graders"], ("member", ["Default"])),
        (["it", "audit"], ("administrator", [])),
        (["analysts", "audit"], ("auditor", [])),
        (["graders"], ("reviewer", ["Motor"])),
    ]:
        provider.knows("ann", *groups)
        client = sign_on(app)
        assert (is_in(client), access_of(admin)) == (True, access)

    program = api_client(app, people.acting_as(admin, "ann@example.org"))
    provider.knows("ann", "IT")
    assert "None of your groups" in sign_on(app).page
    assert (is_in(client), program.get("/api/v1/me").status_code) == (False, 401)
    assert access_of(admin) == ("reviewer", [])
    provider.knows("ann", "analysts", email="new@example.org")
    assert (is_in(sign_on(app)), access_of(admin)) == (True, ("member", ["Default"]))
    assert findings(admin) == []

    with admin.db.transaction() as session:
        session.execute(text("UPDATE users SET oidc_subject = oidc_subject || 'x'"))
        session.execute(text("UPDATE users SET oidc_issuer = 'x' WHERE name = 'admin'"))
    assert [re.search(r"oidc_\w+", each)[0] for each in findings(admin)] == [
        "oidc_issuer",
        "oidc_subject",
    ]


def test_a_faulty_setting_ends_a_persons_rights_but_spares_their_tokens(app, db, provider, admin):
    provider.knows("ann", "it")
    sign_on(app)
    program = api_client(app, people.acting_as(admin, "ann@example.org"))
    for claim, group, words in [("groups", "claims", "not exist"), ("typo", "it", "no groups")]:
        client = sign_on(app)
        configure(db, oidc_groups_claim=claim)
        provider.knows("ann", group)
        assert words in sign_on(app).page
        assert (is_in(client), program.get("/api/v1/people").status_code) == (False, 403)
        assert program.post("/api/v1/tokens", json={"name": "spare"}).status_code == 403

        configure(db, oidc_groups_claim="groups")
        provider.knows("ann", "it")
        assert (is_in(sign_on(app)), program.get("/api/v1/people").status_code) == (True, 200)


def test_no_name_takes_over_an_account_and_nothing_is_granted_by_default(app, db, provider, admin):
    add_user(db, "bob@example.org")
    for mail in ("admin", "Аdmin", "Bob@example.org"):  # noqa: RUF001
        provider.knows("eve", "it", email=mail, preferred_username="admin")
        assert "Another account has the name" in sign_on(app, "eve").page
    provider.knows("eve")
    assert "None of your groups" in sign_on(app, "eve").page
    assert [person.oidc_subject for person in people.list_people(admin)] == [None, None]
    host = page_client(app, admin).post("/sign-on/connect", follow_redirects=True)
    assert "cannot be connected" in host.text


def test_a_deactivated_person_stays_out(app, admin):
    client, ann = sign_on(app), people.find_person(admin, "ann@example.org")
    people.set_access(admin, ann.id, Access(role="member", active=False))
    assert api_client(app, admin).delete(f"/api/v1/people/{ann.id}/identity").status_code == 409
    again = sign_on(app)
    assert (is_in(client), is_in(again), "deactivated" in again.page) == (False, False, True)
    assert findings(admin) == []


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(app):
    asker, other = app.test_client(), app.test_client()
    callback = callback_for(asker, "ann", "/sign-on?next=//elsewhere.example")
    assert "begun in another browser" in other.get(callback, follow_redirects=True).text
    assert [asker.get(callback).location for _ in range(2)] == ["/", "/"]
    assert (is_in(asker), is_in(other)) == (True, False)


def test_a_double_click_at_the_provider_makes_one_account(app, admin):
    first, second = app.test_client(), app.test_client()
    address = first.get("/sign-on").location
    second.set_cookie("demur_session", first.get_cookie("demur_session").value)

    def click(client):
        client.get(httpx.post(address, data={"sub": "ann"}).headers["location"])
        return is_in(client)

    with ThreadPoolExecutor() as pool:
        assert any(list(pool.map(click, (first, second))))
    assert (len(people.list_people(admin)), findings(admin)) == (2, [])


def test_a_person_may_decline_at_the_provider(app):
    client = app.test_client()
    declined = callback_for(client, "ann").replace("code=", "error=access_denied&was=")
    assert "declined it" in client.get(declined, follow_redirects=True).text
    assert not is_in(client)


def test_a_session_lapses(app, db):
    configure(db, oidc_session_hours=1e-9)
    client = sign_on(app)
    assert people.find_person(host_administrator(db), "ann@example.org")
    assert not is_in(client)


def test_claims_may_be_nested_or_come_from_userinfo(app, db, provider):
    configure(db, oidc_groups_claim="realm.roles")
    provider.knows("ann", realm={"roles": ["audit"]})
    provider.changes = {"realm": None, "email": None, "email_verified": None}
    assert "Signed in as auditor" in sign_on(app).page


def test_a_mail_address_is_trusted_unverified_only_by_a_setting(app, db, provider):
    provider.knows("ann", "analysts", email_verified=None)
    assert not is_in(sign_on(app))
    configure(db, oidc_trust_mail=True)
    assert is_in(sign_on(app))
    provider.knows("ann", "analysts", email_verified=False)
    assert not is_in(sign_on(app))


def test_a_provider_that_is_broken_or_down_is_explained_without_the_secret(app, db, provider):
    for path, answer, words in [
        (
            "/oauth2/token",
            ({"error": "invalid_client", "error_description": SECRET}, 401),
            "secret",
        ),
        ("/oauth2/token", ("<html>", 502), "did not answer properly"),
        ("/oauth2/token", {"access_token": "a", "userinfo": {"sub": "ann"}}, "did not say who"),
        ("/jwks", {"keys": 1}, "malformed"),
        ("/jwks", ("", 404), "check DEMUR_OIDC_ISSUER"),
    ]:
        provider.answers = {path: answer}
        with capture_logs() as lines:
            page = sign_on(app).page
        assert words in page
        assert "s3cret" not in f"{page} {lines} {db.settings!r}"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        configure(db, oidc_issuer=f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "did not answer" in app.test_client().get("/sign-on", follow_redirects=True).text


def test_without_settings_the_page_asks_only_for_a_password(app, db):
    configure(db, oidc_issuer=None)
    client = app.test_client()
    assert "/sign-on" not in client.get("/sign-in").text
    assert client.get("/sign-on").status_code == 404


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("OIDC_ISSUER", "http://id.example.org", "DEMUR_OIDC_ISSUER: it must be an https"),
        ("OIDC_ISSUER", "https://id.example.org", "needs all of"),
        ("OIDC_GROUPS", "it=administrator", "DEMUR_OIDC_GROUPS: it must be JSON"),
        ("OIDC_GROUPS", '{"it": {"role": "member"}}', "it: a member needs at least one team"),
        ("OIDC_GROUPS", '{"it": "member"}', "it: write it as"),
        ("PUBLIC_URL", "demur.example.org", "DEMUR_PUBLIC_URL: it must be an address"),
        ("HEADS_SCHEDULE", "hourly", "DEMUR_HEADS_SCHEDULE: it must be a cron schedule"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, words):
    monkeypatch.setitem(os.environ, f"DEMUR_{name}", value)
    with pytest.raises(InputError, match=words):
        load_settings()
