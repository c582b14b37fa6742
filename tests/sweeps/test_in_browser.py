"""A sweep from its form to a deployment, by real workers of which one is killed."""

import re

import pytest
from playwright.sync_api import expect

from demur.sweeps.requests import SweepListing
from demur.sweeps.sweeps import get_sweep, list_sweeps
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, finished_run
from tests.support.forms import form_with
from tests.support.host import eventually, postpone_mlflow


def tick(page, group, *values):
    for value in values:
        page.get_by_role("group", name=group, exact=True).get_by_label(value, exact=True).check()


@pytest.mark.slow
def test_a_sweep_runs_from_the_form_survives_a_killed_worker_and_deploys_its_winner(
    page, admin, host, tmp_path
):
    postpone_mlflow(admin.db)
    blobs().to_csv(tmp_path / "trees.csv", index=False)
    page.goto("/sweeps")
    page.get_by_role("link", name="New sweep").first.click()
    page.get_by_label("File").set_input_files(tmp_path / "trees.csv")
    page.get_by_role("button", name="Upload and preview").click()
    page.get_by_role("button", name="Store and continue").first.click()
    tick(page, "Kind of classifier", "blend", "logistic", "naive-bayes")
    tick(page, "Kind of gate", "threshold", "bayes")
    page.get_by_role("button", name="Count the runs").click()
    expect(page.locator("#count")).to_contain_text("30 runs: 6 settings on 5 splits")
    assert_accessible(page)
    page.get_by_role("button", name="Start 30 runs").dblclick()
    expect(page).to_have_url(re.compile(r"/sweeps/1$"))
    assert_accessible(page)

    doomed = host.spawn("worker")
    eventually(lambda: (now := get_sweep(admin, 1)).runs_succeeded and now.runs_running)
    doomed.kill()
    host.spawn("worker")
    host.spawn("worker")
    expect(page.locator("#summary")).to_contain_text("The winner", timeout=200_000)
    expect(page.locator("#leaderboard tbody tr")).to_have_count(6)
    assert_accessible(page)
    sweep = get_sweep(admin, 1)
    assert (sweep.runs_succeeded, list_sweeps(admin, SweepListing()).total) == (30, 1)

    page.get_by_role("link", name="Deploy the winner").click()
    page.get_by_label("Name", exact=True).fill("trees")
    page.get_by_role("button", name="Deploy").click()
    expect(page.locator("main")).to_contain_text(f"run {sweep.winner.run_id} promised")


def test_the_form_starts_only_what_it_counted_and_keeps_what_was_typed(admin, pages):
    dataset_id = finished_run(admin, gate="none").dataset_id
    form = form_with(pages, f"/sweeps/new?dataset_id={dataset_id}", "Count the runs")
    refused = form.send(gate=["none", "bayes"], max_rejected="5%, 8", bins="8\n16,32")
    assert refused.status_code == 422
    assert "For 8 percent" in refused.text

    counted = form_with(pages, refused, "Count the runs").send(max_rejected="5%, 8%")
    start = form_with(pages, counted, "Start 40 runs")
    changed = start.send(gate=["none", "threshold"])
    assert (changed.status_code, list_sweeps(admin, SweepListing()).total) == (409, 0)

    assert form_with(pages, changed, "Start 40 runs").send(name="mine").location == "/sweeps/1"
    clone = form_with(pages, "/sweeps/new?clone=1", "Count the runs")
    assert "Start 40 runs" in clone.send().text
