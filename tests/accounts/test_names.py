"""The names of people and teams: telling them apart, and changing them."""

import pytest
from sqlalchemy import text

from demur.accounts import passwords, people
from demur.accounts.requests import Invitation, NewName, NewPassword, TeamSpec
from demur.audit.integrity import examine
from demur.errors import ConflictError, InputError
from tests.support.database import add_user
from tests.support.forms import form_with
from tests.support.reading_pages import words
from tests.support.site import api_client


def invite(admin, name):
    return people.invite(admin, Invitation.parse({"name": name, "role": "auditor"})).person


@pytest.mark.parametrize("spec", [Invitation, TeamSpec, NewName])
def test_a_name_with_an_invisible_character_is_refused(spec):
    for character in "\u200b\u200d\u2060\ufeff\u00ad\u202e\u3164\u034f\ufe0f\u2800\n\x7f\U000e0041":
        with pytest.raises(InputError, match=f"invisible character U\\+{ord(character):04X}"):
            spec.parse({"name": f"ad{character}min"})


def test_a_name_that_looks_like_another_is_refused(admin):
    for name in ("Zoë Lee", "Ian"):
        invite(admin, name)
    add_user(admin.db, "ol\u200bd")

    wide, cyrillic, greek = "\uff41dmin", "\u0410DMIN", "Z\u03bf\u00eb Lee"
    for name in (
        wide,
        cyrillic,
        greek,
        "Zoe\u0308 Lee",
        "Zoë\u00a0 Lee",
        "lan",
        "D\u0435mur",
        "old",
    ):
        with pytest.raises(ConflictError, match="is taken"):
            invite(admin, name)
    with pytest.raises(ConflictError, match="looks like 'Default'"):
        people.create_team(admin, TeamSpec(name="DefauIt"))
    for name in ("Zoe Lee", "Иван", "李明", "محمد", "Arnie", "Amie"):
        assert invite(admin, name).name == name


def test_a_name_signs_in_however_its_accents_were_typed(admin):
    name, password = "Zoe\u0308", "a long enough password"
    person = people.acting_as(admin, invite(admin, name).name)
    key = passwords.set_password(person, NewPassword(password=password), None)

    for typed in (name, "zoë"):
        assert passwords.sign_in_by_password(admin.db, typed, password) == key


def test_a_rename_is_audited_and_the_old_name_goes_to_nobody_else(app, admin, api):
    person = invite(admin, "anaylst")
    theirs, path = api_client(app, people.acting_as(admin, person.name)), f"/people/{person.id}"

    api.patch(f"/api/v1{path}", json={"name": "analyst"})
    api.patch("/api/v1/teams/1", json={"name": "Oncology"})

    assert theirs.get("/api/v1/me").json["name"] == "analyst"
    assert theirs.get("/api/v1/teams").json["items"] == [{"id": 1, "name": "Oncology"}]
    with admin.db.transaction() as session:
        renames = text("SELECT detail FROM audit_events WHERE action = 'renamed' ORDER BY id")
        assert session.scalars(renames).all() == [
            {"name": "analyst", "was": "anaylst"},
            {"name": "Oncology", "was": "Default"},
        ]
    assert examine(admin.db, None).findings == []
    assert api.post("/api/v1/teams", json={"name": "default"}).status_code == 409
    assert api.patch(f"/api/v1{path}", json={"name": "Admin"}).status_code == 409
    assert api.patch("/api/v1/people/1", json={"name": "root"}).status_code == 409
    assert api.patch("/api/v1/teams/1", json={"name": "Default"}).status_code == 200


@pytest.mark.parametrize("page", ["/teams/1", "/people/2"])
def test_a_stale_rename_is_refused(pages, admin, page):
    invite(admin, "analyst")
    first, second = (form_with(pages, page, "Rename") for _ in range(2))
    first.send(name="Early")

    refused = second.send(name="Late")

    assert (refused.status_code, "Early" in words(refused)) == (409, True)
    form_with(pages, refused, "Rename").send()
    assert "<h1>Late</h1>" in pages.get(page).text


def test_a_profile_cannot_pass_for_another_by_characters_that_do_not_show(api):
    def create(name):
        utilities = {"tp": 1, "fn": 0.5, "fp": 0, "tn": 1}
        return api.post("/api/v1/profiles", json={"name": name, "utilities": utilities})

    create("Ward 7")

    for twin in ("Ward 7\u200b", "Ward\u00a07", "Ward  7"):
        assert "looks the same as that of the profile 'Ward 7'" in create(twin).json["message"]
    assert [create("Heart \u2764\ufe0f").json["version"] for _ in range(2)] == [1, 2]
