from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from demur.store.rows import Catalogued, Json


class ProfileRow(Catalogued):
    __tablename__ = "profiles"
    __table_args__ = (UniqueConstraint("team_id", "name", "version"),)

    name: Mapped[str]
    version: Mapped[int]
    utilities: Mapped[Json]
    rationale: Mapped[str]
    # What the author gave, when the utilities were worked out from lotteries or from costs.
    answers: Mapped[Json | None]
    # What one unit of utility is worth, when the utilities were rescaled from money.
    money_per_unit: Mapped[float | None]
    currency: Mapped[str | None]
