import os

import psycopg
import pytest

from demur.errors import UnavailableError
from demur.settings import Settings
from demur.store.embedded import EmbeddedServer
from tests.support.host import embedded_host


@pytest.fixture(scope="module")
def embedded(pg_bin):
    with embedded_host(pg_bin) as host:
        yield EmbeddedServer(host.settings)


def test_it_listens_on_loopback_only_with_a_password_and_fsync(embedded):
    with embedded.borrowed(), psycopg.connect(embedded.url()) as connection:
        names = "listen_addresses", "unix_socket_directories", "fsync"
        values = [connection.execute(f"SHOW {name}").fetchone()[0] for name in names]
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(embedded.url(), password="a guess")

    assert values == ["127.0.0.1", "", "on"]


def test_the_last_borrower_stops_it_whoever_started_it(embedded):
    first, second = embedded.borrowed(), embedded.borrowed()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert embedded.is_running()
    second.__exit__(None, None, None)
    assert not embedded.is_running()


def test_a_borrower_leaves_running_a_server_that_was_started_to_stay(embedded):
    embedded.start()
    with embedded.borrowed():
        pass
    assert embedded.is_running()
    embedded.stop()
    assert not embedded.is_running()


def test_a_folder_without_the_programs_is_named(tmp_path):
    with embedded_host(tmp_path) as host, pytest.raises(UnavailableError, match="DEMUR_PG_BIN"):
        EmbeddedServer(host.settings).start()


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root runs the server as another user.")
def test_a_home_that_the_servers_user_cannot_reach_is_named(tmp_path, pg_bin):
    with pytest.raises(UnavailableError, match="Set DEMUR_HOME"):
        EmbeddedServer(Settings(home=tmp_path / "home", pg_bin=pg_bin)).start()
    assert tmp_path.stat().st_mode & 0o777 == 0o700
