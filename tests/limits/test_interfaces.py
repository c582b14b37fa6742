"""A team's question, asked in one form, through the client, and as the tutorial asks it."""

import io
import re
import shlex
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from demur import Client, Money
from demur.datasets.datasets import add_dataset
from demur.profiles.profiles import get_profile
from demur.runs.experiments import get_experiment
from demur.runs.runs import get_run
from tests.support.browsing import assert_accessible
from tests.support.data import upload, work
from tests.support.forms import form_with, link_to
from tests.support.loans import MONEY, loans
from tests.support.reading_pages import words
from tests.support.site import sign_in, token_for


def store(admin):
    with admin.writing() as session:
        add_dataset(session, admin, upload(admin, loans(3000)))


@pytest.mark.slow
def test_one_form_asks_the_question_and_the_chart_leads_to_another_run(page, admin, db):
    store(admin)
    sign_in(page, admin)
    page.goto("/experiments/new?dataset_id=1")
    for section in ("Costs in money", "Limits", "Groups"):
        page.locator("summary", has_text=section).click()
    typed = {
        "A wrong “yes”": "400",
        "A wrong “no”": "60",
        "A review costs": "25",
        "Currency": "EUR",
    }
    for label, text in (typed | {"Most that reviewers": "8", "Most errors": "5%"}).items():
        page.get_by_label(label).fill(text)
    page.get_by_label("region", exact=True).check()
    page.get_by_role("button", name="Run the experiment").click()
    expect(page.get_by_role("alert")).to_contain_text("8 is not a share from 0 to 1")
    assert_accessible(page)
    page.get_by_label("Most that reviewers").fill("8%")
    page.get_by_role("button", name="Run the experiment").click()
    page.wait_for_url("**/runs/1")
    work(db)
    page.reload()

    model = get_run(admin, 1).models[0]
    assert get_profile(admin, model.profile_id).utilities.build() == MONEY
    expect(page.locator("#cost")).to_contain_text(model.money.summary)
    expect(page.locator("#limits")).to_contain_text("The limits conflict")
    expect(page.locator("#groups")).to_contain_text("region: north")
    assert_accessible(page)
    chart = page.locator("#trade-off .chart")
    for drawn in ("Capacity: 8%", "Error limit: 5%", "This model", "Cost per case, EUR"):
        expect(chart).to_contain_text(drawn)

    chart.click(position={"x": chart.bounding_box()["width"] / 4, "y": 100})
    name, _, share = page.get_by_label("Another point").input_value().partition("=")
    page.get_by_role("button", name="Run with this limit").dblclick()
    page.wait_for_url("**/runs/2")
    spec = get_experiment(admin, 2).spec
    assert (name, spec.max_rejected, spec.max_error, spec.by) == (
        "max_rejected",
        float(share),
        None,
        ("region",),
    )
    assert 0.15 < spec.max_rejected < 0.3


def test_the_client_the_repeated_command_and_the_evidence_agree(
    site, admin, db, demur, worker_here, tmp_path, monkeypatch
):
    loans(3000).to_csv(tmp_path / "loans.csv", index=False)
    with Client(site, token_for(admin)) as client:
        dataset = client.upload(tmp_path / "loans.csv", "loans")
        run = client.submit(dataset, MONEY, gate="class-threshold", max_error=0.1, by=["region"])
        work(db)
        (model,) = client.wait(run)["models"]
        evidence = zipfile.ZipFile(io.BytesIO(client.download("/runs/1/evidence.zip")))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("demur.runs.runs.RunView.mirrored", True)
    printed = demur(*shlex.split(get_experiment(admin, 1).command)[1:], "--json")

    assert printed["money"] == model["money"]
    for key in ("delivered", "accepted_error", "limits", "groups"):
        assert printed[key] == model["report"][key]
    report = next(
        evidence.read(n).decode() for n in evidence.namelist() if n.endswith("report.html")
    )
    for said in (model["money"]["summary"], model["report"]["limits"]["summary"], "north"):
        assert said in report


def test_a_profile_in_money_is_made_and_revised_by_its_form(pages, admin):
    form = form_with(pages, "/profiles/new?by=money", "Ask for each of these classes")
    shown = form.send(refine="", classes="a\nb\nc", review="2")
    costs = {'wrong ["a"]': "9", 'wrong ["a", "c"]': "30", "mistake": "4", "name": "Trees"}
    refused = form_with(pages, shown, "Save the profile").send(**costs, reviewer_accuracy="98")
    assert "accuracy is 98" in words(refused)
    saved = form_with(pages, refused, "Save the profile").send(reviewer_accuracy="98%")
    revising = link_to(pages.get(saved.location), "Revise or clone")
    form_with(pages, revising, "Save the profile").send(review="3")

    wrong = {"a": {"b": 9, "c": 30}}
    assert [get_profile(admin, n).utilities.build() for n in (1, 2)] == [
        Money(wrong=wrong, mistake=4, review=review, reviewer_accuracy=0.98) for review in (2, 3)
    ]


def test_the_tutorial_tells_what_its_commands_print(demur, worker_here, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("demur.runs.runs.RunView.mirrored", True)
    monkeypatch.setattr("demur.serving.deployments.DeploymentSummary.mirrored", True)
    exec(re.search(r'python -c "(.*?)"', page, flags=re.DOTALL)[1], {})
    commands = re.findall(r"^\./run demur (.*)", page.replace("$RUN", "2"), flags=re.MULTILINE)
    _, asked, relaxed, _, _, before, _, after, replayed, checked = (
        " ".join(demur(*shlex.split(command)).split()) for command in commands
    )

    first, second = (float(re.search(r"costs ([\d.]+) a case", run)[1]) for run in (asked, relaxed))
    assert 9 < min(first, second) <= max(first, second) < 11
    assert "The limits conflict" in asked
    assert float(re.search(r"'yes' if its probability is at least ([\d.]+\d)", asked)[1]) < 0.3
    assert "Its limits are met" in relaxed
    assert re.search(r"The share rejected is \S+ where signal is 'strong'", relaxed)
    assert "The cost per case is not known yet" in before
    assert "It keeps its promises." in after
    assert ("matches its replay" in replayed, "intact" in checked) == (True, True)


def test_part_of_the_costs_is_refused_and_not_dropped(pages, admin):
    store(admin)
    form = form_with(pages, "/experiments/new?dataset_id=1", "Run the experiment")
    refused = form.send(reviewer_accuracy="0.8", currency="EUR")
    assert (refused.status_code, "A review costs: Field required" in words(refused)) == (422, True)
