import re

import pytest
from sqlalchemy import text

from demur.accounts import people
from demur.accounts.requests import Access
from demur.audit.verifications import verify_run
from tests.support.database import add_user
from tests.support.forms import form_with
from tests.support.site import api_client, follow_link, link_for, page_client

PASSWORD = "a long enough password"


def secret_in(response):
    return re.search(r'<pre id="secret">([^<]+)</pre>', response.text)[1]


def with_password(app, caller):
    client = page_client(app, caller)
    client.post("/account/password", data={"password": PASSWORD, "again": PASSWORD})
    return client


def sign_in(app, name, password, query=None):
    form = {"name": name, "password": password}
    return page_client(app).post("/sign-in", data=form, query_string=query)


def test_an_invited_person_comes_in_once_by_link(app, pages):
    form = {"name": "Analyst", "role": "member", "team_ids": "1"}
    link = secret_in(pages.post("/people", data=form))
    newcomer = app.test_client()

    scanner = app.test_client()
    assert (scanner.head(link).status_code, scanner.get(link).status_code) == (200, 200)
    assert scanner.get("/account").status_code == 302
    assert follow_link(newcomer, link).location == "/account"
    assert newcomer.get(link).location == "/"
    assert "Choose a password" in newcomer.get("/account").text
    assert app.test_client().get(link).status_code == 403


def test_a_password_signs_in_whatever_the_letter_case_of_the_name(app, db):
    with_password(app, add_user(db, "Analyst"))

    assert sign_in(app, " analyst", PASSWORD, {"next": "/account"}).location == "/account"
    wrong, unknown = sign_in(app, "Analyst", "guess"), sign_in(app, "nobody", PASSWORD)
    assert wrong.status_code == unknown.status_code == 422
    assert "The name or the password is wrong" in wrong.text
    assert "The name or the password is wrong" in unknown.text


def test_signing_in_never_leads_to_another_site(app, db):
    with_password(app, add_user(db, "analyst"))

    for target in ("//example.org", "/\\example.org", "https://example.org", "/\t/example.org"):
        assert sign_in(app, "analyst", PASSWORD, {"next": target}).location == "/"


def test_failed_sign_ins_are_limited_until_the_window_has_passed(app, db):
    with_password(app, add_user(db, "analyst"))
    sign_in(app, "ANALYST", "guess")
    with db.transaction() as session:
        again = "INSERT INTO failed_sign_ins (name) SELECT name FROM failed_sign_ins, {}"
        session.execute(text(again.format("generate_series(2, 10)")))

    refused = sign_in(app, "analyst", PASSWORD)
    assert refused.status_code == 429
    assert "DEMUR_MAX_FAILED_SIGN_INS" in refused.text

    with db.transaction() as session:
        session.execute(text("UPDATE failed_sign_ins SET at = at - interval '16 minutes'"))
    assert sign_in(app, "analyst", PASSWORD).status_code == 302


def test_changing_a_password_needs_the_current_one_and_ends_other_sessions(app, db):
    member = add_user(db, "analyst")
    other = page_client(app, member)
    client = with_password(app, member)
    form = {"password": "another long password", "again": "another long password"}

    assert other.get("/account").location.startswith("/sign-in")
    assert "current password is wrong" in client.post("/account/password", data=form).text
    assert client.post("/account/password", data=form | {"current": PASSWORD}).status_code == 302


def test_a_cookie_copied_before_signing_out_is_worth_nothing(app, pages):
    copy = app.test_client()
    copy.set_cookie("demur_session", pages.get_cookie("demur_session").value)
    assert copy.get("/account").status_code == 200

    pages.post("/sign-out")

    assert copy.get("/account").status_code == 302


def test_an_expired_link_is_refused(app, admin):
    link = link_for(admin)
    with admin.db.transaction() as session:
        session.execute(text("UPDATE sign_in_links SET expires_at = now()"))

    assert app.test_client().get(link).status_code == 403


