import pytest
from playwright.sync_api import expect

from demur.runs.runs import get_run
from tests.support.browsing import assert_accessible
from tests.support.data import blobs, work
from tests.support.site import follow_link, open_page


@pytest.mark.slow
def test_a_member_goes_from_an_invitation_to_a_comparison(page, browser, site, admin, tmp_path):
    blobs().to_csv(tmp_path / "trees.csv", index=False)
    page.goto("/people")
    page.get_by_label("Name", exact=True).fill("analyst")
    page.get_by_role("checkbox", name="Default").check()
    page.get_by_role("button", name="Get an invitation link").click()
    link = page.locator("#secret").inner_text()

    with open_page(browser, site) as member:
        follow_link(member, link)
        assert_accessible(member)
        for label in ("New password", "The same again"):
            member.get_by_label(label).fill("a long enough password")
        member.get_by_role("button", name="Set password").click()
        assert_accessible(member)

        member.get_by_role("link", name="New experiment").first.click()
        member.get_by_label("File").set_input_files(tmp_path / "trees.csv")
        member.get_by_role("button", name="Upload and preview").click()
        member.get_by_role("button", name="Store and continue").first.click()
        member.get_by_role("button", name="Run the experiment").click()
        member.get_by_role("link", name="Clone and edit").click()
        member.locator("summary", has_text="Gate").click()
        member.get_by_label("Kind of gate").select_option("threshold")
        assert_accessible(member)
        member.get_by_role("button", name="Run the experiment").click()
        member.wait_for_url("/runs/2")
        work(admin.db)

        member.goto("/runs")
        for run_id in (1, 2):
            member.get_by_label(f"Compare run {run_id}").check()
        member.get_by_role("button", name="Compare the ticked runs").click()

        for run_id in (1, 2):
            run = get_run(admin, run_id)
            assert run.author == "analyst"
            expect(member.locator(f'td data[value="{run.net_gain}"]').first).to_be_visible()
        expect(member.get_by_role("rowheader", name="Kind of gate")).to_be_visible()
        assert_accessible(member)
