"""What the real web server does with a connection whose request it refuses."""

import json
import re
import time
from http.client import HTTPConnection

import pytest

from tests.support.site import token_for


@pytest.fixture
def connection(host):
    serve = host.spawn("serve", "--port", "0")
    return HTTPConnection(re.search(r"http://([\d.:]+\d)", serve.stdout.readline())[1], timeout=60)


def post(connection, path, body, headers):
    connection.request("POST", f"/api/v1{path}", body, headers)
    response = connection.getresponse()
    return response.status, json.load(response)["message"], response.will_close


@pytest.mark.slow
def test_a_refusal_arrives_and_never_drops_a_connection_unannounced(connection, admin):
    bearer = {"Authorization": f"Bearer {token_for(admin)}"}
    post(connection, "/teams", b"{}", {})
    kept = connection.sock
    for size in (10, 200_000, 1_900_000) * 5:
        for path, headers, status in (("/teams", {}, 401), ("/nothing", bearer, 404)):
            assert post(connection, path, b" " * size, headers)[::2] == (status, False)
    assert connection.sock is kept

    def late():
        time.sleep(0.1)
        yield b"{}"

    assert post(connection, "/teams", late(), {"Content-Length": "2"})[0] == 401
    assert post(connection, "/teams", b"{}", {})[0] == 401

    # The first bytes are a whole request, which must not be taken for all of it.
    padded = [b'{"name": "Second"}', *[b" " * 1_000_000] * 30]
    for body in (b"".join(padded), iter(padded)):
        status, message, closes = post(connection, "/teams", body, bearer)
        assert (status, "DEMUR_MAX_BODY_BYTES" in message, closes) == (413, True, True)
