"""Checks on a page in a real browser."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


def assert_accessible(page):
    """Wait for the page's charts, then have axe-core find nothing."""
    expect(page.locator("[data-chart]:not([data-drawn])")).to_have_count(0, timeout=60_000)
    found = Axe().run(page).response["violations"]
    assert not found, [(page.url, each["id"], each["nodes"][0]["html"]) for each in found]
