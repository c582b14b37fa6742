"""Posting a message as JSON, signed as Standard Webhooks lays down."""

import json
from datetime import UTC, datetime
from typing import Any

import httpx
from standardwebhooks import Webhook

from demur.notifications.sending.failures import Failure, from_status


def send(address: str, secret: str, message: dict[str, Any]) -> Failure | None:
    body, now = json.dumps(message).encode(), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": "Demur",
        "webhook-id": message["id"],
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message["id"], now, body),
    }
    # The answer's body is never read, and the process has a deadline of its own.
    with httpx.stream(
        "POST", address, content=body, headers=headers, follow_redirects=False, timeout=None
    ) as response:
        return None if response.is_success else from_status(response.status_code)
