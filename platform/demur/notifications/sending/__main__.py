"""Reads one message and its address from standard input, sends it, and prints any failure."""

import json
import signal
import sys
from contextlib import redirect_stdout
from typing import Any

from demur.notifications.sending.failures import Failure, from_error


def _send(order: dict[str, Any]) -> Failure | None:
    # Each library takes longer to import than a message takes to send.
    if order["is_webhook"]:
        from demur.notifications.sending import webhook

        return webhook.send(order["address"], order["secret"], order["message"])
    from demur.notifications.sending import mail_and_chat

    return mail_and_chat.send(order["address"], order["message"], order["seconds"])


order = json.load(sys.stdin)
# The alarm ends this process at the deadline, even if its worker has been killed.
signal.signal(signal.SIGALRM, signal.SIG_DFL)
signal.setitimer(signal.ITIMER_REAL, order["seconds"])
try:
    with redirect_stdout(sys.stderr):
        failure = _send(order)
except Exception as error:
    failure = from_error(error)
signal.setitimer(signal.ITIMER_REAL, 0)
print(json.dumps(failure))
