"""Recognising an address, and sending to it, with Apprise."""

import logging
import re
import sys
from typing import Any
from urllib.parse import parse_qsl

from apprise import LOGGER_NAME, Apprise, AppriseAsset, NotifyBase, NotifyFormat, OverflowMode

from demur.errors import InputError
from demur.notifications.sending import plain_text
from demur.notifications.sending.failures import Failure, from_error, from_status

_MAIL = "E-Mail"
_ON_THE_HOST = re.compile(
    r"(blink1|dbus|gio|glib|gnome|kde|macosx|qt|syslog|windows)://", re.IGNORECASE
)
# Apprise counts these as plain text, but they render Markdown.
_RENDER_MARKDOWN = ("Discord", "Fluxer", "Guilded", "Mattermost")
_LONGEST_TITLE = 200

# Apprise logs addresses, passwords included. Only `send` listens, in a process that has no log.
_logger = logging.getLogger(LOGGER_NAME)
_logger.setLevel(logging.CRITICAL + 1)


def checked_service(address: str) -> str | None:
    """The name of the service, or None if Apprise makes nothing of the address."""
    if _ON_THE_HOST.match(address):
        raise InputError("That service acts on Demur's own host. Use mail, chat or a webhook.")
    query = address.partition("?")[2].replace(";", "&")
    if any(key.strip().lower() == "template" for key, _ in parse_qsl(query)):
        raise InputError("The address cannot name a template, which is a file on Demur's host.")
    if (service := _service(address)) is None:
        return None
    if len(service) > 1 or getattr(service, "cc", None) or getattr(service, "bcc", None):
        raise InputError(
            "The address has several recipients, who would all get a message again while one of "
            "them fails. Add a destination for each, or use a mailing list."
        )
    return str(service.service_name)


def send(address: str, message: dict[str, Any], seconds: float) -> Failure | None:
    if (service := _service(address)) is None:
        return Failure("This version of Apprise does not know the address. Add it again.")
    service.socket_connect_timeout = service.socket_read_timeout = seconds
    service.redirects = False  # A redirected POST arrives as a GET, without the message.
    listener = _FailureListener()
    _logger.addHandler(listener)
    _logger.setLevel(logging.DEBUG)
    sent = service.notify(**_worded_for(service, message), overflow=OverflowMode.TRUNCATE)
    return None if sent else listener.failure


def _service(address: str) -> NotifyBase | None:
    asset = AppriseAsset(app_id="Demur", app_desc="Demur", image_url_mask="", image_url_logo="")
    try:
        return Apprise.instantiate(address, asset)
    except Exception:  # Its parsers may raise anything, and quote the address.
        return None


def _worded_for(service: NotifyBase, message: dict[str, Any]) -> dict[str, Any]:
    title = plain_text.shortened(plain_text.one_line(message["title"]), _LONGEST_TITLE)
    text, name = plain_text.printable(message["text"]), str(service.service_name)
    takes_markdown = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
    if name != _MAIL:
        title, text = map(plain_text.without_mentions, (title, text))
    if takes_markdown or name in _RENDER_MARKDOWN:
        title, text = map(plain_text.without_markdown, (title, text))
    ending = f"\n\n{message['link']}"
    room = service.body_maxlen - len(f"# {title}\r\n{ending}") - 20  # Apprise keeps a margin.
    return {
        "title": title,
        "body": plain_text.shortened(text, room) + ending,
        "body_format": NotifyFormat.MARKDOWN if takes_markdown else NotifyFormat.TEXT,
    }


class _FailureListener(logging.Handler):
    """Apprise returns only False, but logs each status, and each error while it handles it."""

    failure = Failure("The service did not take the message.", refused=True)

    def emit(self, record: logging.LogRecord) -> None:
        status = re.search(r"error=(\d{3})\b", record.getMessage())
        if status and record.levelno >= logging.WARNING:
            self.failure = from_status(int(status[1]))
        elif isinstance(error := sys.exception(), OSError):
            self.failure = from_error(error)
