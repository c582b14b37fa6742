"""Which other datasets and logs an erasure reaches, and which it only names."""

import io
import re

import pandas as pd
import pytest

from demur.datasets import uploads
from demur.datasets.datasets import create_dataset, read_upload
from demur.datasets.requests import Confirmation
from demur.erasure.erasures import preview_erasure
from demur.erasure.requests import Target
from demur.files.spec import ReadingSpec
from demur.runs.runs import get_run
from demur.serving.predictions import predict_many
from demur.serving.requests import CaseSpec
from tests.erasure.people import ROW, erase, findings, people
from tests.erasure.traces import tables_with
from tests.support.data import finished_run
from tests.support.serving import deployed, fresh_cases


def with_ids(ids="V-{:05}", seed=3):
    return people(100, seed=seed).assign(id=[ids.format(row) for row in range(100)])


def stored(admin, content, name=None, **reading):
    spec = ReadingSpec(**{"identifier": "id", "label": "label"} | reading)
    return create_dataset(admin, read_upload(admin.db.settings, content, "visits", spec, name)).id


def uploaded(admin, ids="V-{:05}", corrected=None):
    frame = with_ids(ids)
    frame.loc[frame.index == corrected, "x1"] = 7.5
    return stored(admin, frame.to_csv(index=False).encode())


def cloned(admin, dataset_id, name=None):
    upload = uploads.clone_dataset(admin, dataset_id)
    reading = ReadingSpec(label="label", identifier="id", ignore="x2")
    return uploads.confirm(admin, Confirmation(upload_id=upload.id, name=name, reading=reading)).id


def counts(scope):
    return {each.dataset_id: each.count for each in scope.datasets}


def test_a_whole_dataset_leaves_and_names_those_that_people_made(admin):
    first, second = uploaded(admin), uploaded(admin, corrected=10)
    spare, reread = cloned(admin, first, "spare"), cloned(admin, first)

    for row in "12":  # The second time, they have lost their files.
        for erased, others in {first: (second, spare, reread), spare: (first, reread)}.items():
            preview = preview_erasure(admin, Target(dataset_id=erased))
            assert set(counts(preview)) == {erased}
            named = re.findall(r"Dataset (\d+), version", " ".join(preview.notes))
            assert tuple(map(int, named)) == others
        erase(admin, dataset_id=second, rows=row)


def test_another_sheet_of_the_file_loses_nobody(db, admin):
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        for seed, sheet in enumerate("NS"):
            with_ids(f"{sheet}-{{:04}}", seed).to_excel(book, sheet_name=sheet, index=False)
    north, south = (stored(admin, file.getvalue(), sheet, sheet=sheet) for sheet in "NS")

    assert counts(erase(admin, dataset_id=north, ids=["N-0003"])) == {north: 1, south: 0}
    assert counts(erase(admin, dataset_id=north)) == {north: 99}
    assert (tables_with(db.url, "N-0003"), bool(tables_with(db.url, "S-0003"))) == (set(), True)


def test_readings_that_leave_out_other_rows_lose_the_same_person(db, admin):
    frame = with_ids().assign(other=lambda each: each["label"])
    frame.loc[2, "label"] = frame.loc[40, "other"] = None
    content = frame.to_csv(index=False).encode()
    first = stored(admin, content, "first", ignore="other")
    second = stored(admin, content, "second", label="other", ignore="label")

    done = erase(admin, dataset_id=first, rows="4")

    assert [(each.dataset_id, each.rows) for each in done.datasets] == [(first, "4"), (second, "5")]
    assert tables_with(db.url, "V-00004") == set()


def test_a_row_with_no_label_goes_with_the_file(db, admin):
    frame = with_ids()
    frame.loc[5, "label"] = None
    own = stored(admin, frame.to_csv(index=False).encode())

    done = erase(admin, dataset_id=own, ids=["V-00005"])

    assert (counts(done), done.unknown, tables_with(db.url, "V-00005")) == ({own: 0}, [], set())


@pytest.mark.parametrize("columns", [["ward", "height", "weight"], ["ward"]])
def test_a_stranger_with_the_same_number_and_a_common_value_stays(admin, columns):
    loans = uploaded(admin, "7{:03}")
    frame = with_ids("7{:03}").rename(columns={"x1": "height", "x2": "weight"})
    others = stored(admin, frame[["id", *columns, "label"]].to_csv(index=False).encode(), "others")

    done = erase(admin, dataset_id=loans, ids=["7007"])

    assert counts(done) == {loans: 1}
    assert done.notes[0].startswith(f"Dataset {others}, 'others', has such an id")


def test_every_later_erasure_still_reaches_a_clone(db, admin):
    first = uploaded(admin)
    early = cloned(admin, first, "early")
    erase(admin, dataset_id=first, rows="1")
    late = cloned(admin, first, "late")

    for row, source in {51: first, 52: first, 60: late, 70: early}.items():
        assert {first, early, late} <= set(counts(erase(admin, dataset_id=source, rows=f"{row}")))
    assert (tables_with(db.url, "V-00050"), tables_with(db.url, "V-00051")) == (set(), set())
    assert findings(db) == []


