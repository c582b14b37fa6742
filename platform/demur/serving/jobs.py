from demur.store.queue import Task

SETTLE_DEPLOYMENT = Task("settle_deployment", "upkeep")
SWEEP_BACKLOG = Task("sweep_backlog", "upkeep", cron="* * * * * */30")
MIRROR_DEPLOYMENT = Task("mirror_deployment", "mirror")
REBUILD_MIRROR = Task("rebuild_mirror", "mirror")
