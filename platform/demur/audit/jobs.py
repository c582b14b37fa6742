from demur.audit.tables import VerificationRow
from demur.store.queue import Task

VERIFY_RUN = Task("verify_run", "compute", priority=-4, work=VerificationRow)
CHECK_RECORD = Task("check_record", "compute", priority=-4)