def test_an_id_is_followed_into_a_version_with_other_values(db, admin):
    first, second = uploaded(admin), uploaded(admin, corrected=10)

    assert counts(erase(admin, dataset_id=second, ids=["V-00010"])) == {first: 1, second: 1}
    assert tables_with(db.url, "V-00010") == set()


@pytest.mark.parametrize("target", [{"ids": ["7010"]}, {"rows": "11"}])
def test_a_mere_number_with_other_values_is_only_named(admin, target):
    first, second = uploaded(admin, "7{:03}"), uploaded(admin, "7{:03}", corrected=10)

    done = erase(admin, dataset_id=second, **target)

    assert counts(done) == {second: 1}
    assert done.notes[0].startswith(f"Dataset {first}, 'visits', has such an id in other rows")


def test_a_log_that_keeps_the_id_is_named(admin):
    deployed(admin, get_run(admin, 1).models[0], "second")
    predict_many(admin, 2, fresh_cases(5, 0, people(5))[0])

    [cases] = erase(admin, deployment=1, ids=["c3", "c9"]).notes
    [rows] = erase(admin, dataset_id=2, ids=["c11"]).notes

    assert cases.startswith("The deployment 2, 'second', keeps 1 case with such an id")
    assert rows.startswith("The deployment 1, 'trees', keeps 1 case with such an id")


def test_the_preview_says_when_a_groups_name_stays(admin):
    frame = people(200)
    frame.loc[0, "ward"] = "north"
    run = finished_run(admin, frame, name="wards", by="ward", gate="threshold")

    lone, common = (
        " ".join(preview_erasure(admin, Target(dataset_id=run.dataset_id, rows=row)).notes)
        for row in "12"
    )

    assert ("groups of 'ward'" in lone, "groups of" in common) == (True, False)


def stored_frame(admin, frame, name=None, **reading):
    return stored(admin, frame.to_csv(index=False).encode(), name, **reading)


def rows_of(scope):
    return {each.dataset_id: each.rows for each in scope.datasets}


@pytest.mark.parametrize("column", ["id", "name"])
def test_an_ignored_column_tells_people_with_the_same_values_apart(db, admin, column):
    frame = with_ids()[["id", "ward", "job", "label"]].rename(columns={"id": column})
    first, second = (
        stored_frame(admin, each, identifier=(), ignore=column) for each in (frame, frame[1:])
    )

    done = erase(admin, dataset_id=first, rows="61")

    assert (rows_of(done), done.notes) == ({first: "61", second: "60"}, [])
    assert tables_with(db.url, "V-00060") == set()


def test_a_version_with_few_of_the_columns_only_has_its_like_rows_named(admin):
    first = uploaded(admin)
    frame = with_ids("E-{:04}", seed=4).rename(columns=lambda name: name.replace("x", "y"))
    second = stored_frame(admin, frame.rename(columns={"id": "patient"}), identifier="patient")

    done = erase(admin, dataset_id=first, ids=["V-00040"])

    assert rows_of(done) == {first: "41"}
    assert done.notes[0].startswith(f"Dataset {second}, 'visits', has the same values in other")


def test_a_version_with_no_ids_and_another_column_loses_the_one_equal_row(admin):
    first = uploaded(admin)
    second = stored_frame(admin, with_ids().drop(columns="id").assign(floor=2)[5:], identifier=())

    assert rows_of(erase(admin, dataset_id=first, ids=["V-00040"])) == {first: "41", second: "36"}


def test_a_row_under_another_id_is_named(admin):
    first, second = uploaded(admin), uploaded(admin, "W-{:05}")

    done = erase(admin, dataset_id=first, ids=["V-00040"])

    assert rows_of(done) == {first: "41"}
    assert (
        f"Dataset {second}, 'visits', has the same values in other rows, which stay: 41."
        in (done.notes[0])
    )


@pytest.mark.parametrize("named", [0, 1])
def test_someone_whom_the_person_referred_stays(admin, named):
    frame = with_ids().assign(referred_by=lambda each: each["id"].shift(fill_value="none"))
    both = uploaded(admin), stored_frame(admin, frame, identifier=("id", "referred_by"))

    done = erase(admin, dataset_id=both[named], ids=["V-00040"])

    assert rows_of(done) == dict.fromkeys(both, "41")
    assert "has such an id in other rows, which stay: 42." in done.notes[0]


def test_a_clone_that_read_the_row_otherwise_is_named(admin):
    frame = with_ids().assign(other=lambda each: each["label"].mask(each.index == 2))
    frame.loc[40, "x1"] = -77
    first = stored_frame(admin, frame, "first", ignore="other")
    second = stored_frame(admin, frame, "second", label="other", ignore="label", missing="-77.0")

    [note] = erase(admin, dataset_id=first, rows="41").notes

    assert note.startswith(f"Dataset {second}, 'second', has such an id in other rows, which stay")


