"""Experiments, their runs, and the models that runs produce."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from demur.store.tables.base import MUTABLE, Catalogued, Json, Work, name_in


class ExperimentRow(Catalogued):
    __tablename__ = "experiments"

    name: Mapped[str]
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"), index=True)
    split_id: Mapped[int] = mapped_column(ForeignKey("splits.id"))
    profile_ids: Mapped[list[int]]
    spec: Mapped[Json]

    dataset: Mapped[str] = name_in("datasets", dataset_id)


class RunRow(Work):
    __tablename__ = "runs"

    name: Mapped[str]
    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiments.id"), index=True)
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"), index=True)
    split_id: Mapped[int] = mapped_column(ForeignKey("splits.id"), index=True)
    profile_ids: Mapped[list[int]]
    # The experiment's spec; once the run has succeeded, with every automatic choice filled in.
    spec: Mapped[Json]
    versions: Mapped[Json | None]
    # The first profile's held-out figures, repeated here so that lists can sort by them.
    net_gain: Mapped[float | None]
    low: Mapped[float | None]
    high: Mapped[float | None]
    verdict: Mapped[str | None]

    dataset: Mapped[str] = name_in("datasets", dataset_id)


Index("runs_net_gain_idx", RunRow.net_gain.desc().nulls_last(), RunRow.id.desc())


class ModelRow(Catalogued):
    """A run's classifier with its gate for one profile, and what they scored."""

    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("run_id", "position"),)

    name: Mapped[str]
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"))
    position: Mapped[int]
    profile_id: Mapped[int] = mapped_column(ForeignKey("profiles.id"), index=True)
    gate: Mapped[str]
    model_blob: Mapped[str]
    cases_blob: Mapped[str]
    report: Mapped[Json]
    # From the report, so that lists can sort by them.
    net_gain: Mapped[float]
    low: Mapped[float | None]
    high: Mapped[float | None]
    verdict: Mapped[str]
    # Filled in once MLflow has its copy.
    mlflow_run_id: Mapped[str | None] = mapped_column(info=MUTABLE)
    model_uri: Mapped[str | None] = mapped_column(info=MUTABLE)
    mirror_error: Mapped[str | None] = mapped_column(info=MUTABLE)

    profile: Mapped[str] = name_in("profiles", profile_id)
