"""A real OpenID Connect provider on loopback, which can be made to answer badly."""

import json
import threading
from base64 import urlsafe_b64decode
from contextlib import contextmanager

import httpx
import oidc_provider_mock
from flask import jsonify, request
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import make_server


class Provider:
    """Its host is `localhost`, so for a browser it is another site than Demur at 127.0.0.1."""

    def __init__(self):
        self.server = make_server("127.0.0.1", 0, lambda *call: self.app(*call), threaded=True)
        self.issuer = f"http://localhost:{self.server.port}"
        self._key = RSAKey.generate_key(auto_kid=True)
        self.rotate_keys()
        self.behave()

    def rotate_keys(self):
        """Start afresh with a new key, and without users."""
        self.app = oidc_provider_mock.app(require_nonce=True)
        self.app.after_request(self._answer)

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
        httpx.put(f"{self.issuer}/users/{subject}", json=given).raise_for_status()

    def _answer(self, response):
        self.requests[request.path] = request.values.to_dict()
        if request.path in self.answers:
            return self.app.make_response(self.answers[request.path])
        if self.changes is not None and request.path == "/jwks" and self.publishes_key:
            return jsonify(KeySet([self._key]).as_dict(private=False))
        if self.changes is not None and request.path == "/oauth2/token":
            claims = json.loads(urlsafe_b64decode(response.json["id_token"].split(".")[1] + "=="))
            claims = {k: v for k, v in (claims | self.changes).items() if v is not None}
            token = jwt.encode({"alg": "RS256", "kid": self._key.kid}, claims, self._key)
            return jsonify(response.json | {"id_token": token})
        return response


@contextmanager
def running_provider():
    provider = Provider()
    threading.Thread(target=provider.server.serve_forever, args=(0.05,), daemon=True).start()
    yield provider
    provider.server.shutdown()
