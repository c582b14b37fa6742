"""Cases and rows that the released version sealed, with no salt."""

from datetime import timedelta

import pytest

from demur.accounts.sign_in import host_administrator
from demur.erasure import retention
from demur.erasure.requests import RetentionChange
from demur.operations.backup import restore
from demur.serving.cases import get_prediction
from tests.audit.tampering import tamper
from tests.erasure.people import erase, figures, findings
from tests.support.data import work


@pytest.mark.parametrize("name", ["schema-0007", "schema-0007-votes-and-rows"])
def test_they_can_be_erased_and_the_old_head_still_verifies(
    name, server, pg_bin, tmp_path, pytestconfig, monkeypatch
):
    with server.database(tmp_path, template="template0", pg_bin=pg_bin) as db:
        head = restore(db, pytestconfig.rootpath / f"tests/saved/{name}.tar.gz").audit_head
        admin = host_administrator(db)
        work(db)
        before, ids = figures(admin), [get_prediction(admin, n).id for n in (2, 3)]

        erase(admin, deployment=1, ids=ids[:1])
        erase(admin, dataset_id=1, rows="1-5")
        assert (findings(db, head), figures(admin)) == ([], before)

        monkeypatch.setattr(retention, "timedelta", lambda _: timedelta())
        retention.set_retention(admin, 1, RetentionChange(keep_days=1, expire_now=True))
        work(db)
        erase(admin, deployment=1, ids=ids[1:])
        assert (get_prediction(admin, 4).erased, findings(db, head)) == ("inputs", [])

        tamper(db, "UPDATE predictions SET case_id = 'other' WHERE id = 4")
        assert "no longer matches" in findings(db, head)[0]
