"""An upload waits outside the database until its owner has checked and confirmed it."""

import io
import os
import time
from dataclasses import replace

import pytest
from sqlalchemy import text

from demur.datasets import uploads
from demur.datasets.datasets import get_dataset
from demur.errors import LimitError
from tests.support.data import blobs
from tests.support.database import add_user
from tests.support.reading_pages import words
from tests.support.site import api_client, page_client

TABLE = blobs(60).to_csv(index=False).encode()


def send(pages, content=TABLE):
    response = pages.post("/datasets/new", data={"file": (io.BytesIO(content), "trees.csv")})
    assert response.status_code == 302
    return response.location


def stored(db):
    tables = ("datasets", "blob_chunks", "audit_events")
    with db.transaction() as session:
        return [session.scalar(text(f"SELECT count(*) FROM {table}")) for table in tables]


def staged(db):
    return list(db.settings.home.glob("uploads/*"))


def test_the_preview_shows_the_table_and_stores_nothing(pages, db):
    before = stored(db)
    content = b"size,colour,label\n1,red,a\n1,red,a\n,blue,b\n4,red,b\n2,blue,b\n"
    said = words(pages.get(send(pages, content)))
    for fact in ("Rows5", "Classes2", "Missing cells1", "Repeated rows1", "b3 60.0%"):
        assert fact in said
    assert "colour categorical (found)" in said
    assert "fewer than 5 rows" in said
    assert stored(db) == before


def test_the_label_and_kinds_are_corrected_and_then_stored(pages, admin, db):
    frame = blobs(60).assign(site=["north", "south"] * 30, **{"two\nlines": [1, 2, 3] * 20})
    address = send(pages, frame.to_csv(index=False).encode())
    kinds = ["ignore:x0", "", "categorical:two\r\nlines", "numeric:site"]
    form = {"label": "site", "kind": kinds, "name": "Sites"}
    assert 'value="ignore:x0" selected' in pages.post(address, data=form).text

    response = pages.post(address, data=form | {"store": ""})
    assert response.location == "/experiments/new?dataset_id=1"
    dataset = get_dataset(admin, 1)
    found = {column.name: column.kind for column in dataset.preview.columns}
    assert (found["site"], found["x0"], found["two\nlines"]) == ("label", "ignored", "categorical")
    assert dataset.name == "Sites"
    assert pages.get("/datasets/1/file").data == frame.to_csv(index=False).encode()
    assert [(f.name, f.read_text()) for f in staged(db)[0].iterdir()] == [("stored", "1")]

    clone = pages.post("/datasets/1/clone", follow_redirects=True).text
    assert 'value="site" selected' in clone
    assert 'value="ignore:x0" selected' in clone


def test_a_refused_table_can_be_corrected_without_uploading_it_again(pages, db):
    frame = blobs(60).astype({"x1": object})
    frame.loc[7, "x1"] = "oops"
    address, before = send(pages, frame.to_csv(index=False).encode()), stored(db)
    refused = pages.post(address, data={"store": "", "name": "Typed name"})
    assert refused.status_code == 422
    assert refused.text.count('role="alert"') == 1
    assert "'oops'" in words(refused)
    assert 'value="Typed name"' in refused.text
    assert stored(db) == before

    assert "missing" in words(pages.post(address, data={"separator": "ab", "missing": "oops"}))
    assert pages.post(address, data={"store": "", "missing": "oops"}).status_code == 302


def test_a_file_that_cannot_be_split_still_offers_the_options(pages):
    response = pages.get(send(pages, b""))
    assert "empty" in words(response)
    assert 'name="encoding"' in response.text
    assert 'name="store"' not in response.text
    assert pages.post("/datasets/new").status_code == 422


def test_an_upload_is_its_owners_alone_and_expires(app, pages, db):
    address = send(pages)
    assert page_client(app, add_user(db, "colleague")).get(address).status_code == 404
    assert pages.get("/uploads/not-an-id").status_code == 404

    for hours, status in [(23, 200), (25, 404)]:
        os.utime(staged(db)[0], (time.time() - hours * 3600,) * 2)
        assert pages.get(address).status_code == status
    assert staged(db) == []

    pages.post(f"{send(pages)}/discard")
    assert staged(db) == []


def test_a_file_past_the_limit_leaves_nothing_behind(server, tmp_path, admin):
    with server.database(tmp_path, max_file_bytes=100) as small:
        with pytest.raises(LimitError, match="DEMUR_MAX_FILE_BYTES"):
            uploads.stage(replace(admin, db=small), io.BytesIO(TABLE), "trees.csv")
        assert staged(small) == []


def test_the_api_previews_corrects_and_stores(app, api, db):
    upload = api.post("/api/v1/uploads", data={"file": (io.BytesIO(TABLE), "trees.csv")}).json
    assert (upload["preview"]["rows"], upload["problem"]) == (60, None)
    wrong = api.post(f"/api/v1/uploads/{upload['id']}/preview", json={"label": "nope"}).json
    assert "no column 'nope'" in wrong["problem"]

    asked = {"upload_id": upload["id"], "reading": {"ignore": ["x0"]}}
    stranger = api_client(app, add_user(db, "colleague"))
    assert stranger.post("/api/v1/datasets", json=asked).status_code == 404
    dataset = api.post("/api/v1/datasets", json=asked).json
    assert (dataset["name"], dataset["version"], dataset["features"]) == ("trees", 1, 3)

    for reading, version in [(None, 1), ({}, 2)]:
        clone = api.post("/api/v1/datasets/1/clone").json
        asked = {"upload_id": clone["id"], "reading": reading}
        assert api.post("/api/v1/datasets", json=asked).json["version"] == version
    assert api.delete(f"/api/v1/uploads/{clone['id']}").status_code == 404
    assert api.post("/api/v1/uploads", data={"file": "text"}).status_code == 422
