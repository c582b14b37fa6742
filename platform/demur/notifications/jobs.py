from demur.store.queue import Task

DELIVER_MESSAGES = Task("deliver_messages", "notify", exclusive=True)
RETRY_DELIVERY = Task("retry_delivery", "notify")
