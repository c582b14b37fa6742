"""A form is carried out once, however often it is sent."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from sqlalchemy import text

from demur.datasets.datasets import create_dataset
from demur.profiles import profiles
from demur_web.app import create_app
from tests.support.data import blobs, upload
from tests.support.forms import form_with
from tests.support.reading_pages import words
from tests.support.site import open_page, page_client, sign_in


def rows(db, table):
    with db.transaction() as session:
        return session.scalars(text(f"SELECT t::text FROM {table} t")).all()


def a_minute_passes(db):
    with db.transaction() as session:
        session.execute(text("UPDATE sent_forms SET sent_at = sent_at - interval '1 minute'"))


def twin(client, app):
    """The same browser, as another request of it would reach this application."""
    other = app.test_client()
    other.set_cookie("demur_session", client.get_cookie("demur_session").value)
    return other


def profile_form(client):
    return form_with(client, "/profiles/new", "Save the profile")


def test_clicks_that_reach_several_processes_at_once_create_one(pages, db):
    form = profile_form(pages)
    clicks = [twin(pages, create_app(db)) for _ in range(3)]

    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(lambda client: form.send(client, name="Strict"), clicks))

    assert [response.location for response in responses] == ["/profiles/1"] * 3
    assert len(rows(db, "profiles")) == 1


def test_a_second_tab_repeats_but_a_changed_or_fresh_form_does_not(pages, db):
    first, second = profile_form(pages), profile_form(pages)
    assert first.send(name="Strict").location == "/profiles/1"
    a_minute_passes(db)

    assert first.send(name="Strict").location == "/profiles/1"
    assert "nothing was done again" in words(pages.get("/profiles/1"))
    assert first.send(name="Lax").location == "/profiles/2"
    assert second.send(name="Lax").location == "/profiles/2"
    assert profile_form(pages).send(name="Lax", no_scripts=[]).location == "/profiles/3"


@pytest.mark.parametrize("scripts", [True, False])
def test_back_leads_to_the_first_result_and_a_fresh_form_to_a_new_one(
    browser, site, admin, scripts
):
    with open_page(browser, site, java_script_enabled=scripts) as page:

        def save():
            page.get_by_label("Name", exact=True).fill("Strict")
            page.get_by_role("button", name="Save the profile").click()
            page.wait_for_url(re.compile(r"/profiles/\d"))
            return page.url.removeprefix(site)

        sign_in(page, admin)
        page.goto("/profiles/new")
        assert save() == "/profiles/1"
        page.go_back()
        assert save() == "/profiles/1"
        page.goto("/profiles/new")
        assert save() == "/profiles/2"


def test_a_refused_form_can_be_sent_again_once_its_cause_is_gone(pages):
    form = form_with(pages, "/people", "Get an invitation link")
    assert form.send(name="analyst", team_ids="2").status_code == 422

    form_with(pages, "/people", "Add team").send(team="Second")

    assert form.send(name="analyst", team_ids="2").status_code == 200


@pytest.mark.parametrize(
    ("page", "button", "typed", "table"),
    [
        ("/account", "Create token", {"name": "notebook"}, "api_tokens"),
        ("/people", "Get an invitation link", {"name": "guest", "role": "auditor"}, "users"),
        ("/people/1", "New sign-in link", {}, "audit_events"),
    ],
)
def test_a_reload_shows_the_same_secret_which_the_database_cannot_read(
    app, admin, pages, db, page, button, typed, table
):
    form, before = form_with(pages, page, button), len(rows(db, table))
    first, reloaded = form.send(**typed), form.send(**typed)
    secret = re.search(r'id="secret">(?:.*/)?([^<]+)</pre>', first.text)[1]

    assert secret in reloaded.text
    assert len(rows(db, table)) == before + 1
    stored = " ".join(rows(db, "sent_forms"))
    assert secret not in stored
    assert secret.encode().hex() not in stored
    assert secret not in form.send(page_client(app, admin), csrf_token=[], **typed).text


def test_storing_an_upload_twice_leads_on_both_times(app, pages, db):
    file = io.BytesIO(blobs().to_csv(index=False).encode()), "trees.csv"
    preview = form_with(pages, "/datasets/new", "Upload and preview").send(file=file).location
    form, second_click = form_with(pages, preview, "Store and continue"), twin(pages, app)

    onward = form.send(store="").location

    assert form.send(second_click, store="").location == onward == "/experiments/new?dataset_id=1"
    assert form.send(store="", name="From a second tab").location == "/datasets/1"
    assert "already stored, as dataset 1" in words(pages.get("/datasets/1"))
    assert pages.get(preview).location == "/datasets/1"
    assert len(rows(db, "datasets")) == 1


def test_back_repeats_a_first_experiment_although_it_stored_the_default_profile(pages, admin):
    create_dataset(admin, upload(admin, blobs(60), "trees"))

    for _ in ("first", "fetched again"):
        form = form_with(pages, "/experiments/new?dataset_id=1", "Run the experiment")
        assert form.send().location == "/runs/1"


def test_a_failure_after_the_commit_is_not_silently_doubled(pages, db, monkeypatch):
    create, form = profiles.create_profile, profile_form(pages)
    with monkeypatch.context() as patch:
        patch.setattr(profiles, "create_profile", lambda *given: create(*given).no_such_field)
        with pytest.raises(AttributeError):
            form.send(name="Strict")

    warned = form.send(name="Strict")

    assert (warned.status_code, len(rows(db, "profiles"))) == (409, 1)
    assert "whether it took effect" in words(warned)
    assert form.send(name="Strict").location == "/profiles/2"


def test_a_page_that_is_shown_again_later_says_that_it_is_old(pages, db):
    form = form_with(pages, "/account", "Create token")
    assert "as it was then" not in words(form.send(name="notebook"))
    a_minute_passes(db)

    assert "This page is as it was then" in words(form.send(name="notebook"))


def test_back_shows_the_link_again_although_its_page_has_the_address_of_the_form(page):
    def invite():
        page.get_by_label("Name", exact=True).fill("guest")
        page.get_by_label("Role").select_option("auditor")
        page.get_by_role("button", name="Get an invitation link").click()

    page.goto("/people")
    invite()
    link = page.locator("#secret").inner_text()
    page.go_back()
    invite()

    expect(page.locator("#secret")).to_have_text(link)


def test_a_form_that_is_sent_after_signing_out_says_that_nothing_was_done(app, admin, pages, db):
    form = profile_form(pages)
    form_with(page_client(app, admin), "/", "Sign out").send()

    assert "that form was not carried out" in words(pages.get(form.send(name="Strict").location))
    assert rows(db, "profiles") == []
