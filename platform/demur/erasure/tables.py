from typing import Literal

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.rows import Json, Owned, name_in

Kind = Literal["cases", "rows", "dataset", "expiry"]


class ErasureRow(Owned):
    """What was erased, by the numbers of rows alone. An expiry's author is its deployment's."""

    __tablename__ = "erasures"

    kind: Mapped[Kind]
    reason: Mapped[str]
    # The one of these two that was named.
    deployment_id: Mapped[int | None] = mapped_column(ForeignKey("deployments.id"), index=True)
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id"))
    cases: Mapped[int]
    # Of its rows in `erased_parts`, which this seals.
    parts_digest: Mapped[str]
    # The erased rows of each dataset, by its id, as in "3,10-12".
    rows: Mapped[Json]
    # The models that were fitted to those rows, and the models whose files named one of them.
    learned_by: Mapped[list[int]]
    rewritten_models: Mapped[list[int]]

    deployment: Mapped[str | None] = name_in("deployments", deployment_id)
    dataset: Mapped[str | None] = name_in("datasets", dataset_id)