def test_a_token_is_stored_hashed_and_stops_when_revoked(app, db, pages):
    secret = secret_in(pages.post("/account/tokens", data={"name": "notebook"}))
    bearer = {"Authorization": f"Bearer {secret}"}
    with db.transaction() as session:
        stored = session.scalars(text("SELECT t::text FROM api_tokens t")).all()
        stored += session.scalars(text("SELECT e::text FROM audit_events e")).all()

    assert secret not in "".join(stored)
    assert app.test_client().get("/api/v1/me", headers=bearer).json["name"] == "admin"
    assert api_client(app, add_user(db, "analyst")).delete("/api/v1/tokens/1").status_code == 404
    pages.post("/account/tokens/1/revoke")
    assert app.test_client().get("/api/v1/me", headers=bearer).status_code == 401


def test_deactivating_a_person_closes_every_way_in_for_good(app, admin):
    member = add_user(admin.db, "analyst")
    browser, api, link = with_password(app, member), api_client(app, member), link_for(member)

    people.set_access(admin, member.user_id, Access(role="member", active=False))

    assert sign_in(app, "analyst", PASSWORD).status_code == 422
    for _ in ("inactive", "active again"):
        assert browser.get("/account").status_code == 302
        assert api.get("/api/v1/me").status_code == 401
        assert app.test_client().get(link).status_code == 403
        people.set_access(admin, member.user_id, Access(role="member", team_ids=[1], active=True))
    assert sign_in(app, "analyst", PASSWORD).status_code == 302


def test_a_token_left_from_an_earlier_deactivation_does_not_come_back(app, admin):
    member = add_user(admin.db, "analyst")
    api = api_client(app, member)
    with admin.db.transaction() as session:
        session.execute(text("UPDATE users SET active = false WHERE name = 'analyst'"))

    people.set_access(admin, member.user_id, Access(role="member", team_ids=[1], active=True))

    assert api.get("/api/v1/me").status_code == 401


def test_a_new_link_ends_the_earlier_ones_and_their_right_to_set_a_password(app, db):
    member = add_user(db, "analyst")
    with_password(app, member)
    came_earlier, unused, newest = page_client(app, member), link_for(member), link_for(member)
    form = {"password": "a stranger's password", "again": "a stranger's password"}

    assert page_client(app).post(unused).status_code == 403
    assert "current password is wrong" in came_earlier.post("/account/password", data=form).text
    assert follow_link(app.test_client(), newest).location == "/account"


def test_a_reset_lifts_a_lockout(app, db):
    member = add_user(db, "Analyst")
    sign_in(app, "analyst", "guess")
    with db.transaction() as session:
        again = "INSERT INTO failed_sign_ins (name) SELECT name FROM failed_sign_ins, {}"
        session.execute(text(again.format("generate_series(2, 10)")))
    assert sign_in(app, "analyst", "guess").status_code == 429

    with_password(app, member)

    assert sign_in(app, "analyst", PASSWORD).status_code == 302


def test_a_second_sign_in_tab_works(app, db):
    with_password(app, add_user(db, "analyst"))
    browser = app.test_client()
    tabs = [form_with(browser, "/sign-in?next=/account", "Sign in") for _ in range(2)]

    assert [tab.send(name="analyst", password=PASSWORD).location for tab in tabs] == [
        "/account"
    ] * 2


def test_a_sign_in_form_whose_cookie_has_gone_comes_back_to_be_sent_again(app, db):
    with_password(app, add_user(db, "analyst"))
    browser = app.test_client()
    form = form_with(browser, "/sign-in", "Sign in")
    browser.delete_cookie("demur_session")

    again = form_with(browser, form.send(name="analyst", password=PASSWORD), "Sign in")

    assert again.send(password=PASSWORD).location == "/"


