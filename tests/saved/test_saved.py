"""What earlier versions stored must open, whole, in this one."""

from pathlib import Path

import pandas as pd
import pytest

from demur.accounts.sign_in import host_administrator
from demur.audit.integrity import examine
from demur.audit.verifications import get_verification, verify_run
from demur.method.archive import FORMAT_VERSION
from demur.method.model_file import load_model
from demur.operations.backup import restore
from demur.store.schema import latest_version
from tests.support.data import work
from tests.support.site import api_client, make_app

HERE = Path(__file__).parent


def test_the_present_formats_are_among_those_saved():
    assert (HERE / f"models-{FORMAT_VERSION}").exists()
    assert (HERE / f"schema-{latest_version()}.tar.gz").exists()


@pytest.mark.parametrize("file", sorted(HERE.glob("*/*.demur")), ids=lambda file: file.stem)
def test_a_saved_model_answers_as_it_did(file):
    answers = load_model(file.read_bytes()).decide(pd.read_csv(file.with_name("cases.csv")))
    expected = pd.read_csv(file.with_suffix(".csv"))

    pd.testing.assert_frame_equal(answers[expected.columns], expected)


@pytest.mark.parametrize("file", sorted(HERE.glob("*.tar.gz")), ids=lambda file: file.name)
def test_a_saved_database_opens_verifies_and_replays(file, server, pg_bin, tmp_path, lasting_home):
    with server.database(tmp_path, template="template0", pg_bin=pg_bin) as db:
        manifest = restore(db, file)
        admin = host_administrator(db)
        assert examine(db, manifest.audit_head).findings == []

        verification = verify_run(admin, 1)
        work(db)
        assert get_verification(admin, verification.id).matches

        api = api_client(make_app(db, lasting_home), admin)
        for thing in ("datasets", "splits", "profiles", "runs", "studies", "events", "predictions"):
            assert api.get(f"/api/v1/{thing}/1").status_code == 200, thing
        status = api.get("/api/v1/deployments/1/status").json
        labelled = 225 if file.name < "schema-0016" else 226  # Those have a label of a new class.
        assert (status["predictions"], status["labelled"]) == (250, labelled)
