"""A form that edits refuses a stale version, shows the difference, and keeps what was typed."""

from concurrent.futures import ThreadPoolExecutor

from bs4 import BeautifulSoup
from playwright.sync_api import expect

from demur.accounts import people
from demur.accounts.requests import NewName, TeamSpec
from demur.profiles import profiles
from tests.support.database import add_user
from tests.support.forms import form_with
from tests.support.site import page_client


def differences(response):
    assert response.status_code == 409
    table = BeautifulSoup(response.text, "html.parser").select("[aria-label='What has changed'] tr")
    return [[cell.get_text(strip=True) for cell in row.select("th, td")] for row in table[1:]]


def with_profile(pages):
    form_with(pages, "/profiles/new", "Save the profile").send(name="Strict")


def test_stale_notes_are_refused_and_saving_again_keeps_both_changes(pages, admin):
    with_profile(pages)
    first, second = (form_with(pages, "/profiles/1", "Save") for _ in range(2))
    first.send(tags="urgent, ward")

    refused = second.send(notes="Agreed\r\non Monday")

    assert differences(refused) == [["Tags", "empty", "urgent, ward"]]
    assert profiles.get_profile(admin, 1).notes == ""
    assert form_with(pages, refused, "Save").send().location == "/profiles/1"
    saved = profiles.get_profile(admin, 1)
    assert (saved.tags, saved.notes.splitlines()) == (["urgent", "ward"], ["Agreed", "on Monday"])


def test_of_edits_sent_at_once_only_one_is_saved(app, pages, admin):
    with_profile(pages)
    editors = [page_client(app, add_user(admin.db, name)) for name in "abc"]
    forms = [form_with(editor, "/profiles/1", "Save") for editor in editors]

    with ThreadPoolExecutor() as pool:
        responses = pool.map(lambda form, notes: form.send(notes=notes), forms, "abc")

    assert sorted(response.status_code for response in responses) == [302, 409, 409]


def test_a_stale_access_form_does_not_bring_a_deactivated_person_back(pages, admin):
    analyst = add_user(admin.db, "analyst")
    people.create_team(admin, TeamSpec(name="Second"))
    first, second = (form_with(pages, f"/people/{analyst.user_id}", "Save") for _ in range(2))
    first.send(active="false", team_ids=["", "2"])

    refused = second.send(role="auditor")

    assert differences(refused) == [["Active", "yes", "no"], ["Teams", "Default", "Second"]]
    form_with(pages, refused, "Save").send()
    saved = people.get_person(admin, analyst.user_id)
    assert (saved.role, saved.active, saved.team_ids) == ("auditor", False, [2])


def test_a_revision_is_refused_until_the_version_that_it_supersedes_was_shown(pages, admin):
    with_profile(pages)
    first, second = (form_with(pages, "/profiles/new?like=1", "Save the profile") for _ in range(2))
    first.send(fn="0.5")

    with_classes = second.send(tn="0.9", refine="", classes="a\nb")
    refused = form_with(pages, with_classes, "Save the profile").send()

    version, utilities = differences(refused)
    assert version == ["Version", "1, by admin", "2, by admin"]
    assert ("fn=0.35" in utilities[1], "fn=0.5" in utilities[2]) == (True, True)
    assert form_with(pages, refused, "Save the profile").send().location == "/profiles/3"
    assert profiles.get_profile(admin, 3).utilities.tn == 0.9
    assert second.send(name="A clone").location == "/profiles/4"


def test_a_double_click_on_save_is_no_conflict(pages, admin):
    with_profile(pages)
    form = form_with(pages, "/profiles/1", "Save")

    assert [form.send(tags="urgent,ward").location for _ in range(2)] == ["/profiles/1"] * 2
    assert profiles.get_profile(admin, 1).tags == ["urgent", "ward"]


def test_what_back_types_in_again_does_not_undo_a_later_change(page, admin):
    def rename():
        with page.expect_navigation():
            page.get_by_role("button", name="Rename").click()

    page.goto("/teams/1")
    page.get_by_label("Name").fill("Mine")
    rename()
    people.rename_team(admin, 1, NewName(name="Theirs"))

    page.go_back()
    expect(page.get_by_label("Name")).to_have_value("Mine")
    rename()
    assert people.get_team(admin, 1).name == "Theirs"

    page.go_back()
    page.get_by_label("Name").fill("Mine again")
    rename()
    expect(page.get_by_role("row", name="Name Default Theirs")).to_be_visible()
    assert people.get_team(admin, 1).name == "Theirs"
