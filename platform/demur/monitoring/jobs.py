from demur.store.queue import Task

WATCH_DEPLOYMENT = Task("watch_deployment", "upkeep", priority=-1)
WATCH_ALL = Task("watch_all", "upkeep", priority=-1, cron="*/5 * * * *")