def test_the_preview_shows_a_row_that_only_another_version_has(admin):
    first, second = uploaded(admin), stored_frame(admin, with_ids("B-{:05}", seed=4))

    preview = preview_erasure(admin, Target(dataset_id=second, ids=["V-00003"]))

    assert rows_of(preview) == {first: "4"}
    assert preview.first_rows[0].startswith(f"Row 4 of dataset {first}: id V-00003, ")


def test_an_id_in_other_letters_goes_if_the_values_agree_and_is_named_if_not(admin):
    first, second = uploaded(admin, "ann{}@example.org"), uploaded(admin, "Ann{}@example.org", 7)

    agreeing, differing = (
        erase(admin, dataset_id=first, ids=[f"ann{row}@example.org"]) for row in (40, 7)
    )

    assert rows_of(agreeing) == {first: "41", second: "41"}
    assert rows_of(differing) == {first: "8"}
    assert "has such an id in other rows, which stay: 8." in differing.notes[0]


def test_an_id_with_decimal_zeros_is_the_whole_number(admin):
    frame = with_ids("5{:03}.00")
    frame.loc[2, "label"] = None
    own = stored_frame(admin, frame)

    assert rows_of(erase(admin, dataset_id=own, ids=["5007.00"])) == {own: "7"}


def test_an_ignored_column_of_ids_is_searched(db, admin):
    frame = with_ids().rename(columns={"id": "customer"})
    cases = [
        CaseSpec(id=row["customer"], inputs=row)
        for row in frame.drop(columns="label")[:3].to_dict("records")
    ]
    predict_many(admin, 1, cases)
    export = stored_frame(admin, frame, identifier=(), ignore="customer")

    assert rows_of(erase(admin, deployment=1, ids=["V-00002"])) == {export: "3"}
    assert tables_with(db.url, "V-00002") == set()


def test_every_padding_and_spelling_of_an_id_leaves_the_log_and_is_named_in_others(admin):
    deployed(admin, get_run(admin, 1).models[0], "second")
    inputs = people(1).drop(columns="label").to_dict("records")[0]
    for deployment, ids in {1: ["7001", "7001 ", " 7001", "07001"], 2: ["7001.0"]}.items():
        predict_many(admin, deployment, [CaseSpec(id=each, inputs=inputs) for each in ids])

    done = erase(admin, deployment=1, ids=["7001"])

    assert done.cases == 3
    assert done.notes[-1].startswith("The deployment 2, 'second', keeps 1 case with such an id")


def test_rows_that_are_equal_by_chance_are_only_named(admin):
    first = uploaded(admin)
    second = stored_frame(admin, people(300, seed=8)[["ward", "job", "label"]], identifier=())

    done = erase(admin, dataset_id=first, ids=["V-00040"])

    assert rows_of(done) == {first: "41"}
    assert done.notes[0].startswith(f"Dataset {second}, 'visits', has the same values in other")


def test_a_versions_only_column_of_ids_may_name_someone_else(admin):
    first = uploaded(admin)
    others = with_ids(seed=9).rename(columns={"id": "referrer"})
    stored_frame(admin, others, identifier="referrer")

    done = erase(admin, dataset_id=first, ids=["V-00040"])

    assert rows_of(done) == {first: "41"}
    assert "has such an id in other rows, which stay: 41." in done.notes[0]


def test_a_rows_copies_in_its_own_table_are_named(admin):
    own = stored_frame(admin, pd.concat([people(120)] * 3), identifier=())

    [note] = erase(admin, dataset_id=own, rows="6").notes

    assert "has the same values in other rows, which stay: 126,246." in note


@pytest.mark.parametrize(
    "changed",
    [
        lambda frame: frame.assign(ward=frame["ward"].str.upper(), job=frame["job"].str.upper()),
        lambda frame: frame.assign(**{x: frame[x].astype("f4").astype("f8") for x in ("x0", "x1")}),
        lambda frame: frame.assign(x2=frame["x2"] + 1).rename(columns={"x0": "X0", "x1": "X1"}),
    ],
    ids=["letter case", "precision", "one cell"],
)
def test_a_row_that_was_slightly_changed_is_named(admin, changed):
    first, _ = (
        stored_frame(admin, each, identifier=()) for each in (people(100), changed(people(100)))
    )

    done = erase(admin, dataset_id=first, rows="41")

    assert rows_of(done) == {first: "41"}
    assert "has the same values in other rows, which stay: 41." in done.notes[0]


def test_an_original_row_of_a_snapshot_goes_from_its_origin_too(db, admin):
    assert rows_of(erase(admin, dataset_id=2, rows="1")) == {1: "1", 2: "1"}
    assert tables_with(db.url, ROW) == set()


def test_a_log_that_keeps_a_numbered_rows_id_is_named(admin):
    own = uploaded(admin, "c{}")

    notes = erase(admin, dataset_id=own, rows="12").notes

    assert notes[-1].startswith("The deployment 1, 'trees', keeps 1 case with such an id")
