"""The forms that browsers have sent lately. They are no part of the record."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from demur.store.tables.base import Row


class SentForm(Row):
    __tablename__ = "sent_forms"

    # A keyed hash of the form's address and content. Only the browser's cookie holds the key.
    fingerprint: Mapped[str] = mapped_column(index=True)
    shown_at: Mapped[datetime]
    sent_at: Mapped[datetime] = mapped_column(index=True)
    # Encrypted under a key from the same cookie, since it may show a token. NULL until answered.
    response: Mapped[bytes | None]
