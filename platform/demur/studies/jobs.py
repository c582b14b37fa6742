from demur.store.queue import Task
from demur.studies.tables import StudyRow

EXECUTE_STUDY = Task("execute_study", "compute", work=StudyRow)
