"""Telling which service an address names. No refusal quotes the address or the secret."""

import re
from base64 import b64decode
from urllib.parse import urlsplit

from demur.errors import InputError

WEBHOOK = "Webhook"

_SECRET_BYTES = range(24, 65)


def service_of(address: str, secret: str | None) -> str:
    """The service's name, such as "Slack". It sends nothing."""
    from demur.notifications.sending import mail_and_chat  # Apprise is slow to import.

    if not address.isprintable():
        raise InputError("The address holds a line break or an invisible character.")
    if service := mail_and_chat.checked_service(address):
        if secret:
            raise InputError(f"Only a webhook takes a signing secret, and this is {service}.")
        return service
    if not _is_http(address):
        raise InputError(
            "The address is not that of a webhook, nor a complete one of a mail or chat service. "
            "Mail looks like mailtos://USER:PASSWORD@HOST?from=SENDER&to=RECIPIENT."
        )
    if not secret:
        raise InputError(
            "The address is of no chat service that Demur knows, so it is a webhook, which needs "
            "a signing secret. Make one with `openssl rand -base64 32`."
        )
    if _length_of(secret) not in _SECRET_BYTES:
        raise InputError(
            "The signing secret must be 24 to 64 bytes in base64, with or without whsec_ before "
            "it. Make one with `openssl rand -base64 32`."
        )
    return WEBHOOK


def _is_http(address: str) -> bool:
    try:
        parts = urlsplit(address)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and has_host and " " not in address


def _length_of(secret: str) -> int:
    """Webhook libraries skip what is not base64, each in its own way, so nothing else is taken."""
    found = re.fullmatch(r"(?:whsec_)?([A-Za-z0-9+/]+)={0,2}", secret)
    return len(b64decode(found[1] + "==")) if found and len(found[1]) % 4 != 1 else 0
