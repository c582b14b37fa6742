"""A team's own PostgreSQL: an older version, and addresses in any form that libpq takes."""

from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from sqlalchemy import create_engine, text

from demur.accounts.sign_in import host_administrator
from demur.audit.integrity import examine
from demur.errors import InputError, UnavailableError
from demur.operations import dumps
from demur.operations.backup import back_up, restore
from demur.operations.installation import opened
from demur.runs.runs import get_run
from demur.store.addresses import parameters_of
from demur.store.database import Database
from demur.store.embedded import EmbeddedServer
from tests.support.data import finished_run
from tests.support.host import embedded_host
from tests.support.monitoring import Desk, claims_run
from tests.support.programs import from_conda_forge

PASSWORD = "p@ss w/rd:+%"
ADDRESSES = [
    "postgresql://{user}:{escaped}@127.0.0.1:{port}/{dbname}?application_name=a%20b",
    "postgres://{user}:{escaped}@127.0.0.1:{port}/{dbname}?options=-c%20work_mem%3D7MB",
    "postgresql://{user}:{escaped}@127.0.0.1:{port},localhost:{port}/{dbname}"
    "?target_session_attrs=read-write",
    "postgresql+psycopg://{user}:{escaped}@127.0.0.1:{port}/{dbname}",
    "host=127.0.0.1 port={port} dbname={dbname} user={user} password='{password}'",
]


@pytest.mark.parametrize("form", ADDRESSES)
def test_an_address_works_as_libpq_reads_it(form, server, db, host, demur, tmp_path):
    user, secret = f"{db.name}_user", PASSWORD.replace("'", "''")
    server.execute(f"CREATE ROLE {user} LOGIN SUPERUSER PASSWORD '{secret}'")
    given = {"user": user, "password": PASSWORD, "escaped": quote(PASSWORD, safe="")}
    address = host.env["DEMUR_DATABASE_URL"] = form.format(**parameters_of(db.url) | given)

    with closing(Database(address, db.settings)) as other, other.transaction() as session:
        seen = [session.scalar(text(f"SHOW {name}")) for name in ("work_mem", "application_name")]
        assert session.scalar(text("SHOW timezone")) == "UTC"
        sibling = other.sibling("mlflow")
    assert seen == ["7MB" if "work_mem" in form else "4MB", "a b" if "a%20b" in form else ""]

    appended, asked = demur("db", "url").strip() + "_mlflow", "SELECT current_database()"
    for url in (sibling, appended):
        with psycopg.connect(url) as plain, create_engine(url).connect() as as_mlflow:
            names = plain.execute(asked).fetchone()[0], as_mlflow.scalar(text(asked))
        assert names == (f"{db.name}_mlflow",) * 2


@pytest.mark.parametrize("password", ["sec/ret", "sec@ret", "sec%ret"])
def test_a_password_that_is_not_escaped_is_refused_and_not_shown(password):
    with pytest.raises(InputError, match="%2F") as refusal:
        parameters_of(f"postgresql://demur:{password}@127.0.0.1:5432/demur")
    assert "sec" not in str(refusal.value)


def test_a_dump_that_breaks_off_loads_nothing(admin, pg_bin, tmp_path):
    finished_run(admin, gate="none", classifier="logistic")
    settings, file = admin.db.settings.model_copy(update={"pg_bin": pg_bin}), tmp_path / "dump"
    dumps.dump(settings, admin.db.url, file)
    file.write_bytes(file.read_bytes()[:-2000])
    with pytest.raises(UnavailableError, match="pg_restore failed"):
        dumps.load(settings, empty := admin.db.sibling("empty"), file)
    assert not dumps.has_tables(empty)


@pytest.mark.installation
def test_postgresql_15_serves_and_its_backup_restores_with_the_clients_of_17(pg_bin, tmp_path):
    with embedded_host(from_conda_forge("postgresql", "15")) as host:
        EmbeddedServer(host.settings).start()
        url = EmbeddedServer(host.settings).url()
        settings = host.settings.model_copy(update={"database_url": url, "pg_bin": pg_bin})
        with opened(settings) as db:
            desk = Desk(admin := host_administrator(db), claims_run(admin))
            desk.send(1500, broken=True)
            assert desk.open == ["accepted error"]
            back_up(db, tmp_path / "backup")
            released = Path(__file__).parents[1] / "saved" / "schema-0007.tar.gz"
            for name, file in (("own", tmp_path / "backup"), ("released", released)):
                with closing(Database(db.sibling(name), settings)) as new:
                    head = restore(new, file).audit_head
                    assert examine(new, head).findings == []
                    assert get_run(host_administrator(new), 1).status == "succeeded"
