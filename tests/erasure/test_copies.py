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
from tests.erasure.people import erase, findings, people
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
