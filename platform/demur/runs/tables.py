from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, column_property, mapped_column

from demur.profiles.tables import ProfileRow
from demur.store import rows


class SplitRow(rows.Catalogued, rows.Erasable):
    __tablename__ = "splits"
    __table_args__ = (sa.UniqueConstraint("dataset_id", "assignment_blob"),)

    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"))
    name: Mapped[str]
    training_rows: Mapped[int]
    held_out_rows: Mapped[int]
    assignment_blob: Mapped[str] = mapped_column(info=rows.blob("assignment of rows"))
    # The same for every split that holds out the same rows of the same table.
    held_out_hash: Mapped[str] = mapped_column(index=True, info=rows.ERASABLE)

    dataset: Mapped[str] = rows.name_in("datasets", dataset_id)


class ValuationRow(rows.Sealed):
    """What a model is worth as it would be deployed. Lists sort by it, and deployments read it.

    It stands apart from the model so that a figure can be added for a run that is already sealed.
    """

    __tablename__ = "valuations"
    __table_args__ = (
        sa.UniqueConstraint("run_id", "position"),
        sa.ForeignKeyConstraint(["run_id", "position"], ["models.run_id", "models.position"]),
    )

    run_id: Mapped[int]
    position: Mapped[int]
    delivered: Mapped[float]
    delivered_low: Mapped[float | None]
    delivered_high: Mapped[float | None]
    beats_constant: Mapped[bool]
    net_gain: Mapped[float]
    low: Mapped[float | None]
    high: Mapped[float | None]
    verdict: Mapped[str]
    # The figures that the model's own report lacks, or gave without its votes,
    # and any unmet limits.
    amendments: Mapped[rows.Json]
    bands: Mapped[rows.Json]
    training_rows_held: Mapped[int]


def _valued(
    name: str,
    run_id: Mapped[int],
    position: Mapped[int] | int,
    otherwise: Mapped[Any] | None = None,
) -> Mapped[Any]:
    """A read-only attribute from a model's valuation, which only a damaged run lacks."""
    valuations = ValuationRow.__table__.alias()
    own = valuations.c.run_id == run_id, valuations.c.position == position
    column = valuations.c[name]
    found = sa.select(column).where(*own).correlate_except(valuations).scalar_subquery()
    figure, joined = (
        c if otherwise is None else sa.func.coalesce(c, otherwise) for c in (found, column)
    )
    join = {"sort_by_join": (valuations, sa.and_(*own), joined)}
    return column_property(figure, deferred=name == "bands", info=join)


def _misses_limits(run_id: Mapped[int], position: Mapped[int] | int) -> Mapped[bool]:
    valuations = ValuationRow.__table__.alias()
    met = sa.select(valuations.c.amendments["limits"]["met"].as_string())
    own = met.where(valuations.c.run_id == run_id, valuations.c.position == position)
    return column_property(
        own.correlate_except(valuations).scalar_subquery().is_not_distinct_from("false")
    )


def replay_mismatched(run_id: Mapped[int]) -> Mapped[bool]:
    """A read-only attribute: whether the latest replay that came to a result did not match."""
    replays = sa.table(
        "verifications", sa.column("id"), sa.column("run_id"), sa.column("matches", sa.Boolean)
    ).alias()
    ended = sa.select(~replays.c.matches).where(
        replays.c.run_id == run_id, replays.c.matches.is_not(None)
    )
    latest = ended.order_by(replays.c.id.desc()).limit(1).correlate_except(replays)
    return column_property(sa.func.coalesce(latest.scalar_subquery(), False))


class ExperimentRow(rows.Catalogued):
    __tablename__ = "experiments"

    name: Mapped[str]
    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), index=True)
    split_id: Mapped[int] = mapped_column(sa.ForeignKey("splits.id"))
    profile_ids: Mapped[list[int]]
    spec: Mapped[rows.Json]

    dataset: Mapped[str] = rows.name_in("datasets", dataset_id)


class RunRow(rows.Work):
    __tablename__ = "runs"

    id: Mapped[rows.Id] = mapped_column(sort_order=-2)
    name: Mapped[str]
    experiment_id: Mapped[int] = mapped_column(sa.ForeignKey("experiments.id"), index=True)
    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), index=True)
    split_id: Mapped[int] = mapped_column(sa.ForeignKey("splits.id"), index=True)
    profile_ids: Mapped[list[int]]
    # The experiment's spec; once the run has succeeded, with every automatic choice filled in.
    spec: Mapped[rows.Json]
    versions: Mapped[rows.Json | None]
    sweep_id: Mapped[int | None] = mapped_column(sa.ForeignKey("sweeps.id"), index=True)
    sweep_setting: Mapped[int | None]
    # The same for the runs of a sweep that fit the same classifier to the same rows.
    shared_fit: Mapped[str | None] = mapped_column(index=True)
    # The first profile's net gain, as its report gave it.
    reported_gain: Mapped[float | None] = mapped_column("net_gain")
    reported_low: Mapped[float | None] = mapped_column("low")
    reported_high: Mapped[float | None] = mapped_column("high")
    reported_verdict: Mapped[str | None] = mapped_column("verdict")

    dataset: Mapped[str] = rows.name_in("datasets", dataset_id)
    mismatched: Mapped[bool] = replay_mismatched(id)
    misses_limits: Mapped[bool] = _misses_limits(id, 0)
    delivered: Mapped[float | None] = _valued("delivered", id, 0)
    delivered_low: Mapped[float | None] = _valued("delivered_low", id, 0)
    delivered_high: Mapped[float | None] = _valued("delivered_high", id, 0)
    beats_constant: Mapped[bool | None] = _valued("beats_constant", id, 0)
    net_gain: Mapped[float | None] = _valued("net_gain", id, 0, reported_gain)
    low: Mapped[float | None] = _valued("low", id, 0, reported_low)
    high: Mapped[float | None] = _valued("high", id, 0, reported_high)
    verdict: Mapped[str | None] = _valued("verdict", id, 0, reported_verdict)


