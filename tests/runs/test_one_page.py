"""A run's report for a manager."""

import re

import numpy as np
from playwright.sync_api import expect

from demur.method.money import Money
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, finished_run, submit
from tests.support.reading_pages import words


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
    expect(page.locator("#promises")).to_contain_text("It cannot promise that at most 5%")
    expect(page.locator("#decision")).to_contain_text("does not meet the limits")
    expect(page.locator(".groups tbody tr")).to_have_count(6)
    # As long as the gaps and the caveats can get.
    page.locator("#gaps").evaluate("element => element.append('gap or more '.repeat(55))")
    page.locator("#evidence li").last.evaluate("element => element.append('a caveat '.repeat(50))")
    assert (pages_printed(page, "A4"), pages_printed(page, "Letter")) == (1, 1)


def test_a_run_without_a_result_has_no_report(admin, pages):
    response = pages.get(f"/runs/{submit(admin)}/report")
    assert (response.status_code, "its status is queued" in response.text) == (409, True)


def test_a_real_gap_is_never_crowded_out_by_columns_that_have_none(admin, pages):
    frame = blobs(3000).assign(branch=np.arange(3000) % 2, channel=np.arange(3000) // 2 % 2)
    frame["sex"] = np.where(np.arange(3000) // 4 % 2, "F", "M")
    frame.loc[(frame["sex"] == "F") & (frame.index % 3 > 0), "label"] = "ash"
    frame.loc[frame["sex"] == "F", ["x0", "x1", "x2", "x3"]] *= -1
    run = finished_run(admin, frame, gate="threshold", by="branch,channel,sex")
    said = words(pages.get(f"/runs/{run.id}/report"))

    assert re.search(r"where sex is 'F', and \S+ where sex is 'M'. That is more than chance", said)
    assert "no gap" not in said.lower()


def test_it_says_that_a_class_was_withheld_and_that_answers_are_votes(admin, pages):
    run = finished_run(admin, gate="threshold", withhold="ash", vote_window=3)
    said = words(pages.get(f"/runs/{run.id}/report"))
    assert "that the model was kept from learning, such as 'ash'" in said
    assert "a vote among the latest 3 cases" in said
