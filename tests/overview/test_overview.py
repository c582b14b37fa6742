from playwright.sync_api import expect

from demur.catalogue.annotations import annotate
from demur.catalogue.requests import Annotation
from demur.method.money import Money
from demur.method.utilities import DEFAULT_UTILITIES
from demur.overview.overview import OverviewPaging, get_overview
from demur.runs.tables import RunRow
from demur.sweeps.tables import SweepRow
from tests.support import sweeps
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, finished_run, submit, work
from tests.support.database import add_user
from tests.support.reading_pages import text_of
from tests.support.retraining import Stream
from tests.support.site import page_client


def overview_of(caller):
    return get_overview(caller, OverviewPaging())


def test_an_empty_overview_leads_to_a_first_result_which_it_then_shows(page, admin, tmp_path):
    blobs(200).to_csv(tmp_path / "trees.csv", index=False)
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    assert_accessible(page)
    page.get_by_label("File").set_input_files(tmp_path / "trees.csv")
    page.get_by_role("button", name="Upload and preview").click()
    page.get_by_role("button", name="Store and continue").first.click()
    page.get_by_role("button", name="Run the experiment").click()
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#running")).to_contain_text("Run 1, trees")

    work(admin.db)
    expect(page.locator("#best")).to_contain_text("Run 1 blend")
    expect(page.locator("#running")).to_contain_text("Nothing is running")
    assert_accessible(page)


def test_each_dataset_has_a_best_model_under_each_profile(admin):
    profiles = DEFAULT_UTILITIES, Money(mistake=10, review=2, currency="EUR")
    runs = [finished_run(admin, profiles=profiles, gate=gate) for gate in ("none", "threshold")]
    other = finished_run(admin, blobs(seed=1), name="others", gate="none")
    newest, trees = overview_of(admin).datasets.items

    assert [model.run_id for model in newest.best] == [other.id]
    best = [max((run.models[n] for run in runs), key=lambda m: m.delivered) for n in (0, 1)]
    assert [(model.id, model.among) for model in trees.best] == [(each.id, 2) for each in best]
    assert (trees.best[1].cost, trees.best[1].currency) == (
        best[1].money.per_case.model.held_out,
        "EUR",
    )

    annotate(admin, RunRow, best[0].run_id, Annotation(archived=True))
    assert best[0].id not in [model.id for model in overview_of(admin).datasets.items[1].best]
    assert overview_of(add_user(admin.db, "outsider", team="Another")).datasets.total == 0


def test_a_sweep_is_one_line_while_it_runs_and_only_its_winner_counts(admin):
    sweep_id = sweeps.submit(admin, seeds=4, gate=["none", "threshold"])
    submit(admin, name="single", gate="none")
    assert [(each.noun, each.subject_id) for each in overview_of(admin).under_way] == [
        ("run", 9),
        ("sweep", sweep_id),
    ]

    work(admin.db)
    (best,) = overview_of(admin).datasets.items[1].best
    assert (best.id, best.among) == (sweeps.get_sweep(admin, sweep_id).winner.model_id, 1)


def test_a_broken_promise_and_an_approval_await_those_who_can_act(admin, app):
    stream = Stream(admin, blobs())
    assert "no cases yet" in text_of(page_client(app, admin), "#deployments")
    stream.send(blobs(400, seed=1, classes=("birch", "cedar", "ash")))
    stream.policy(promotion="approval", second_person=True)
    stream.retrain()
    colleague, auditor = add_user(admin.db, "colleague"), add_user(admin.db, "auditor", "auditor")
    pages = page_client(app, colleague)

    assert "breaks a promise" in text_of(pages, "#deployments")
    assert "does not keep its promises" in text_of(pages, "#awaiting")
    assert "awaits your approval" in text_of(pages, "#awaiting")
    assert overview_of(admin).awaiting == overview_of(auditor).awaiting == []
    assert len(overview_of(admin).datasets.items) == 1


def test_neither_a_lucky_split_nor_a_tiny_test_is_called_the_best(admin):
    tested = finished_run(admin, blobs(600), gate="none")
    tiny = finished_run(admin, blobs(600), gate="threshold", held_out_share=0.02, seed=1)
    sweeps.finished_sweep(admin, blobs(600), seeds=2, protocol="nested", folds=3)
    mistaken = sweeps.finished_sweep(admin, blobs(600))
    annotate(admin, SweepRow, mistaken.id, Annotation(archived=True))

    (best,) = overview_of(admin).datasets.items[0].best
    assert tiny.delivered > tested.delivered
    assert (best.run_id, best.among) == (tested.id, 2)
