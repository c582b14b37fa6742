from demur.runs.tables import RunRow
from demur.store.queue import Task

EXECUTE_RUN = Task("execute_run", "compute", work=RunRow)
MIRROR_RUN = Task("mirror_run", "mirror")
