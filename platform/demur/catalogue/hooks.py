from sqlalchemy.orm import Session

from demur.accounts.caller import Caller
from demur.store.rows import Catalogued
from demur.store.subjects import Hook


@Hook
def archiving(session: Session, caller: Caller, row: Catalogued, archived: bool) -> None:
    """Called before a row is archived or restored."""
