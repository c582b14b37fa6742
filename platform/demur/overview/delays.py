"""Why queued work may not be moving. Anyone who waits for work may know this much of the queue."""

from pydantic import Field

from demur.accounts.caller import Caller
from demur.store.queue import delayed_tasks, has_live_worker
from demur.store.views import View


class Delays(View):
    has_worker: bool
    tasks: dict[str, str] = Field(description="Each kind of job that is held up, and why.")


def get_delays(caller: Caller) -> Delays:
    return Delays(has_worker=has_live_worker(caller.db), tasks=delayed_tasks(caller.db))
