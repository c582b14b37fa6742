from demur.store.queue import Task

REPLAY_DEMO = Task("replay_demo", "compute", priority=-5)
REPLAY_CLAIMS = Task("replay_claims", "compute", priority=-5)
