"""The application as tests reach it: by Flask's client, or by a real browser over HTTP."""

import re
import threading
from contextlib import contextmanager

import pytest
from flask import Flask
from flask_wtf.csrf import generate_csrf
from jinja2 import BytecodeCache
from playwright.sync_api import Page, sync_playwright
from werkzeug.serving import make_server

from demur.accounts.people import issue_link
from demur.accounts.requests import TokenSpec
from demur.accounts.sign_in import host_administrator
from demur.accounts.tokens import issue_token
from demur_web.app import create_app
from tests.support.programs import chromium


class CompiledTemplates(BytecodeCache):
    """Each test has an application of its own, which would compile its templates again."""

    def __init__(self):
        self.code = {}

    def load_bytecode(self, bucket):
        bucket.code = self.code.get(bucket.key)

    def dump_bytecode(self, bucket):
        self.code[bucket.key] = bucket.code


Flask.jinja_options = {"bytecode_cache": CompiledTemplates()}


@pytest.fixture
def app(db, lasting_home):
    return make_app(db, lasting_home)


def make_app(db, lasting_home):
    # The charts' script takes seconds to bundle, so all tests share one.
    (lasting_home / "cache").mkdir(exist_ok=True)
    db.settings.home.mkdir(exist_ok=True)
    (db.settings.home / "cache").symlink_to(lasting_home / "cache")
    application = create_app(db)
    application.testing = True
    return application


def link_for(caller):
    return f"/sign-in/{issue_link(host_administrator(caller.db), caller.user_id)}"


def sign_in(browser, caller):
    """Sign a test client or a real browser's tab in, by a new link."""
    return follow_link(browser, link_for(caller))


def follow_link(browser, link):
    """Open a sign-in link and press its button, in a tab or with any HTTP client."""
    if isinstance(browser, Page):
        browser.goto(link)
        with browser.expect_navigation() as navigation:
            browser.get_by_role("button", name="Sign in as").click()
        return navigation.value
    hidden = re.findall(r'name="(csrf_token|shown_at)" value="(.+?)"', browser.get(link).text)
    return browser.post(link, data=dict(hidden))


def page_client(app, caller=None):
    """A client of the pages, signed in if there is a caller, that sends a valid CSRF token."""
    client = app.test_client()
    if caller:
        sign_in(client, caller)
    with app.test_request_context() as context, client.session_transaction() as cookie:
        client.environ_base["HTTP_X_CSRFTOKEN"] = generate_csrf()
        cookie["csrf_token"] = context.session["csrf_token"]
    return client


def api_client(app, caller):
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token_for(caller)}"
    return client


def token_for(caller):
    return issue_token(caller, TokenSpec(name="tests")).secret


@pytest.fixture
def pages(app, admin):
    return page_client(app, admin)


@pytest.fixture
def api(app, admin):
    return api_client(app, admin)


@pytest.fixture
def site(app):
    with served(app) as address:
        yield address


@contextmanager
def served(app):
    """The address of the application, served on loopback by a thread of this process."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(playwright))


@contextmanager
def open_page(browser, address, **options):
    """A tab that fails the test if anything logs an error to its console."""
    context = browser.new_context(base_url=address, **options)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda line: errors.append(line.text) if line.type == "error" else None)
    try:
        yield page
    finally:
        context.close()
    # A refused form is answered with 422 or 409, which the browser logs too.
    assert [e for e in errors if "status of 422" not in e and "status of 409" not in e] == []


@pytest.fixture
def page(browser, site, admin):
    """A tab, signed in as the administrator."""
    with open_page(browser, site) as tab:
        sign_in(tab, admin)
        yield tab
