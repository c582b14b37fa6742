from sqlalchemy.orm import Session

from demur.notifications.messages import Message
from demur.store.subjects import Hook


@Hook
def standing_messages(session: Session) -> list[Message]:
    """What still needs someone's attention, for a destination that was not there to hear of it."""
    raise NotImplementedError
