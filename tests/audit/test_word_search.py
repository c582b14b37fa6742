import pytest
from sqlalchemy import text

from demur.accounts.tables import Team
from demur.audit import word_search
from demur.audit.log import all_events, list_events
from demur.audit.requests import EventListing
from demur.store.audit import Action, record

NAMES = ["Zürich 100%", "東京の審査", 'a "quoted" back\\slash', "snake_case", "ab"]


@pytest.fixture
def crowded(db):
    with db.transaction() as session:
        for name in NAMES:
            session.add(team := Team(name=name))
            for number in range(130):
                record(session, None, Action.RENAMED, team, note=f"Entry-{team.id}-{number}")


def test_the_index_finds_what_reading_every_event_finds(admin, crowded):
    every = list(all_events(admin, EventListing()))
    words = "ZÜRICH", "ric", "0%", "00%", "京の審", '"quoted"', "k\\s", "e_c", "ecc", "ab", "entry"
    for asked in (*words, "try-3-12", "entry snake -7", "nowhere", every[9].hash.upper()):
        expected = [
            event.id
            for event in every
            if all(
                word == event.hash
                or word in f"{event.actor} {event.action} {event.subject}".lower()
                or word in f"{event.detail} {event.subject_name}".lower()
                for word in asked.lower().split()
            )
        ]
        assert [each.id for each in all_events(admin, EventListing(q=asked))] == expected, asked
        assert list_events(admin, EventListing(q=asked)).total == len(expected)


def test_the_page_stops_counting_a_common_word_but_pages_on_to_the_end(pages, crowded):
    first, last = (pages.get(f"/audit?q=entry&page={number}").text for number in (1, 26))

    assert "More than 125, page 1" in first
    assert 'rel="next"' in first
    assert "650 in all, page 26 of 26" in last
    assert 'rel="next"' not in last


def test_every_name_that_is_searched_has_its_index(db):
    with db.transaction() as session:
        indexes = set(session.scalars(text("SELECT indexname FROM pg_indexes")))

    assert {f"{table.name}_trigrams_idx" for table in word_search.NAMED} <= indexes
