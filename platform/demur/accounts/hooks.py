"""What accounts announce to the subjects above them."""

from sqlalchemy.orm import Session

from demur.store.subjects import Hook


@Hook
def team_renamed(session: Session, team_id: int) -> None:
    """A team has a new name."""
