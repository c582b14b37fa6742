from demur.store.queue import Task

REVIEW_DEPLOYMENT = Task("review_deployment", "upkeep", priority=-1)
REVIEW_ALL = Task("review_all", "upkeep", priority=-1, cron="* * * * *")
ADVANCE_EVENT = Task("advance_event", "compute", priority=1)
