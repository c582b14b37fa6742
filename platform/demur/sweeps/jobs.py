from demur.store.queue import Task
from demur.sweeps.tables import SweepRow

RANK_SWEEP = Task("rank_sweep", "compute", priority=1, work=SweepRow)
FIND_ENDED_SWEEPS = Task("find_ended_sweeps", "upkeep", priority=-1, cron="* * * * *")
