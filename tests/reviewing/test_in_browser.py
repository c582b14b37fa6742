"""The queue under a real keyboard and mouse."""

import pytest
from playwright.sync_api import expect

from demur.serving.predictions import predict_many
from tests.reviewing.cases import due, labels
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, finished_run
from tests.support.serving import deployed, fresh_cases
from tests.support.site import open_page, sign_in

QUEUE = "/deployments/1/review"


def shows(page, case):
    """Wait until the page has this case, and takes keys."""
    expect(page.locator("#review[data-ready] #case")).to_have_attribute("data-case", case.id)


def start(page, address=QUEUE):
    page.goto(address)
    page.wait_for_selector("#review[data-ready]")
    page.keyboard.press("Enter")


@pytest.mark.slow
def test_keys_answer_skip_and_undo_and_no_slip_reaches_the_next_case(browser, site, admin, first):
    cases = due(admin)
    with open_page(browser, site) as page:
        sign_in(page, first)
        page.goto("/")
        assert_accessible(page)
        start(page)
        shows(page, cases[0])

        page.evaluate(  # Both within one turn, and then one as the next page starts.
            "for (const key of '23') document.body.dispatchEvent("
            "new KeyboardEvent('keydown', {key, bubbles: true}))"
        )
        page.add_init_script(
            "addEventListener('DOMContentLoaded', () => document.body.dispatchEvent("
            "new KeyboardEvent('keydown', {key: '3', bubbles: true})))"
        )
        shows(page, cases[1])
        expect(page.locator("#last")).to_contain_text("You answered birch")
        assert_accessible(page)

        page.keyboard.down("1")
        shows(page, cases[2])
        page.keyboard.down("1")  # Still held, so this is a repeat.
        page.keyboard.up("1")
        page.keyboard.press("ArrowRight")
        shows(page, cases[3])
        assert labels(admin) == {cases[0].id: "birch", cases[1].id: "ash"}

        page.keyboard.press("ArrowLeft")
        shows(page, cases[1])
        page.keyboard.type("/oak 1")
        page.keyboard.press("Enter")
        page.get_by_label("It is a new class").check()
        page.get_by_role("button", name="Save").click()
        shows(page, cases[3])
        page.go_back()
        shows(page, cases[3])
        assert labels(admin) == {cases[0].id: "birch", cases[1].id: "oak 1"}


def test_many_classes_are_typed(page, admin):
    frame = blobs(classes=[f"kind {number}" for number in range(12)])
    run = finished_run(admin, frame, name="many", gate="threshold", folds=3)
    deployed(admin, run.models[0], "many", spot_checks=1)
    predict_many(admin, "many", fresh_cases(3)[0])
    start(page, "/deployments/2/review")

    expect(page.locator("#review[data-ready] #typed")).to_be_focused()
    case = page.locator("#case").get_attribute("data-case")
    page.keyboard.type("Kind 11")
    page.keyboard.press("Enter")
    expect(page.locator("#review[data-ready] #last")).to_contain_text("You answered kind 11")
    assert labels(admin, "many") == {case: "kind 11"}
    assert_accessible(page)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#case")).to_have_attribute("data-case", case)


def test_a_phone_without_scripts_answers_one_case_for_a_slow_double_tap(
    browser, site, admin, first
):
    cases, phone = due(admin), {"width": 360, "height": 900}
    with open_page(browser, site, java_script_enabled=False, viewport=phone) as page:
        sign_in(page, first)
        page.goto("/")
        page.get_by_role("button", name="Review").click()
        page.wait_for_timeout(500)
        # Time stands still for the next page, however slowly this machine loads it.
        devtools = page.context.new_cdp_session(page)
        devtools.send("Animation.enable")
        devtools.send("Animation.setPlaybackRate", {"playbackRate": 0})
        for case in cases[:2]:
            expect(page.locator("#case")).to_have_attribute("data-case", case.id)
            page.wait_for_load_state()
            box = page.get_by_role("button", name="cedar").bounding_box()
            page.mouse.click(box["x"] + 20, box["y"] + 20)

        page.wait_for_timeout(500)
        assert labels(admin) == {cases[0].id: "cedar"}
        assert page.evaluate("document.documentElement.scrollWidth") == phone["width"]
