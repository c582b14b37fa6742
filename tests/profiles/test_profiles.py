"""Profiles through the forms, the lottery questions and the API."""

import json
import re
from html import unescape

import pytest

from demur.catalogue.requests import Listing
from demur.datasets.datasets import create_dataset
from demur.method.utilities import Utilities
from demur.profiles.profiles import get_profile, list_profiles
from tests.support.data import blobs, upload
from tests.support.database import add_user
from tests.support.site import page_client

TYPED = {"tp": "1", "fn": "0.35", "fp": "0", "tn": "0.85"}
COSTS = {"tp": "-10", "fn": "15", "fp": "190", "tn": "20", "currency": "EUR"}


def saved(response, caller):
    assert response.status_code == 302, response.text
    return get_profile(caller, int(response.location.rsplit("/", 1)[1]))


def test_typed_utilities_become_versions_that_keep_author_and_rationale(pages, admin):
    assert "No profiles yet" in pages.get("/profiles").text
    name = "<script>=1+1"
    first = saved(pages.post("/profiles/new", data=TYPED | {"name": name, "rationale": "A"}), admin)
    revision = f"/profiles/new?like={first.id}"
    assert 'value="0.35"' in pages.get(revision).text
    second = saved(pages.post(revision, data=TYPED | {"name": name, "fn": "1"}), admin)

    assert (second.version, second.author, second.utilities.fn) == (2, admin.name, 1)
    assert get_profile(admin, first.id).rationale == "A"
    assert "There is a later version" in pages.get(f"/profiles/{first.id}").text
    assert "above <strong>43.3%" in pages.get(f"/profiles/{first.id}").text
    assert "Rejecting a right answer is worth" in pages.get(f"/profiles/{second.id}").text
    for url in ("/profiles", f"/profiles/{second.id}", revision):
        assert "&lt;script&gt;=1+1" in pages.get(url).text
        assert name not in pages.get(url).text


@pytest.mark.parametrize(
    ("url", "typed", "cause"),
    [
        ("/profiles/new", TYPED | {"fn": "35"}, "The utility fn is 35.0; it must be a number from"),
        ("/profiles/new?by=costs", dict.fromkeys(COSTS, "35"), "All costs are equal"),
    ],
)
def test_a_refused_form_names_the_cause_and_keeps_what_was_typed(pages, admin, url, typed, cause):
    response = pages.post(url, data=typed | {"name": "Mine"})
    assert response.status_code == 422
    assert cause in response.text
    assert 'value="35"' in response.text
    assert list_profiles(admin, Listing()).total == 0


def test_refined_cells_come_from_a_dataset_and_survive_a_change_of_classes(pages, admin):
    dataset = create_dataset(admin, upload(admin, blobs(30)))
    form = TYPED | {"name": "Trees", json.dumps(["reject", "ash", "cedar"]): "0.6"}
    shown = pages.post("/profiles/new", data=form | {"classes_of": dataset.id, "refine": ""}).text
    assert shown.count("ed the answer") == 18
    assert 'value="0.6"' in shown

    form["shown"] = ["ash", "birch", "cedar"]
    fewer = pages.post("/profiles/new", data=form | {"classes": "cedar\r\n ash", "refine": ""}).text
    assert fewer.count("ed the answer") == 8
    many = "\n".join(map(str, range(31)))
    refused = pages.post("/profiles/new", data=form | {"classes": many, "refine": ""}).text
    assert "at most 30 classes, not 31" in refused
    assert 'value="0.6"' in fewer
    assert 'value="0.6"' in refused

    profile = saved(pages.post("/profiles/new", data=form | {"classes": "oak"}), admin)
    assert profile.utilities.refined == [("reject", "ash", "cedar", 0.6)]
    assert 'value="0.6"' in pages.get(f"/profiles/new?like={profile.id}").text


