"""Nothing that a person has typed, ticked or answered is lost on the way through the pages."""

import io

import pytest
from playwright.sync_api import expect

from demur.datasets.datasets import get_dataset
from demur.method.elicitation import all_cells
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles import profiles
from demur.profiles.requests import LotteriesSpec, ProfileSpec
from demur.runs.experiments import get_experiment
from demur.runs.tables import RunRow
from demur.work import attempts
from tests.support.data import blobs, submit
from tests.support.forms import form_with, link_to
from tests.support.reading_pages import words
from tests.support.site import open_page, page_client, sign_in

NEW_EXPERIMENT = "/experiments/new?dataset_id=1"


def test_typed_utilities_lead_the_profile_that_was_ticked_beforehand(pages, admin):
    submit(admin)
    form = form_with(pages, NEW_EXPERIMENT, "Run the experiment")
    ticked, _ = form.fields.getlist("utilities")

    form.send(utilities=[ticked, "tp=1,fn=0.8,fp=0,tn=0.8"])

    assert [profile.utilities.fn for profile in get_experiment(admin, 2).profiles] == [0.8, 0.35]


def test_the_experiment_form_comes_back_filled_in_after_creating_a_profile(pages, admin):
    submit(admin)
    typed = {"name": "Ward 7 & 8", "gate": "threshold", "seed": "5"}
    leaving = form_with(pages, NEW_EXPERIMENT, "Create a profile").send(**typed)

    costs = link_to(pages.get(leaving.location), "Give costs in money")
    amounts = {"mistake": 9, "review": 2, "currency": "EUR", "name": "Costs"}
    saved = form_with(pages, costs, "Save the profile").send(**amounts)
    back = link_to(pages.get(saved.location), "Use in your experiment")
    form_with(pages, back, "Run the experiment").send()

    made = get_experiment(admin, 2)
    assert (made.name, made.spec.gate, made.spec.seed) == ("Ward 7 & 8", "threshold", 5)
    assert made.profile_ids == [2, 1]


@pytest.mark.parametrize(
    ("classes", "refined"),
    [([], []), (["b", "a"], all_cells("ab")[::-1]), (["a", "b", "c"], all_cells("ab"))],
)
def test_a_revision_starts_from_the_lottery_answers_and_keeps_them(pages, admin, classes, refined):
    ends = (
        {"best": "tp", "worst": "fp"} if not refined else {"best": refined[2], "worst": refined[1]}
    )
    given = {"classes": classes, "refined": refined, "choices": [], **ends}
    while LotteriesSpec.parse(given).interview().question:
        given["choices"].append(("sure", "lottery", "same")[len(given["choices"]) % 3])
    first = profiles.create_profile(admin, ProfileSpec.parse({"name": "P", "lotteries": given}))

    revision = link_to(pages.get("/profiles/1"), "Revise or clone")
    form_with(pages, revision, "Save the profile").send(rationale="Reworded")
    form_with(pages, "/profiles/new?like=2", "Save the profile").send(rationale="Again")

    for later in (profiles.get_profile(admin, 2), profiles.get_profile(admin, 3)):
        assert (later.answers, later.utilities.build()) == (first.answers, first.utilities.build())
    form_with(pages, "/profiles/new?like=3", "Save the profile").send(fn="0.123")
    assert profiles.get_profile(admin, 4).answers is None


def test_corrected_kinds_outlast_a_wrong_separator(pages, admin):
    table = blobs(60).assign(site=["north", "south"] * 30).to_csv(index=False).encode()
    upload = form_with(pages, "/datasets/new", "Upload and preview")
    page = upload.send(file=(io.BytesIO(table), "trees.csv")).location
    page = form_with(pages, page, "Read again").send(kind=["ignore:x0"], label="site")

    for separator in (";", "ab", "|"):
        page = form_with(pages, page, "Read again").send(separator=separator)
    assert "no column “x0”, “site”. Your choices for them are kept" in words(page)
    page = form_with(pages, page, "Read again").send(separator=",")
    form_with(pages, page, "Store and continue").send(store="")

    kinds = {column.name: column.kind for column in get_dataset(admin, 1).preview.columns}
    assert (kinds["x0"], kinds["site"]) == ("ignored", "label")


def test_a_studys_clone_keeps_its_name(world):
    pages = page_client(world.app, world.callers["member"])
    clone = link_to(pages.get("/studies/1"), "Clone and edit")
    made = form_with(pages, clone, "Start the study").send(name="Pilot")

    clone = link_to(pages.get(made.location), "Clone and edit")

    assert form_with(pages, clone, "Start the study").fields["name"] == "Pilot"


@pytest.mark.parametrize("scripts", [False, True])
def test_the_picker_keeps_its_ticks(browser, site, admin, scripts):
    for name in "ABCDEFGHIJKL":
        named = profiles.typed_profile(DEFAULT_UTILITIES).model_copy(update={"name": name})
        profiles.create_profile(admin, named)
    with open_page(browser, site, java_script_enabled=scripts) as page:
        sign_in(page, admin)
        page.goto("/compare?pick=profile")
        page.check("#pick-12")
        page.get_by_role("button", name="Next").click()
        page.check("#pick-1")
        page.get_by_label("Search profiles").fill("E")
        page.get_by_role("button", name="Search").click()
        page.check("#pick-5")
        if scripts:
            page.get_by_role("link", name="Profile", exact=True).click()
            page.wait_for_url(lambda url: "sort=name" in url)
            expect(page.locator("#pick-5")).to_be_checked()
        page.get_by_role("button", name="Add the ticked profiles").click()

        for name in "LAE":
            expect(page.get_by_role("link", name=f"Profile: {name}")).to_be_visible()


def test_a_run_that_ends_does_not_reload_away_the_notes_being_typed(page, admin):
    run_id = submit(admin)
    page.goto(f"/runs/{run_id}")
    page.get_by_text("Edit the tags and notes").click()
    page.get_by_role("textbox", name="Notes").fill("Half a thought")

    attempts.cancel(admin, RunRow, run_id)

    expect(page.get_by_text("This has ended")).to_be_visible(timeout=30_000)
    expect(page.get_by_role("textbox", name="Notes")).to_have_value("Half a thought")
