"""Work goes to the team that its page showed, or to the team of what it is made from."""

import io

import pytest

from demur.accounts import people
from demur.accounts.requests import Access, TeamSpec
from demur.catalogue.requests import Listing
from demur.datasets.datasets import create_dataset, get_dataset
from demur.profiles.profiles import get_profile, list_profiles
from demur.runs.experiments import get_experiment
from tests.support.data import blobs, upload
from tests.support.database import add_user
from tests.support.forms import form_with, link_to
from tests.support.site import page_client


@pytest.fixture(autouse=True)
def second_team(admin):
    people.create_team(admin, TeamSpec(name="Second"))


def switch(pages):
    assert form_with(pages, "/", "Work in Second").send(team="2").status_code == 302


def test_a_switch_in_another_tab_does_not_move_what_an_open_form_stores(pages, admin):
    file = io.BytesIO(blobs().to_csv(index=False).encode()), "trees.csv"
    preview = form_with(pages, "/datasets/new", "Upload and preview").send(file=file).location
    dataset = form_with(pages, preview, "Store and continue")
    profile = form_with(pages, "/profiles/new", "Save the profile")

    switch(pages)
    dataset.send(store="")
    profile.send(name="Strict")
    form_with(pages, "/profiles/new", "Save the profile").send(name="Strict", no_scripts=[])

    made = get_dataset(admin, 1), get_profile(admin, 1), get_profile(admin, 2)
    assert [each.team for each in made] == ["Default", "Default", "Second"]


def test_a_form_of_a_team_that_its_sender_has_left_stores_nothing(app, admin):
    member = add_user(admin.db, "analyst")
    form = form_with(page_client(app, member), "/profiles/new", "Save the profile")

    people.set_access(admin, member.user_id, Access(role="member", team_ids=[2]))

    assert form.send(name="Strict").status_code == 404
    assert list_profiles(admin, Listing()).total == 0


def test_a_datasets_clone_stays_in_its_team(pages, admin):
    create_dataset(admin, upload(admin, blobs(60), "trees"))
    switch(pages)

    preview = form_with(pages, "/datasets/1", "Clone and edit").send().location
    form_with(pages, preview, "Store and continue").send(store="", kind="ignore:x0")

    clone = get_dataset(admin, 2)
    assert (clone.team, clone.version) == ("Default", 2)


def test_a_profile_that_is_made_for_an_experiment_is_used_in_it(pages, admin):
    create_dataset(admin, upload(admin, blobs(60), "trees"))
    switch(pages)

    new = form_with(pages, "/experiments/new?dataset_id=1", "Create a profile").send().location
    saved = form_with(pages, new, "Save the profile").send(name="Strict", fn="0.2")
    back = link_to(pages.get(saved.location), "Use in your experiment")
    form_with(pages, back, "Run the experiment").send()

    first = get_experiment(admin, 1).profiles[0]
    assert (first.name, first.team) == ("Strict", "Default")
