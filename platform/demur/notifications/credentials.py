"""How a destination's address and signing secret are stored."""

import json
import secrets
from hashlib import sha256


def salted(address: str, secret: str | None) -> str:
    """The salt is kept nowhere else, so the digest alone cannot confirm a guessed password."""
    return json.dumps({"salt": secrets.token_hex(32), "address": address, "secret": secret})


def digest_of(credentials: str) -> str:
    return sha256(credentials.encode()).hexdigest()
