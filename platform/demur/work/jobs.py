from demur.store.queue import Task

SCORE_SHARD = Task("score_shard", "compute", priority=-10)
