"""Comparisons as people and programs reach them."""

import re

from sqlalchemy import text

from demur.runs.searches import list_searches
from tests.comparison.examples import FORMULA, SCRIPT
from tests.support.browsing import assert_accessible
from tests.support.database import add_user, counted_queries
from tests.support.reading_pages import csv_rows, words
from tests.support.site import page_client


def everything(compared):
    runs = (compared.first, compared.same_rows, compared.other_split, compared.weighted)
    picked = "&".join(f"run={run.id}" for run in runs)
    return f"{picked}&profile={compared.costs.id}&event={compared.event_id}"


def reranking(admin, compared):
    search = next(s for s in list_searches(admin, compared.first.id) if s.level == "gate")
    return search, f"/searches/{search.id}/reranking?profile_id={compared.costs.id}"


def test_names_stay_text_in_pages_and_exports_which_an_auditor_reads(app, db, admin, compared):
    auditor = page_client(app, add_user(db, "auditor@example.org", role="auditor"))
    query, (search, reranked) = everything(compared), reranking(admin, compared)
    for url in (
        *(f"/compare?{query}&pick={kind}" for kind in ("run", "profile", "event")),
        f"/runs/{compared.first.id}/matrix?profile={compared.costs.id}",
        reranked,
    ):
        response = auditor.get(url)
        assert SCRIPT in words(response)
        assert SCRIPT not in response.text
        assert "New search" not in response.text
        assert not re.search(r"[a-z]\.The ", response.text)

    rows = csv_rows(auditor.get(f"/compare?{query}&format=csv"))
    assert len(rows) == 6 + 6 + 2
    assert f"'{FORMULA} #{compared.same_rows.id}" in [row["name"] for row in rows]
    assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]
    assert len(csv_rows(auditor.get(f"{reranked}&page=2&format=csv"))) == search.stored


def test_the_page_takes_as_many_queries_for_much_as_for_little(db, pages, compared):
    with db.transaction() as session:
        columns = (
            "team_id, author_id, experiment_id, dataset_id, split_id, profile_ids, spec, status"
        )
        session.execute(
            text(
                f"INSERT INTO runs (name, net_gain, {columns}) SELECT 'copy ' || n, n / 1e5, "
                f"{columns} FROM runs, generate_series(1, 10000) n WHERE id = {compared.first.id}"
            )
        )
    with counted_queries(db) as little:
        pages.get(f"/compare?run={compared.first.id}&profile={compared.costs.id}")
    with counted_queries(db) as much:
        shown = pages.get(f"/compare?{everything(compared)}&q=copy+99&sort=-net_gain")
    assert len(little) == len(much) < 20
    assert shown.text.count('id="pick-') == 10
    assert "copy 9999 #" in words(shown)


def test_bad_selections_name_their_cause(pages, admin, compared):
    search, _ = reranking(admin, compared)
    refined = compared.weighted.profile_ids[1]
    for url, status, cause in [
        ("/compare?run=999", 404, "There is no run 999."),
        ("/compare?run=first", 422, "run.0: Input should be a valid integer"),
        ("/compare?run=" + ",".join(map(str, range(1, 52))), 422, "at most 50"),
        (f"/searches/{search.id}/reranking?format=csv", 422, "profile_id"),
        (f"/searches/{search.id}/reranking?profile_id={refined}", 422, "New search under"),
    ]:
        response = pages.get(url)
        assert response.status_code == status
        assert cause in words(response)


def test_the_api_gives_all_that_the_pages_show(api, admin, compared):
    run, costs = compared.first, compared.costs.id
    repeated = api.get(f"/api/v1/comparison?run={run.id}&run={compared.same_rows.id}").json
    assert repeated == api.get(f"/api/v1/comparison?run={run.id},{compared.same_rows.id}").json
    assert [line["lead"] is None for line in repeated["lines"]] == [True, False, True]
    exported = csv_rows(api.get(f"/api/v1/comparison.csv?run={run.id}"))
    assert [float(row["net_gain_low"]) for row in exported] == [model.low for model in run.models]

    matrix = api.get(f"/api/v1/runs/{run.id}/matrix?profile={costs}").json
    assert [len(row) for row in matrix["rows"]] == [3, 3]
    idle = f"/api/v1/models/{compared.other_split.models[0].id}/sensitivity"
    assert len(api.get(idle).json["grid"]) == len(csv_rows(api.get(f"{idle}.csv"))) == 121

    search, _ = reranking(admin, compared)
    url, query = f"/api/v1/searches/{search.id}/reranking", f"?profile_id={costs}"
    best = api.get(url + query).json["items"][0]
    assert csv_rows(api.get(f"{url}.csv{query}"))[0]["features"] == ", ".join(best["features"])
    assert len(api.get(f"{url}/features{query}").json["features"]) == len(search.features)


def test_a_person_picks_compares_and_revalues_in_a_browser(page, compared):
    def drawn():
        page.wait_for_selector(".chart[data-drawn]")
        return page.locator(".chart").text_content()

    page.goto("/compare")
    for run in (compared.first, compared.same_rows):
        page.check(f"#pick-{run.id}")
    page.get_by_role("button", name="Compare the ticked runs").click()
    chart = drawn()
    assert_accessible(page)
    assert f"{SCRIPT} #{compared.first.id}" in chart
    assert f"{FORMULA} #{compared.same_rows.id}" in chart

    page.goto(f"/runs/{compared.first.id}")
    page.get_by_role("link", name="Under other profiles").click()
    assert "hurts" in drawn()

    page.go_back()
    page.get_by_role("link", name="Bayes gate").first.click()
    page.get_by_role("link", name="Re-rank under another profile").click()
    page.select_option("#profile", str(compared.costs.id))
    page.get_by_role("button", name="Re-rank").click()
    assert "Share of the best 100" in drawn()
    page.get_by_role("link", name="New search under this profile").click()
    assert page.locator(f"[name=profile_id][value='{compared.costs.id}']").is_checked()