class ModelRow(rows.Catalogued, rows.Erasable):
    """A run's classifier with its gate for one profile, and what they scored."""

    __tablename__ = "models"
    __table_args__ = (sa.UniqueConstraint("run_id", "position"),)

    name: Mapped[str]
    run_id: Mapped[int] = mapped_column(sa.ForeignKey("runs.id"))
    position: Mapped[int] = mapped_column()
    profile_id: Mapped[int] = mapped_column(sa.ForeignKey("profiles.id"), index=True)
    gate: Mapped[str]
    model_blob: Mapped[str] = mapped_column(info=rows.blob("file", erasable=True))
    cases_blob: Mapped[str] = mapped_column(info=rows.blob("held-out decisions"))
    report: Mapped[rows.Json]
    # The net gain, as the report gave it.
    reported_gain: Mapped[float] = mapped_column("net_gain")
    reported_low: Mapped[float | None] = mapped_column("low")
    reported_high: Mapped[float | None] = mapped_column("high")
    reported_verdict: Mapped[str] = mapped_column("verdict")
    # Filled in once MLflow has its copy.
    mlflow_run_id: Mapped[str | None] = mapped_column(info=rows.MUTABLE)
    model_uri: Mapped[str | None] = mapped_column(info=rows.logged())
    mirror_error: Mapped[str | None] = mapped_column(info=rows.MUTABLE)

    profile: Mapped[str] = rows.name_in("profiles", profile_id)
    profile_version: Mapped[int] = column_property(
        sa.select(ProfileRow.version)
        .where(ProfileRow.id == profile_id)
        .correlate_except(ProfileRow)
        .scalar_subquery()
    )
    mismatched: Mapped[bool] = replay_mismatched(run_id)
    misses_limits: Mapped[bool] = _misses_limits(run_id, position)
    delivered: Mapped[float | None] = _valued("delivered", run_id, position)
    delivered_low: Mapped[float | None] = _valued("delivered_low", run_id, position)
    delivered_high: Mapped[float | None] = _valued("delivered_high", run_id, position)
    beats_constant: Mapped[bool | None] = _valued("beats_constant", run_id, position)
    net_gain: Mapped[float] = _valued("net_gain", run_id, position, reported_gain)
    low: Mapped[float | None] = _valued("low", run_id, position, reported_low)
    high: Mapped[float | None] = _valued("high", run_id, position, reported_high)
    verdict: Mapped[str] = _valued("verdict", run_id, position, reported_verdict)
    amendments: Mapped[rows.Json | None] = _valued("amendments", run_id, position)
    bands: Mapped[rows.Json | None] = _valued("bands", run_id, position)
    training_rows_held: Mapped[int | None] = _valued("training_rows_held", run_id, position)

    @property
    def amended_report(self) -> object:
        """The report with every figure that this version shows, unless either is damaged."""
        if isinstance(self.report, dict) and isinstance(self.amendments, dict):
            return self.report | self.amendments
        return None


class SharedFit(rows.Base):
    """A fitted classifier, kept until the last of the runs that have it in common has ended."""

    __tablename__ = "shared_fits"

    key: Mapped[str] = mapped_column(primary_key=True)
    # Names the split, since the nested protocol fits once for each outer fold.
    part: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class SearchRow(rows.Sealed):
    __tablename__ = "searches"
    noun = "search"

    run_id: Mapped[int] = mapped_column(sa.ForeignKey("runs.id"), index=True)
    # The model whose gate was searched; NULL for a search of the classifier's features.
    model_id: Mapped[int | None] = mapped_column(sa.ForeignKey("models.id"))
    chosen: Mapped[bool]
    stored: Mapped[int]
    summary: Mapped[rows.Json]
    evaluations_hash: Mapped[str]


# No foreign key, since checking one on each row would make a bulk copy four times as slow. The
# columns go from wide to narrow, so that PostgreSQL pads none of them.
evaluations = sa.Table(
    "evaluations",
    rows.Base.metadata,
    sa.Column("score", sa.Double, nullable=False),
    sa.Column("search_id", sa.BigInteger, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("tp", sa.Integer, nullable=False),
    sa.Column("fn", sa.Integer, nullable=False),
    sa.Column("fp", sa.Integer, nullable=False),
    sa.Column("tn", sa.Integer, nullable=False),
    sa.Column("size", sa.SmallInteger, nullable=False),
    sa.Column("subset", sa.LargeBinary, nullable=False),
)
