"""Which other datasets and logs an erasure reaches, and which it only names."""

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


def uploaded(admin, ids="V-{:05}", corrected=None):
    frame = people(100, seed=3).assign(id=[ids.format(row) for row in range(100)])
    frame.loc[frame.index == corrected, "x1"] = 7.5
    content = frame.to_csv(index=False).encode()
    new = read_upload(admin.db.settings, content, "visits.csv", ReadingSpec(identifier="id"))
    return create_dataset(admin, new).id


def cloned(admin, dataset_id, name=None):
    upload = uploads.clone_dataset(admin, dataset_id)
    reading = ReadingSpec(label="label", identifier="id", ignore="x2")
    return uploads.confirm(admin, Confirmation(upload_id=upload.id, name=name, reading=reading)).id


def counts(scope):
    return {each.dataset_id: each.count for each in scope.datasets}


def test_a_whole_dataset_takes_its_clones_but_no_original_and_no_other_version(admin):
    first, second = uploaded(admin), uploaded(admin, corrected=10)
    reread, spare = cloned(admin, first), cloned(admin, first, "spare")

    for row in "12":  # The second time, they have lost their files.
        whole, clone = (preview_erasure(admin, Target(dataset_id=each)) for each in (first, spare))
        assert (set(counts(whole)), set(counts(clone))) == ({first, spare}, {spare})
        for other in (second, reread):
            assert any(note.startswith(f"Dataset {other}, version") for note in whole.notes)
        assert any(note.startswith(f"Dataset {first}, version") for note in clone.notes)
        erase(admin, dataset_id=second, rows=row)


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


def test_a_mere_number_with_other_values_is_only_named(admin):
    first, second = uploaded(admin, "7{:03}"), uploaded(admin, "7{:03}", corrected=10)

    done = erase(admin, dataset_id=second, ids=["7010"])

    assert counts(done) == {second: 1}
    assert done.notes[0].startswith(f"Dataset {first}, 'visits', has such an id beside other")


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
