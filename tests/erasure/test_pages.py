import pytest
from playwright.sync_api import expect

from demur.erasure.erasures import list_erasures
from demur.erasure.requests import ErasureListing
from tests.erasure.people import CASE, ROW
from tests.erasure.traces import tables_with
from tests.support.browsing import assert_accessible
from tests.support.data import work
from tests.support.site import open_page, sign_in


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


@pytest.mark.slow
def test_an_administrator_holds_erases_and_runs_again(db, admin, site, browser):
    with open_page(browser, site) as page:
        sign_in(page, admin)
        page.goto("/deployments/1/data")
        page.get_by_label("Reason for a hold").fill("Matter 7")
        press(page, "Place a hold")
        assert_accessible(page)

        page.goto("/predictions/4")
        page.get_by_role("link", name="Erase").click()
        expect(page.get_by_label("Ids")).to_have_value("c3")
        page.get_by_label("Reason").fill("Request <b>12</b>")
        press(page, "Show what this would erase")
        expect(page.get_by_text("is under a legal hold: Matter 7")).to_be_visible()
        expect(page.get_by_role("button", name="Erase for good")).to_have_count(0)

        other = page.context.new_page()
        other.goto("/deployments/1/data")
        press(other, "Lift the hold")
        press(page, "Show what this would erase")
        expect(page.get_by_text("1 of its 525 rows")).to_be_visible()
        assert_accessible(page)
        assert "predictions" in tables_with(db.url, CASE)
        page.get_by_role("button", name="Erase for good").dblclick()
        page.wait_for_url("**/erasures**")
        work(db)
        assert tables_with(db.url, CASE) == set()
        assert list_erasures(admin, ErasureListing()).total == 1
        page.go_back()
        expect(page.get_by_role("heading", name="Erase cases")).to_be_visible()

        page.goto("/datasets/1")
        page.get_by_text("Erasure and legal hold").click()
        page.get_by_role("link", name="Erase rows").click()
        page.get_by_label("Or rows").fill("1")
        page.get_by_label("Reason").fill("Request 13")
        press(page, "Show what this would erase")
        expect(page.get_by_text(f"Row 1: id {ROW}-id")).to_be_visible()
        press(page, "Erase for good")
        assert_accessible(page)
        assert tables_with(db.url, ROW) == set()
        page.get_by_role("button", name="Run again").first.click()
        page.wait_for_url("**/runs/3")


def test_an_empty_form_never_means_the_whole_dataset(pages):
    refused = pages.post("/datasets/1/erase", data={"reason": "Asked", "confirmed": "true"})

    assert (refused.status_code, "tick the whole dataset" in refused.text) == (422, True)


def test_a_hold_is_not_lifted_from_a_page_that_shows_an_older_one(pages, api):
    for reason in ("Matter 7", "Matter 7 and matter 8"):
        pages.post("/deployments/1/hold", data={"reason": reason})

    assert pages.post("/deployments/1/hold", data={"lift": "Matter 7"}).status_code == 409
    assert api.get("/api/v1/deployments/1/retention").json["hold"] == "Matter 7 and matter 8"


def test_the_form_sets_and_clears_retention_and_erased_cases_still_show(db, pages, api):
    def saved(**fields):
        assert pages.post("/deployments/1/data", data=fields).status_code == 302
        found = api.get("/api/v1/deployments/trees/retention").json
        return found["keep_days"], found["unkept"]

    assert saved(keep_days="30", unkept="phone\nmail") == (30, ["phone", "mail"])
    assert saved(keep_days="", unkept="") == (0, [])

    body = {"deployment": "trees", "ids": ["c0", "c3"], "reason": "Asked"}
    assert [api.post("/api/v1/erasures", json=body).status_code for _ in range(2)] == [201, 404]
    for path in ("predictions?per_page=1000", "labels", "predictions?format=csv", "review", "data"):
        assert pages.get(f"/deployments/1/{path}").status_code == 200, path
    for path in ("/predictions/4", "/predictions/4/lineage", "/audit", "/erasures", "/models/2"):
        assert "eras" in pages.get(path).text.partition("<main")[2].lower(), path
