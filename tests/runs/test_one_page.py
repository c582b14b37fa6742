"""A run's report for a manager."""

import re

import numpy as np
from playwright.sync_api import expect

from demur.method.money import Money
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, finished_run, submit


def pages_printed(page, paper):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper)))


def test_it_gives_the_decision_and_says_what_was_not_examined(page, admin):
    run = finished_run(admin, gate="threshold")
    report = run.models[0].report
    page.goto(f"/runs/{run.id}")
    page.get_by_role("link", name="One-page report").click()

    expect(page.locator("#decision")).to_contain_text(f"sends {report.rejection_rate:.1%} to a")
    expect(page.locator("#worth")).to_contain_text(
        f"worth {report.delivered.held_out:.3f} per case"
    )
    expect(page.locator("#promises")).to_contain_text("promises neither")
    expect(page.locator("article")).to_contain_text("No groups were examined")
    expect(page.locator("#evidence")).to_contain_text("tested on 80 past cases")
    assert_accessible(page)


def test_the_fullest_report_still_prints_on_one_page(page, admin):
    long = "a name that is a good deal longer than most of them "
    frame = blobs(900, classes=[f"{long}{n}" for n in range(3)])
    frame = frame.assign(ward=[f"{long}{n % 9}" for n in range(900)], side=np.sign(frame["x0"]))
    frame.loc[:2, "label"] = "rare"
    money = Money(mistake=400, review=25, currency="EUR", volume=120_000, per="month")
    limits = {"max_rejected": 0.08, "max_error": 0.05, "limits_by_group": True}
    table = frame.iloc[[*range(900), *range(3, 300)]]
    run = finished_run(admin, table, [money], long * 3, gate="threshold", by="ward,side", **limits)
    page.goto(f"/runs/{run.id}/report")

    expect(page.locator("#worth")).to_contain_text(run.models[0].money.summary)
    expect(page.locator("#promises")).to_contain_text("Its limits are not met")
    expect(page.locator(".groups tbody tr")).to_have_count(6)
    assert (pages_printed(page, "A4"), pages_printed(page, "Letter")) == (1, 1)


def test_a_run_without_a_result_has_no_report(admin, pages):
    response = pages.get(f"/runs/{submit(admin)}/report")
    assert (response.status_code, "its status is queued" in response.text) == (409, True)