def test_a_form_from_another_site_is_refused_even_with_its_token(pages):
    assert pages.post("/sign-out", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert pages.get("/account").status_code == 200


def test_a_double_click_that_loses_the_first_response_still_signs_in(app, db):
    browser = app.test_client()

    def click_twice(form, **typed):
        cookie = browser.get_cookie("demur_session").value
        form.send(**typed)
        browser.set_cookie("demur_session", cookie)
        return form.send(**typed)

    click_twice(form_with(browser, link_for(add_user(db, "analyst")), "Sign in as analyst"))
    click_twice(form_with(browser, "/account", "Set password"), password=PASSWORD, again=PASSWORD)

    assert "Your password is set" in browser.get("/account").text


def test_an_invitation_grants_no_team_by_default(pages, demur):
    refused = form_with(pages, "/people", "Get an invitation link").send(name="analyst")

    assert "A member needs at least one team" in refused.text
    assert "--team, with one of: Default" in demur("invite", "analyst", status=2)


def test_only_its_author_or_an_administrator_changes_a_verification(world):
    member, auditor, admin = (world.callers[r] for r in ("member", "auditor", "administrator"))
    path = f"/verifications/{verify_run(auditor, 1).id}"
    archive = {"json": {"archived": True}}

    for other in (member, add_user(world.db, "second auditor", "auditor")):
        api, pages = api_client(world.app, other), page_client(world.app, other)
        assert api.post(f"/api/v1{path}/cancel").status_code == 403
        assert api.patch(f"/api/v1{path}/annotation", **archive).status_code == 403
        assert pages.post(f"{path}/cancel").status_code == 403
        assert pages.post(f"{path}/annotation", data={"archived": "true"}).status_code == 403
        assert not re.search(">(Cancel|Archive)<", pages.get(path).text)
    for button in ("Cancel", "Archive"):
        assert form_with(page_client(world.app, auditor), path, button).send().status_code == 302

    api = api_client(world.app, admin)
    ended = api.get(f"/api/v1{path}").json
    assert (ended["status"], ended["archived_at"] is not None) == ("cancelled", True)
    assert api.patch(f"/api/v1{path}/annotation", json={"archived": False}).status_code == 204


def test_an_auditor_sees_anyones_tokens_and_revokes_none(app, db, api):
    auditor, member = add_user(db, "auditor", "auditor"), add_user(db, "analyst")
    theirs, page = api_client(app, auditor), page_client(app, auditor).get("/people/1").text

    assert [token["name"] for token in theirs.get("/api/v1/people/1/tokens").json["items"]] == [
        "tests"
    ]
    assert ("Not revoked" in page, "Revoke<" in page) == (True, False)
    assert theirs.delete("/api/v1/tokens/1").status_code == 404
    assert api_client(app, member).get("/api/v1/people/1/tokens").status_code == 403


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("post", "/people", {"name": "ADMIN", "team_ids": [1]}, 409, "is taken"),
        ("post", "/people", {"name": "Demur", "team_ids": [1]}, 409, "is taken"),
        ("post", "/people", {"name": "analyst"}, 422, "at least one team"),
        ("post", "/people", {"name": "analyst", "team_ids": [9]}, 422, "no team 9"),
        ("post", "/teams", {"name": "default"}, 409, "already"),
        ("put", "/people/1", {"role": "auditor"}, 409, "must stay an administrator"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nobody(api, method, path, body, status, cause):
    before = api.get("/api/v1/people").json
    response = getattr(api, method)(f"/api/v1{path}", json=body)

    assert (response.status_code, cause in response.json["message"]) == (status, True)
    assert api.get("/api/v1/people").json == before


def test_a_change_of_access_that_does_not_say_active_reactivates_nobody(api, db):
    path = f"/api/v1/people/{add_user(db, 'leaver').user_id}"
    assert api.put(path, json={"role": "auditor"}).json["active"] is True
    api.put(path, json={"role": "auditor", "active": False})

    assert api.put(path, json={"role": "member", "team_ids": [1]}).json["active"] is False
