from demur.audit.tables import VerificationRow
from demur.store.queue import Task

VERIFY_RUN = Task("verify_run", "compute", priority=-4, work=VerificationRow)
CHECK_RECORD = Task("check_record", "compute", priority=-4)
WRITE_HEAD = Task("write_head", "upkeep", cron=lambda s: s.heads_schedule if s.heads_file else None)
SEND_HEAD = Task(
    "send_head", "upkeep", cron=lambda s: s.heads_schedule if s.heads_destination else None
)
