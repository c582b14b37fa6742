"""The main job in a real browser: from a file to its net gain."""

from importlib import resources

from playwright.sync_api import expect

from demur.runs.runs import get_run
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, finished_run, work
from tests.support.reading_pages import csv_rows

YEAST = resources.files("demur.files") / "sample_data" / "yeast.data"
SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


def await_charts(page):
    expect(page.locator("[data-drawn] svg")).to_have_count(4, timeout=60_000)


def test_yeast_goes_from_its_file_to_its_net_gain(page, admin, db):
    page.get_by_role("link", name="New experiment").first.click()
    page.get_by_label("File").set_input_files(str(YEAST))
    page.get_by_role("button", name="Upload and preview").click()
    expect(page.get_by_label("Kind of column_1", exact=True)).to_contain_text("identifier (found)")
    page.get_by_label("Label").select_option("column_10")
    assert_accessible(page)
    page.get_by_role("button", name="Store and continue").first.click()
    expect(page.get_by_text("1,484 rows, 8 features and 10 classes")).to_be_visible()
    page.get_by_role("button", name="Run the experiment").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()

    work(db)
    shown = page.locator("#net-gain").inner_text()  # The page finds out by itself.
    report = get_run(admin, 1).models[0].report
    assert shown == f"{report.net_gain.held_out:+.3f}"
    assert 0 < report.net_gain.held_out < report.baselines.ceiling
    expect(page.locator("#gates tbody tr")).to_have_count(len(report.candidates))
    expect(page.locator("#confusion")).to_contain_text("UNKNOWN")
    await_charts(page)
    for chart, title in zip(
        page.locator("#curves .chart").all(), ("Net gain", "Risk"), strict=True
    ):
        expect(chart).to_contain_text(title)
    assert_accessible(page)

    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_role("link", name="Size", exact=True).click()
    expect(page.get_by_role("region", name="Evaluations").locator("td").nth(1)).to_have_text("8")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.get_by_role("region", name="Evaluations").bounding_box()["height"] < 1200

    page.goto("/runs")
    expect(page.locator("#run-1 strong")).to_be_in_viewport(ratio=1)
    page.get_by_label("Compare run 1").check()
    page.get_by_role("button", name="Compare the ticked runs").click()
    expect(page).to_have_url("/compare?run=1")


def test_names_stay_text_in_pages_charts_and_exports(page, pages, admin):
    frame = blobs(classes=(SCRIPT, FORMULA, "UNKNOWN"))
    frame = frame.rename(columns={"x0": FORMULA, "x1": SCRIPT})
    finished_run(admin, frame, name=FORMULA + SCRIPT, gate="class-threshold")
    pages.post("/runs/1/annotation", data={"tags": SCRIPT, "notes": SCRIPT})

    lists = ["/", "/runs", "/datasets", "/splits", "/experiments", "/models"]
    shown = [f"{address}/1" for address in lists[2:]]
    for address in [*lists, *shown, "/runs/1", "/experiments/new?clone=1"]:
        response = pages.get(address)
        assert "&lt;script&gt;" in response.text
        assert SCRIPT not in response.text
    exports = ["/runs?format=csv", "/searches/1/evaluations.csv"]
    for address in exports + [
        f"/models/1/{name}.csv" for name in ("cases", "confusion", "classes")
    ]:
        rows = csv_rows(pages.get(address))
        cells = [cell for row in rows for pair in row.items() for cell in pair]
        assert any(cell.startswith(f"'{FORMULA}") for cell in cells)
        assert not any(cell.startswith("=") for cell in cells)

    page.goto("/runs/1")
    await_charts(page)
    expect(page.get_by_role("heading", level=1)).to_contain_text(FORMULA + SCRIPT)
    assert page.locator("main script").count() == 0
