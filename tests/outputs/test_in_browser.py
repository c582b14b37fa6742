"""From a transformers pipeline's output to a served answer, with a role corrected on the way."""

from playwright.sync_api import expect

from demur.runs.runs import get_run
from tests.outputs.shapes import SHAPES, saved
from tests.support.browsing import assert_accessible
from tests.support.data import work
from tests.support.serving import deployed


def test_the_preview_says_what_it_found_and_takes_corrections(page, admin, db):
    model, table = SHAPES["transformers, the best"].table()
    table = table.assign(correct=model.best == model.truth, girth=model.girth)
    page.goto("/datasets/new")
    file = {"name": "trees.csv", "mimeType": "text/csv", "buffer": saved(table, "CSV")}
    page.get_by_label("File").set_input_files(file)
    page.get_by_role("button", name="Upload and preview").click()

    found = page.get_by_text("Your model's answers in 'label'")
    expect(found).to_contain_text(
        f"confidence in 'score'; it is right on {table.correct.mean():.0%}"
    )
    expect(page.get_by_label("Warnings")).to_contain_text("'correct' tells whether the model is")
    assert_accessible(page)
    for kind, said in [("numeric", "with no score"), ("probability", "confidence in 'score'")]:
        page.get_by_label("Kind of score").select_option(label=kind)
        page.get_by_role("button", name="Read again").first.click()
        expect(found).to_contain_text(said)

    page.get_by_role("button", name="Store and continue").first.click()
    page.get_by_label("Kind of gate").select_option("threshold", force=True)
    page.get_by_role("button", name="Run the experiment").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    work(db)
    expect(page.locator("#net-gain")).to_be_visible(timeout=30_000)
    page.goto(f"/deployments/{deployed(admin, get_run(admin, 1).models[0]).id}/predict")
    for field, typed in [("The case's id", "c1"), ("label", "Oak"), ("score", "0.35")]:
        page.get_by_label(field, exact=True).fill(typed)
    page.get_by_role("button", name="Answer the case").click()
    expect(page.get_by_text("Its confidence, 0.350, is below the cut")).to_be_visible()
