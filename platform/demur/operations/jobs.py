from demur.store.queue import Task

REPLAY_DEMO = Task("replay_demo", "compute", priority=-5)
