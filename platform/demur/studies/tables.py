from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.rows import Json, Owned, Work, name_in


class CalibrationRow(Owned):
    """A calibration table, under all that it is valid for. Its author is the first to need it."""

    __tablename__ = "calibrations"
    __table_args__ = (UniqueConstraint("team_id", "digest", "trials"),)

    prior: Mapped[Json]
    n: Mapped[int]
    sampling: Mapped[Json]
    rule: Mapped[Json]
    estimator: Mapped[Json]
    # Of the five columns above, since JSON cannot be indexed.
    digest: Mapped[str]
    trials: Mapped[int]
    content: Mapped[Json]


class StudyRow(Work):
    __tablename__ = "studies"
    noun = "study"

    name: Mapped[str]
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"), index=True)
    # As submitted; once the study has succeeded, with every default filled in.
    spec: Mapped[Json]
    versions: Mapped[Json | None]
    report: Mapped[Json | None]
    # From the spec and the report, so that lists can sort by them. The figures are the Bayesian.
    rule: Mapped[str]
    prior: Mapped[str]
    quantity: Mapped[str]
    estimate: Mapped[float | None]
    rms: Mapped[float | None]

    dataset: Mapped[str] = name_in("datasets", dataset_id)