def test_costs_are_rescaled_and_a_gain_comes_back_as_the_money_saved(pages, admin):
    profile = saved(pages.post("/profiles/new?by=costs", data=COSTS | {"name": "Claims"}), admin)
    utilities = profile.utilities.build()
    assert utilities == Utilities(tp=1, fn=0.875, fp=0, tn=0.85)
    gain = utilities.net_gain(tp=800, fn=100, fp=40, tn=60)
    assert profile.in_money(gain) == pytest.approx(60 * (190 - 20) - 100 * (15 + 10))
    assert "2,000 EUR per 1,000 cases" in pages.get(f"/profiles/{profile.id}").text
    assert 'value="190.0"' in pages.get(f"/profiles/new?by=costs&like={profile.id}").text


def test_the_questions_live_in_the_address_and_are_kept_with_the_profile(pages, admin):
    assert "must differ" in pages.get("/profiles/interview?best=0&worst=0").text
    start = "/profiles/interview?best=0&worst=2&answers="
    assert "<b>50%</b> Accepted, and it was right" in pages.get(start).text
    back = re.search(r'href="([^"]*)">Go back', pages.get(start + "ls").text)[1]
    assert unescape(back) == start + "l"
    assert pages.post(start + "ls", data={"name": "Asked"}).status_code == 422

    done = start + "lsessle" + "s"
    assert "contradicts the earlier ones" in pages.get(done).text
    profile = saved(pages.post(done, data={"name": "Asked"}), admin)
    assert profile.utilities.build() == Utilities(tp=1, fn=0.35, fp=0, tn=0.8)
    assert [q.percent for q in profile.answers.questions] == [50, 20, 35, 50, 75, 90, 80, 70]
    assert "inconsistent" in pages.get(f"/profiles/{profile.id}").text


def test_the_questions_can_be_about_classes(pages, admin):
    url = "/profiles/interview?classes=B%0D%0AM"
    assert pages.get(url).text.count(" checked") == 8
    url += "&picked=true&cell=1"
    assert "Accepted the answer B, and it was M" in pages.get(url).text
    profile = saved(pages.post(url + "&best=0&worst=4&answers=eees", data={"name": "M"}), admin)
    assert profile.utilities.build() == Utilities(1, 0.5, 0.5, 0.5, {("accept", "B", "M"): 0})


def test_the_api_asks_the_same_questions_and_takes_the_same_specs(api):
    lotteries = {"best": "tp", "worst": "fp", "choices": []}
    while question := api.post("/api/v1/profiles/interview", json=lotteries).json["question"]:
        lotteries["choices"].append(question["expected"] or "same")
    asked = api.post("/api/v1/profiles", json={"name": "=1+1", "lotteries": lotteries}).json
    assert (asked["utilities"]["fn"], asked["warnings"]) == (0.5, [])
    costed = api.post("/api/v1/profiles", json={"name": "=1+1", "costs": COSTS}).json
    assert (costed["money_per_unit"], costed["currency"]) == (200, "EUR")

    versions = api.get(f"/api/v1/profiles/{asked['id']}/versions").json["items"]
    assert versions == [costed, asked]
    assert api.get("/api/v1/profiles.csv").text.count(",'=1+1,") == 2
    both = api.post("/api/v1/profiles", json={"name": "x", "costs": COSTS, "utilities": TYPED})
    assert both.status_code == 422
    assert "exactly one" in both.json["message"]


def test_other_teams_see_nothing_and_a_revision_stays_in_its_team(app, db, pages, admin):
    member = add_user(db, "member@example.org", team="Other")
    theirs = page_client(app, member)
    own = saved(theirs.post("/profiles/new", data=TYPED | {"name": "P"}), member)
    revised = saved(pages.post(f"/profiles/new?like={own.id}", data=TYPED | {"name": "P"}), member)
    assert (revised.team, revised.version) == ("Other", 2)

    hidden = saved(pages.post("/profiles/new", data=TYPED | {"name": "P"}), admin)
    assert theirs.get(f"/profiles/{hidden.id}").status_code == 404
    assert theirs.get(f"/profiles/new?like={hidden.id}").status_code == 404
