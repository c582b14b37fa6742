"""The pages without scripts, the API, and what each role is shown."""

import pytest
from bs4 import BeautifulSoup

from demur.accounts.people import invite
from demur.accounts.requests import Invitation
from demur.errors import ForbiddenError, InputError
from demur.serving.labels import label
from demur_web.reviewing.keys import keys_of
from tests.reviewing.cases import due, labels
from tests.support.database import add_user
from tests.support.forms import form_with, forms_in
from tests.support.reading_pages import csv_rows, words
from tests.support.site import api_client, page_client

QUEUE = "/deployments/1/review"
API = "/api/v1/deployments/trees/reviews"


def test_a_reviewer_answers_skips_and_undoes_by_forms(app, admin, first):
    client, cases = page_client(app, first), due(admin)
    assert form_with(client, "/review", "Review").send().location == QUEUE
    stale = form_with(client, QUEUE, "1ash")

    assert [stale.send(label="birch").location for _ in range(2)] == [QUEUE, QUEUE]
    assert f"You answered birch for spot check {cases[0].id}. ←" in words(client.get(QUEUE))
    refused = stale.send(label="cedar")
    assert refused.status_code == 409
    assert "already answered 'birch'" in words(refused)
    assert f"Case {cases[1].id} " in words(refused)
    assert labels(admin) == {cases[0].id: "birch"}

    form_with(client, QUEUE, "→Skip").send()
    assert f"Case {cases[2].id} " in words(client.get(QUEUE))
    form_with(client, QUEUE, "←Undo").send()
    assert f"Case {cases[0].id} " in words(client.get(QUEUE))
    assert labels(admin) == {}
    unconfirmed = client.get(
        form_with(client, QUEUE, "EnterSave").send(label="<b>oak</b>").location
    )
    assert ("It is a new class" in words(unconfirmed), "<b>" in unconfirmed.text) == (True, False)
    form_with(client, QUEUE, "EnterSave").send(label="<b>oak</b>", new_class="true")
    page = client.get(QUEUE)
    assert "lacks these classes" in words(page)
    assert "<b>" not in page.text


def test_a_rejected_case_shows_its_reason_and_the_queue_says_when_it_ends(admin, pages):
    *others, case = due(admin)
    label(admin, 1, [(other.id, "ash") for other in others])
    form_with(pages, QUEUE, "EnterStart reviewing").send()

    said = f"The model said {case.predicted}, and that was rejected. {case.reason}"
    assert said in words(pages.get(QUEUE))
    form_with(pages, QUEUE, "→Skip").send()
    assert "No case is left for you" in words(pages.get(QUEUE))
    form_with(pages, QUEUE, "Bring back the skipped cases").send()
    form_with(pages, QUEUE, "1ash").send(label="ash")
    assert "No case waits for review" in words(pages.get(QUEUE))


def test_the_api_takes_the_same_steps(app, admin, first):
    api, cases = api_client(app, first), due(admin)
    (listed,) = api.get("/api/v1/reviews").json["items"]
    assert sum(listed["waiting"].values()) == len(cases)
    assert api.get(API).json["case"] is None

    one = api.post(f"{API}/next").json["case"]["prediction_id"]
    assert api.post(f"{API}/{one}/skip").json["skipped"] == 1
    assert api.post(f"{API}/{one}/answer", json={"label": "ash"}).status_code == 409
    assert api.delete(f"{API}/skipped").json["skipped"] == 0
    assert api.post(f"{API}/next").json["case"]["id"] == cases[0].id
    assert api.post(f"{API}/{one}/answer", json={"label": "ash"}).json["label"] == "ash"
    assert api.get(API).json["last"]["predicted"] is None
    undone = api.post(f"{API}/{one}/undo").json
    assert (undone["case"]["id"], undone["last"], labels(admin)) == (cases[0].id, None, {})


def test_every_link_and_form_that_a_reviewer_is_shown_is_open_to_them(app, db, admin, first):
    add_user(db, "elsewhere", team="Another")
    client = page_client(app, first)
    form_with(client, "/review", "Review").send()
    for address in ("/review", QUEUE, "/account", "/runs"):
        response = client.get(address)
        page = BeautifulSoup(response.text, "html.parser")
        assert [link.text for link in page.select("nav[aria-label=Main] a")] == ["Review"]
        assert "/team" not in [form.action for form in forms_in(client, response)]
        for link in page.select("a[href^='/']"):
            assert client.get(link["href"], follow_redirects=True).status_code == 200, link

    api = api_client(app, first)
    assert api.get(f"/api/v1/people/{first.user_id}/tokens").status_code == 200
    assert api.get(API, headers={"Demur-Team": "Another"}).status_code == 404
    with pytest.raises(ForbiddenError, match="A reviewer can only review"):
        label(first, 1, [("c0", "ash")])
    with pytest.raises(InputError, match="A reviewer needs at least one team"):
        invite(admin, Invitation(name="guest", role="reviewer"))


def test_an_auditor_sees_the_counts_and_no_way_to_review(app, db, admin):
    client = page_client(app, add_user(db, "auditor", "auditor"))

    assert f"{len(due(admin))} cases to review" in words(client.get(QUEUE))
    for address in ("/review", QUEUE):
        assert [form.action for form in forms_in(client, client.get(address))] == ["/sign-out"]


def test_the_lists_mark_spot_checks_and_the_labels_tab_hides_their_answers(admin, pages):
    checks = {case.id for case in due(admin) if case.spot_check}
    found = pages.get("/deployments/1/predictions?spot_check=true&format=csv")
    assert {row["id"] for row in csv_rows(found)} == checks

    for tab, hidden in (("predictions", False), ("labels", True)):
        page = BeautifulSoup(pages.get(f"/deployments/1/{tab}?per_page=200").text, "html.parser")
        rows = [row for row in page.select("tbody tr") if "spot check" in row.text]
        assert {row.th.text.strip() for row in rows} == checks
        said = {any(name in row.text for name in ("ash", "birch", "cedar")) for row in rows}
        assert said == {not hidden}


@pytest.mark.parametrize(
    ("classes", "keys"),
    [
        (["ash", "birch"], "12"),
        (["0", "1"], "01"),
        (["B", "M", "other"], "bm1"),
        (["1", "10", "A", "a"], "1bac"),
        (list("ABCDEFGHIJKL"), "abcdefghijkl"),
        ([f"class {number}" for number in range(10)], "1234567890"),
        ([f"class {number}" for number in range(11)], ""),
    ],
)
def test_each_of_a_few_classes_has_a_key_of_its_own(classes, keys):
    assert "".join(keys_of(classes).values()) == keys
