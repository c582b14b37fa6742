from sqlalchemy.orm import Session

from demur.store.subjects import Hook


@Hook
def team_renamed(session: Session, team_id: int) -> None:
    """Called after a team is renamed."""
