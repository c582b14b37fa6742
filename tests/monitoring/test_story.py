"""From accepted answers that go wrong to the alert that closes, in a real browser."""

import pytest
from playwright.sync_api import expect

from demur.monitoring.alerts import list_alerts
from demur.monitoring.requests import AlertListing
from demur.monitoring.status import get_status
from demur.operations.demo import CHEAP_REVIEW
from demur.operations.demo_claims import NAME, queue_claims
from demur.retraining import decisions, events
from demur.retraining.requests import RollbackSpec
from demur.reviewing.queues import get_queue
from tests.support.browsing import assert_accessible
from tests.support.data import work
from tests.support.monitoring import Desk, claims_run, nothing
from tests.support.receivers import deliver, mail_server


@pytest.mark.slow
def test_a_team_hears_of_wrong_answers_and_mends_them(page, admin):
    desk = Desk(admin, claims_run(admin, gate="logistic"), share=0.2)
    desk.send(500)
    page.goto("/deployments/1")
    expect(page.locator("#error")).not_to_contain_text("worse than promised")

    with mail_server() as mail:
        page.get_by_role("link", name="Alerts").click()
        page.get_by_role("link", name="Add a mail, chat or webhook destination").click()
        page.get_by_label("Name", exact=True).fill("Claims desk")
        page.get_by_label("Address", exact=True).fill(mail.address)
        page.get_by_role("button", name="Add").click()

        broken = desk.send(2000, nothing, broken=True).set_index("id")
        assert desk.open == []
        page.goto("/deployments/1")
        page.get_by_role("link", name="Review the waiting cases").click()
        page.get_by_role("button", name="Start reviewing").click()
        for answered in range(1, 151):
            case = page.locator("#review[data-ready] #case").get_attribute("data-case")
            key = page.get_by_role("button", name=broken["label"][case], exact=True)
            with page.expect_navigation():
                page.keyboard.press(key.get_attribute("aria-keyshortcuts"))
            if answered % 10 == 0 and (work(admin.db) or desk.open):
                break
        deliver(admin.db)
        (message,) = mail.messages
        assert message["Subject"] == "Alert for claims: accepted error"
        assert "spot checks were wrong" in message.get_body().get_content()

        page.goto("/")
        page.get_by_role("link", name="claims has an alert").click()
        page.get_by_label("Note").fill("The app sends a field the other way round.")
        page.get_by_role("button", name="Acknowledge").dblclick()
        expect(page.get_by_role("heading", name="Alert 1")).to_contain_text("acknowledged")
        assert_accessible(page)

        desk.label(broken.reset_index().query("spot_check or rejected"))
        desk.send(6000, broken=True, labelled=lambda cases: cases["spot_check"] | cases["rejected"])
        page.goto("/deployments/1")
        expect(page.locator("#error .badge")).to_have_text("worse than promised")
        assert_accessible(page)
        page.get_by_role("link", name="Retraining", exact=True).click()
        page.get_by_role("button", name="Retrain").click()
        work(admin.db)
        desk.send(1000, broken=True, labelled=lambda cases: cases["spot_check"] | cases["rejected"])
        deliver(admin.db)
        assert mail.messages[-1]["Subject"] == "Approval needed for claims"

        expect(page.locator("[data-shadow]")).to_be_visible(timeout=30_000)  # It reloads itself.
        page.reload()
        expect(page.locator("[data-shadow]")).to_contain_text("clearly better than version 1")
        page.get_by_role("button", name="Promote the challenger").click()
        desk.send(2000, broken=True)
        deliver(admin.db)
        assert mail.messages[-1]["Subject"] == "Closed for claims: accepted error"

    page.goto("/deployments/1/alerts")
    expect(page.get_by_role("row", name="Accepted error")).to_contain_text("closed")
    assert_accessible(page)
    assert desk.open == []
    assert desk.status.live.accepted_error.high < desk.status.by_version[1].accepted_error.low


@pytest.mark.slow
def test_the_demo_tells_such_a_story_and_leaves_cases_to_review(admin):
    queue_claims(admin, CHEAP_REVIEW)
    work(admin.db)
    (event,), (alert,) = (
        events.list_events(admin, NAME).items,
        list_alerts(admin, AlertListing()).items,
    )
    assert (alert.kind, alert.status) == ("accepted error", "closed")
    assert (event.cause, event.status) == ("alert", "promoted")
    assert "the challenger is clearly better than version 1" in event.note
    status = get_status(admin, NAME)
    assert status.live.accepted_error.high < status.by_version[1].accepted_error.low
    assert get_queue(admin, NAME).waiting.total > 3

    decisions.roll_back(admin, NAME, RollbackSpec())
    assert get_status(admin, NAME).warnings[0].startswith("As version 1, this model was wrong on")
