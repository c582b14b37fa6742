from demur.catalogue.annotations import annotate
from demur.catalogue.requests import Annotation, Listing
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import create_profile, list_profiles, typed_profile
from demur.profiles.tables import ProfileRow
from demur.runs import experiments


def test_forms_offer_the_chosen_profiles_and_one_version_of_the_newest(admin, monkeypatch):
    monkeypatch.setattr(experiments, "OFFERED_PROFILES", 3)
    spec = typed_profile(DEFAULT_UTILITIES)
    made = [create_profile(admin, spec.model_copy(update={"name": name})) for name in "abdeecc"]
    annotate(admin, ProfileRow, made[-1].id, Annotation(archived=True))

    offered = experiments.offered_profiles(admin, admin.require_team(), [made[0].id])
    assert [(each.name, each.version) for each in offered] == [
        ("a", 1),
        ("c", 1),
        ("d", 1),
        ("e", 2),
    ]


def test_a_search_finds_every_word_in_any_case_and_takes_wildcards_as_text(admin):
    names = ["Élan 50%", "élan 500", "a_b", "axb", "c\\d"]
    for name in names:
        create_profile(admin, typed_profile(DEFAULT_UTILITIES).model_copy(update={"name": name}))

    def found(words):
        return {item.name for item in list_profiles(admin, Listing(q=words)).items}

    assert found("50 ÉLAN") == {"Élan 50%", "élan 500"}
    assert [found(word) for word in ("0%", "_", "\\", "élan axb")] == [
        {names[0]},
        {"a_b"},
        {names[4]},
        set(),
    ]
