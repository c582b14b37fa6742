from demur.runs.tables import RunRow
from demur.store.queue import Task

EXECUTE_RUN = Task("execute_run", "compute", work=RunRow)
MIRROR_RUN = Task("mirror_run", "mirror")

BEHIND_SINGLE_RUNS = 1
"""By how much a sweep's runs are demoted, so that nobody's one run waits for hundreds."""
