from demur.store.queue import Task

FINISH_ERASURE = Task("finish_erasure", "mirror", priority=1)
LIST_ERASURE = Task("list_erasure", "upkeep")
EXPIRE_INPUTS = Task("expire_inputs", "upkeep", priority=-1, exclusive=True)
EXPIRE_ALL = Task("expire_all", "upkeep", cron="17 * * * * 0")
