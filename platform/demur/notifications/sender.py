"""Making one attempt in a process of its own.

A process can be ended at a deadline, however slowly a receiver answers, which a thread cannot. And
the libraries' logs and tracebacks, which quote addresses, never reach the worker's own log.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from demur.notifications.addresses import WEBHOOK
from demur.notifications.sending.failures import TIMED_OUT, Failure
from demur.store.rows import Json
from demur.work.attempts import Interrupted

DEADLINE_SECONDS: float = 20
_POLL_SECONDS = 0.1
_COMMAND = (sys.executable, "-P", "-m", "demur.notifications.sending")


def send(
    service: str, credentials: str, message: Json, stopping: Callable[[], bool]
) -> Failure | None:
    """Why the message was not delivered, or None if it was."""
    order = {"is_webhook": service == WEBHOOK, "message": message, "seconds": DEADLINE_SECONDS}
    pipe = subprocess.PIPE
    with subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        assert child.stdin is not None
        assert child.stdout is not None
        with suppress(BrokenPipeError), child.stdin:  # Its status tells of an early end.
            child.stdin.write(json.dumps(order | json.loads(credentials)).encode())
        while not stopping():
            with suppress(subprocess.TimeoutExpired):
                return _outcome(child.wait(_POLL_SECONDS), child.stdout.read())
        child.kill()
    raise Interrupted


def _outcome(status: int, output: bytes) -> Failure | None:
    if status == -signal.SIGALRM:
        return TIMED_OUT
    if status:
        return Failure(f"The process that sends it ended with status {status}.")
    return Failure(*failure) if (failure := json.loads(output)) else None
