"""A real OpenID Connect provider on loopback, behind a proxy that can spoil its answers."""

import json
import subprocess
import threading
from base64 import urlsafe_b64decode
from contextlib import closing, contextmanager

import httpx
from flask import Flask, request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import make_server

from tests.support.programs import new_environment

# It does not run under Demur's version of Authlib, so it has an environment of its own.
_REQUIREMENTS = ("oidc-provider-mock==0.3.4", "authlib==1.6.*")
_SERVE = """
import oidc_provider_mock, sys
with oidc_provider_mock.run_server_in_thread(require_nonce=True) as server:
    print(server.server_port, flush=True)
    sys.stdin.read()
"""


class Provider:
    """Its host is `localhost`, so for a browser it is another site than Demur at 127.0.0.1."""

    def __init__(self, environment):
        self._command = [f"{environment}/bin/python", "-W", "ignore", "-c", _SERVE]
        self._key, self._http = RSAKey.generate_key(auto_kid=True), httpx.Client()
        proxy = Flask(__name__, static_folder=None)
        proxy.add_url_rule("/<path:_>", "relay", self._relay, methods=["GET", "POST"])
        self._server = make_server("127.0.0.1", 0, proxy, threaded=True)
        self.issuer = f"http://localhost:{self._server.port}"
        self._start()
        self.behave()
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def behave(self):
        self.changes = None
        """Claims to put into the ID token, which is then signed again. None removes a claim."""
        self.publishes_key = True
        self.answers = {}
        """What to answer at these paths instead."""
        self.requests = {}

    def knows(self, subject, *groups, **claims):
        usual = {"email": f"{subject}@example.org", "email_verified": True, "groups": groups}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        self._http.put(f"{self._address}/users/{subject}", json=given).raise_for_status()

    def rotate_keys(self):
        """Start afresh with a new key, and without users."""
        self._process.communicate(timeout=20)
        self._start()

    def close(self):
        self._server.shutdown()
        self._http.close()
        self._process.communicate(timeout=20)

    def _start(self):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe)
        self._address = f"http://localhost:{int(self._process.stdout.readline())}"

    def _relay(self, _):
        body = request.get_data()
        self.requests[request.path] = request.values.to_dict()
        if request.path in self.answers:
            return self.answers[request.path]
        if self.changes is not None and request.path == "/jwks" and self.publishes_key:
            return KeySet([self._key]).as_dict(private=False)
        address, headers = self._address + request.full_path, dict(request.headers)
        answer = self._http.request(request.method, address, content=body, headers=headers)
        if self.changes is not None and request.path == "/oauth2/token":
            return answer.json() | {"id_token": self._changed(answer.json()["id_token"])}
        kept = {k: v for k, v in answer.headers.items() if k in ("content-type", "location")}
        return answer.content, answer.status_code, kept

    def _changed(self, token):
        claims = json.loads(urlsafe_b64decode(token.split(".")[1] + "==")) | self.changes
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode({"alg": "RS256", "kid": self._key.kid}, present, self._key)


@contextmanager
def running_provider(folder):
    with closing(Provider(new_environment(folder, *_REQUIREMENTS))) as provider:
        yield provider
