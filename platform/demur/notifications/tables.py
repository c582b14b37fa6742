from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.rows import MUTABLE, CreatedAt, Json, Row, Sealed, name_in


class DestinationRow(Sealed):
    __tablename__ = "destinations"
    has_events = True

    name: Mapped[str]
    service: Mapped[str]
    team_id: Mapped[int | None] = mapped_column(ForeignKey("teams.id"))
    """The one team whose messages it gets. Without one, it gets every team's."""
    author_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[CreatedAt]
    credentials: Mapped[str | None] = mapped_column(info=MUTABLE)
    """Outside the seal, so that removing the destination can wipe them."""
    credentials_digest: Mapped[str]
    revoked_at: Mapped[datetime | None] = mapped_column(info=MUTABLE)

    team: Mapped[str] = name_in("teams", team_id)


class DeliveryRow(Row):
    """One message on its way to one destination."""

    __tablename__ = "deliveries"
    noun = "delivery"

    destination_id: Mapped[int] = mapped_column(ForeignKey("destinations.id"), index=True)
    message: Mapped[Json]
    attempts: Mapped[int] = mapped_column(server_default="0")
    refusals: Mapped[int] = mapped_column(server_default="0")
    """The attempts at which the receiver was up, and turned this message down."""
    postponed: Mapped[bool] = mapped_column(server_default="false")
    """Whether it waits for a retry, after its own failure or that of an earlier message."""
    error: Mapped[str | None]
    failed_at: Mapped[datetime | None]
    delivered_at: Mapped[datetime | None]


WAITING = DeliveryRow.delivered_at.is_(None)
DUE = WAITING & ~DeliveryRow.postponed
